/*
 * The owner of a backend's records of relations and files; see state.h.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "common/state.h"

EventCounts event_counts = {0};
RelationState *latest_relation_state = NULL; /* if set, it is in touched */
dlist_head files_with_map_bits = DLIST_STATIC_INIT(files_with_map_bits);

static HTAB *relations = NULL;
static HTAB *files = NULL; /* in TopTransactionContext */

/*
 * The records that were used or invalidated since the last transaction ended.  The next
 * to end visits only these, and so does not pay for every table that the session knows.
 */
static slist_head touched = SLIST_STATIC_INIT(touched);

static void
touch(RelationState *state)
{
	if (!state->is_touched)
		slist_push_head(&touched, &state->touched_link);
	state->is_touched = true;
}

/* NULL if there is no record.  To add to one, use relation_state(). */
RelationState *
relation_state_find(Oid relid)
{
	if (latest_relation_state != NULL && latest_relation_state->relid == relid)
		return latest_relation_state;
	return relations != NULL ? hash_search(relations, &relid, HASH_FIND, NULL) : NULL;
}

/* For relation_state().  Allocates only if there is no record yet. */
RelationState *
relation_state_enter(Oid relid)
{
	RelationState *state = relation_state_find(relid);

	if (state == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(RelationState)};

		if (relations == NULL)
			relations =
				hash_create("thermos relations", 32, &control, HASH_ELEM | HASH_BLOBS);
		state = hash_search(relations, &relid, HASH_ENTER, NULL);
		*state = (RelationState){.relid = relid};
	}
	touch(state);
	latest_relation_state = state;
	return state;
}

void
relation_state_forget_cached(RelationState *state)
{
	if (state->cached.writer_memory != NULL && !state->writer_in_use)
		MemoryContextDelete(state->cached.writer_memory);
	if (state->cached.value_backoff != NULL)
		pfree(state->cached.value_backoff);
	memset(&state->cached, 0, sizeof(state->cached));
	touch(state);
}

static bool
holds_nothing(const RelationState *state)
{
	return !state->cached.is_unpaused && !state->cached.has_verdict &&
		   state->cached.writer == NULL && state->cached.value_backoff == NULL &&
		   !state->cached.knows_fillfactor && state->tally == NULL &&
		   state->foreign_callbacks[0] == NIL && state->foreign_callbacks[1] == NIL;
}

/* Makes the record if there is none. */
FileState *
file_state(const void *file)
{
	FileState *state;
	bool found;

	if (files == NULL)
	{
		HASHCTL control = {.keysize = sizeof(state->file),
						   .entrysize = sizeof(FileState),
						   .hcxt = TopTransactionContext};

		files = hash_create("thermos files", 16, &control,
							HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	state = hash_search(files, file, HASH_ENTER, &found);
	if (!found)
	{
		state->is_stampable = false;
		state->map_bits = NULL;
	}
	return state;
}

/* NULL if there is no record. */
FileState *
file_state_find(const void *file)
{
	return files != NULL ? hash_search(files, file, HASH_FIND, NULL) : NULL;
}

bool
file_states_exist(void)
{
	return files != NULL;
}

/* The bits now belong to the current subtransaction, which holds the table's lock. */
void
file_state_add_map_bits(FileState *state, struct PendingMapBits *bits)
{
	Assert(state->map_bits == NULL);
	Assert(GetMemoryChunkContext(bits) == TopTransactionContext);

	state->map_bits = bits;
	state->map_bits_subxact = GetCurrentSubTransactionId();
	dlist_push_tail(&files_with_map_bits, &state->map_bits_link);
}

void
file_state_drop_map_bits(FileState *state)
{
	Assert(state->map_bits != NULL);

	dlist_delete(&state->map_bits_link);
	pfree(state->map_bits);
	state->map_bits = NULL;
}

/*
 * InvalidOid stands for all relations.  An invalidation can come with any catalog lookup,
 * when our callers hold pointers to records, so it empties them and removes none.
 */
void
state_invalidate(Oid relid)
{
	RelationState *state;

	event_counts.invalidations++;
	if (OidIsValid(relid))
	{
		state = relation_state_find(relid);
		if (state != NULL)
			relation_state_forget_cached(state);
	}
	else if (relations != NULL)
	{
		HASH_SEQ_STATUS scan;

		hash_seq_init(&scan, relations);
		while ((state = hash_seq_search(&scan)) != NULL)
			relation_state_forget_cached(state);
	}
}

/* Subtransactions with a later id ran inside the one that aborts. */
void
state_abort_subtransaction(SubTransactionId subxact)
{
	dlist_mutable_iter iterator;

	event_counts.aborts++;
	dlist_foreach_modify(iterator, &files_with_map_bits)
	{
		FileState *state = dlist_container(FileState, map_bits_link, iterator.cur);

		if (state->map_bits_subxact >= subxact)
			file_state_drop_map_bits(state);
	}
}

/*
 * Removing the empty records bounds the memory of a session that makes temporary tables
 * without end, since dropping a table invalidates it.
 */
void
state_end_transaction(bool aborted)
{
	event_counts.transactions++;
	if (aborted)
		event_counts.aborts++;

	latest_relation_state = NULL;
	while (!slist_is_empty(&touched))
	{
		slist_node *link = slist_pop_head_node(&touched);
		RelationState *state = slist_container(RelationState, touched_link, link);

		state->is_touched = false;
		memset(&state->transaction, 0, sizeof(state->transaction));
		if (holds_nothing(state))
			(void) hash_search(relations, &state->relid, HASH_REMOVE, NULL);
	}

	/* Their memory goes with the transaction's. */
	files = NULL;
	dlist_init(&files_with_map_bits);
}
