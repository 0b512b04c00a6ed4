/*
 * Noticing a large write, and deciding for each index entry whether to hold it (S1 to S3).
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "replication/logicalworker.h"
#include "utils/snapmgr.h"

#include "common/asserts.h"
#include "compat/btree.h"
#include "sorted/rows.h"
#include "sorted/unique_keys.h"

/* More than COPY writes at once. */
#define MOST_RECENT_ROWS 1024

bool sort_index_writes = true;
int64 rows_in_transaction = 0;

/* Nothing would flush an entry that was held after the flush before the commit. */
static bool is_committing = false;

/* The rows that were written last to a held table.  Their entries come in this order. */
static struct
{
	Oid relid;
	int how;
	int count;
	int current;
	int keys_written; /* this many have their entry in the table's sole_constraint */
	ItemPointerData tids[MOST_RECENT_ROWS];
} recent;

/* Make the row with this TID the current one, if it is among those that are left. */
static inline bool
find_recent_row(Relation table, ItemPointer tid)
{
	if (recent.relid != RelationGetRelid(table))
		return false;
	while (recent.current < recent.count &&
		   compare_tids(&recent.tids[recent.current], tid) != 0)
		recent.current++;
	return recent.current < recent.count;
}

/*
 * Is the entry sure to violate no constraint (S3)?  After an update that kept a unique key,
 * the old version's entry makes others wait for us, as the new one would.
 */
static inline bool
needs_no_check(const HeldIndex *index, IndexUniqueCheck check)
{
	if (check == UNIQUE_CHECK_NO)
		return true;
	return check == UNIQUE_CHECK_YES && index->keeps_key_on_lock &&
		   (recent.how & ROWS_SAME_KEYS) != 0;
}

static inline void
note_last_held(HeldIndex *index, Size size)
{
	index->unconfirmed_size = (recent.how & ROWS_SPECULATIVE) != 0 ? size : 0;
}

/* Returns false if the entry is too large, so that nbtree can raise its error now. */
static inline bool
hold_entry(HeldIndex *index, Datum *values, bool *isnull, ItemPointer tid)
{
	IndexTuple tuple =
		index_form_tuple(RelationGetDescr(index->relation), values, isnull);
	bool fits = compat_btree_item_fits(tuple);

	if (fits)
	{
		if (unlikely(store_memory_is_full))
			held_free_memory();
		tuple->t_tid = *tid;
		store_add(&index->store, tuple);
		note_last_held(index, IndexTupleSize(tuple));
	}
	pfree(tuple);
	return fits;
}

/* The aminsert of a held index.  The result matters only for a deferrable constraint. */
static bool
insert_or_hold(Relation relation, Datum *values, bool *isnull, ItemPointer tid,
			   Relation table, IndexUniqueCheck check, bool is_unchanged,
			   struct IndexInfo *info)
{
	RelationState *state = relation_state(RelationGetRelid(table));
	HeldTable *held = state->transaction.held;
	HeldIndex *index = held_index_find(held, relation);

	if (index != NULL && held->subxact == GetCurrentSubTransactionId() &&
		find_recent_row(table, tid))
	{
		if (index == held->sole_constraint && recent.current < recent.keys_written)
			return true;
		if (index->batch != NULL)
		{
			note_last_held(index,
						   gin_batch_add_row(index->batch, table, values, isnull, tid));
			return true;
		}
		if (needs_no_check(index, check) &&
			state->transaction.written_rows >= index->resumes_at_row &&
			hold_entry(index, values, isnull, tid))
		{
			index->is_unchanged |= is_unchanged || check != UNIQUE_CHECK_NO;
			return true;
		}
	}

	/* The check must find every row, and cannot flush, since it holds a leaf's lock. */
	if (index != NULL && check != UNIQUE_CHECK_NO)
		held_index_flush_early(held, index);
	return stock_insert(relation)(relation, values, isnull, tid, table, check,
								  is_unchanged, info);
}

/*
 * Add the rows to the table's count, which starts again with each statement.  An apply worker
 * runs a command for each row, and its whole transaction counts as one statement.
 */
static void
count_rows(RelationState *state, int count, CommandId command)
{
	SubTransactionId subxact = GetCurrentSubTransactionId();

	if (subxact != state->transaction.writing_subxact ||
		(command != state->transaction.writing_command && !IsLogicalWorker()))
	{
		if (state->transaction.held != NULL)
			held_table_end(state->transaction.held);
		state->transaction.writing_subxact = subxact;
		state->transaction.writing_command = command;
		state->transaction.written_rows = 0;
	}
	state->transaction.written_rows += count;
}

/* GIN indexes are held after a few rows, and btrees only after many (S2). */
static HeldTable *
hold_if_due(Relation table, RelationState *state, CommandId command, int how)
{
	HeldTable *held = state->transaction.held;
	int64 rows = state->transaction.written_rows;

	if (held != NULL && held->has_btrees)
		return held;
	if (rows <= hold_after_rows)
	{
		if (held == NULL && rows > ROWS_BEFORE_GIN_BATCH && table_has_gin_index(table))
			held = held_table_begin(table, command, false, insert_or_hold);
		return held;
	}

	/* Begin anew, with the btrees.  Ending resets the count, though the statement goes on. */
	if (held != NULL)
		held_table_end(held);
	state->transaction.written_rows = rows;
	held = held_table_begin(table, command, true, insert_or_hold);
	if ((how & ROWS_FROM_COPY) != 0)
		held->sole_constraint = unique_keys_choose_index(table, held);
	return held;
}

void
note_rows_of_large_transaction(Relation table, TupleTableSlot **slots, int count,
							   CommandId command, int how)
{
	RelationState *state;
	HeldTable *held;

	Assert(no_buffer_is_locked());

	recent.relid = InvalidOid;
	if (!sort_index_writes || is_committing || !table->rd_rel->relhasindex)
		return;
	state = relation_state(RelationGetRelid(table));
	count_rows(state, count, command);

	held = hold_if_due(table, state, command, how);
	if (held == NULL)
		return;
	held->first_command = Min(held->first_command, command);
	held->is_seen_by_all |= (how & ROWS_SEEN_BY_ALL) != 0;

	recent.how = how;
	recent.count = Min(count, MOST_RECENT_ROWS);
	recent.current = recent.keys_written = 0;
	for (int i = 0; i < recent.count; i++)
		recent.tids[i] = slots[i]->tts_tid;
	if ((how & ROWS_FROM_COPY) != 0 && held->sole_constraint != NULL)
		recent.keys_written =
			unique_keys_write(table, held->sole_constraint, slots, recent.count);
	recent.relid = RelationGetRelid(table);
}

/*
 * To be called before an update, if any table is held.  A WARM update looks in the indexes for
 * the entries of its chain (W3), so flush if the row may be one whose entries are held.  A
 * command cannot update the rows that it wrote itself.
 */
void
sorted_before_update(Relation table, ItemPointer tid, CommandId command)
{
	HeldTable *held = held_table_find(RelationGetRelid(table));
	HeapTupleData old = {.t_self = *tid};
	Buffer buffer;
	bool is_own;

	if (held == NULL || held->first_command == command ||
		!heap_fetch(table, SnapshotAny, &old, &buffer, false))
		return;
	is_own = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(old.t_data));
	ReleaseBuffer(buffer);
	if (is_own)
		held_table_end(held);
}

/* A speculative insertion that fails is dead at once, and vacuum may reuse its TID (S6). */
void
sorted_end_speculation(Relation table, bool is_confirmed)
{
	HeldTable *held = held_table_find(RelationGetRelid(table));

	for (int i = 0; held != NULL && i < held->index_count; i++)
	{
		HeldIndex *index = &held->indexes[i];

		if (!is_confirmed && index->unconfirmed_size != 0)
		{
			if (index->batch != NULL)
				gin_batch_remove_last(index->batch, index->unconfirmed_size);
			else
				store_remove_last(&index->store, index->unconfirmed_size);
		}
		index->unconfirmed_size = 0;
	}
	recent.relid = InvalidOid;
}

void
sorted_before_commit(void)
{
	is_committing = true;
	held_flush_all();
}

void
sorted_end_transaction(void)
{
	/* Only an abort finds anything left. */
	if (any_table_is_held())
		held_abort_subtransaction(TopSubTransactionId);
	recent.relid = InvalidOid;
	rows_in_transaction = 0;
	is_committing = false;
}
