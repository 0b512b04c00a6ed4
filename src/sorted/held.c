/*
 * The tables whose index entries are being held back: from the first entry until they are
 * all written, or their subtransaction aborts (S1, S4 to S6).
 *
 * A held index stays open, because PostgreSQL then keeps its routine, with our callbacks in
 * it, through any invalidation.  The references and locks belong to the top transaction,
 * since the entries can outlast the statement that made them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_index.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "btree/probe.h"
#include "common/asserts.h"
#include "common/stop_event.h"
#include "sorted/held.h"
#include "sorted/writer.h"
#include "warm/vetting.h"

/* With less memory than this for each index, sorting would gain nothing. */
#define LEAST_MEMORY_PER_INDEX ((Size) 4096)

/* A GIN index's batch, with the state for computing its entries, takes so many times that. */
#define SHARES_OF_GIN 3

dlist_head held_tables = DLIST_STATIC_INIT(held_tables);

/* A statement's first rows go to the indexes at once, so that small writes pay nothing. */
int hold_after_rows = 128;

static int shares_taken = 0; /* of LEAST_MEMORY_PER_INDEX */
static aminsert_function holding_insert = NULL;

HeldTable *
held_table_find(Oid relid)
{
	RelationState *state = relation_state_find(relid);

	return state != NULL ? state->transaction.held : NULL;
}

/* held may be NULL. */
HeldIndex *
held_index_find(HeldTable *held, Relation index)
{
	for (int i = 0; held != NULL && i < held->index_count; i++)
		if (held->indexes[i].relation == index)
			return &held->indexes[i];
	return NULL;
}

static inline amgetbitmap_function
stock_bitmap(Relation index)
{
	return index->rd_rel->relam == GIN_AM_OID ? gingetbitmap : btgetbitmap;
}

static int64
bitmap_after_flush(IndexScanDesc scan, TIDBitmap *bitmap)
{
	held_flush_for_scan(scan);
	return stock_bitmap(scan->indexRelation)(scan, bitmap);
}

static inline int
shares_of(Relation index)
{
	return index->rd_rel->relam == GIN_AM_OID ? SHARES_OF_GIN : 1;
}

/* Callbacks of another extension's might expect to see each entry, or to find it. */
static bool
callbacks_can_be_replaced(Relation index)
{
	return index->rd_index->indisvalid && index->rd_index->indisready &&
		   index->rd_indam->aminsert == stock_insert(index) &&
		   index->rd_indam->amgetbitmap == stock_bitmap(index) &&
		   (shares_taken + shares_of(index)) * LEAST_MEMORY_PER_INDEX <=
			   store_memory_limit();
}

/* An exclusion constraint is checked by a scan after each insert, which would flush. */
static bool
btree_can_be_held(Relation index)
{
	return index->rd_rel->relam == BTREE_AM_OID && !index->rd_index->indisexclusion &&
		   key_order_cannot_fail(index) && btree_orders_by_tid(index);
}

/* Add the index to those of the table that are held, if it can be. */
static void
hold_index(HeldTable *held, Relation index)
{
	ResourceOwner caller = CurrentResourceOwner;
	GinBatch *batch = NULL;

	if (!callbacks_can_be_replaced(index))
		return;
	if (index->rd_rel->relam == GIN_AM_OID)
		batch = gin_batch_create(index);
	if (batch == NULL && !(held->has_btrees && btree_can_be_held(index)))
		return;

	CurrentResourceOwner = TopTransactionResourceOwner;
	held->indexes[held->index_count] = (HeldIndex){
		.relation = index_open(RelationGetRelid(index), RowExclusiveLock),
		.batch = batch,
		.keeps_key_on_lock =
			index->rd_index->indisunique && !warm_index_computes(index),
	};
	CurrentResourceOwner = caller;
	held->index_count++;
	shares_taken += shares_of(index);
	index->rd_indam->aminsert = holding_insert;
	index->rd_indam->amgetbitmap = bitmap_after_flush;
}

/*
 * Take over the inserts of the table's indexes.  The caller has written a row, and so would
 * lock all these indexes anyway.  If this fails midway, the abort releases what it has got.
 */
HeldTable *
held_table_begin(Relation table, CommandId command, bool with_btrees,
				 aminsert_function insert)
{
	List *oids = RelationGetIndexList(table);
	HeldTable *held = MemoryContextAllocZero(TopTransactionContext,
											 offsetof(HeldTable, indexes) +
												 list_length(oids) * sizeof(HeldIndex));
	ListCell *cell;

	Assert(no_buffer_is_locked());

	held->state = relation_state(RelationGetRelid(table));
	held->subxact = GetCurrentSubTransactionId();
	held->first_command = command;
	held->has_btrees = with_btrees;
	Assert(held->state->transaction.held == NULL);
	held->state->transaction.held = held;
	dlist_push_tail(&held_tables, &held->link);
	holding_insert = insert;

	foreach(cell, oids)
	{
		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

		hold_index(held, index);
		index_close(index, RowExclusiveLock);
	}
	list_free(oids);
	return held;
}

/* Forget the table, with any entries that it still has.  This is safe during an abort. */
static void
release_table(HeldTable *held)
{
	ResourceOwner caller = CurrentResourceOwner;

	CurrentResourceOwner = TopTransactionResourceOwner;
	for (int i = 0; i < held->index_count; i++)
	{
		Relation index = held->indexes[i].relation;
		IndexAmRoutine *routine = index->rd_indam;

		/* If somebody has wrapped our callbacks, they stay, and pass everything on. */
		if (routine->aminsert == holding_insert)
			routine->aminsert = stock_insert(index);
		if (routine->amgetbitmap == bitmap_after_flush)
			routine->amgetbitmap = stock_bitmap(index);
		store_clear(&held->indexes[i].store);
		if (held->indexes[i].batch != NULL)
			gin_batch_free(held->indexes[i].batch);
		shares_taken -= shares_of(index);
		index_close(index, RowExclusiveLock);
	}
	CurrentResourceOwner = caller;

	held->state->transaction.held = NULL;
	held->state->transaction.written_rows = 0;
	dlist_delete(&held->link);
	pfree(held);
	if (!any_table_is_held())
		store_reset_memory();
}

static inline bool
has_entries(const HeldIndex *index)
{
	return index->batch != NULL ? !gin_batch_is_empty(index->batch) :
								  !store_is_empty(&index->store);
}

/*
 * Take the index's entries out of memory: to a run on disk if that is wanted and worth it,
 * and otherwise, with all its runs, to the index.
 */
static void
empty_store(HeldTable *held, HeldIndex *index, bool may_spill)
{
	MemoryContext memory;
	MemoryContext caller;

	Assert(no_buffer_is_locked());
	Assert(!may_spill || index->batch == NULL);

	if (!has_entries(index))
		return;
	memory = AllocSetContextCreate(CurTransactionContext, "thermos flush",
								   ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(memory);

	/* An unconfirmed entry could not be taken back from a run. */
	if (!may_spill || index->unconfirmed_size != 0 ||
		!store_spill(&index->store, key_order_create(index->relation)))
	{
		Relation table = table_open(held->state->relid, RowExclusiveLock);

		STOP_EVENT("flush-before-index");
		if (index->batch != NULL)
			gin_batch_write(index->batch, table);
		else
			write_store(table, index->relation, &index->store, index->is_unchanged);
		table_close(table, RowExclusiveLock);
		store_clear(&index->store);
		index->is_unchanged = false;
		index->unconfirmed_size = 0;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

/* Write all the table's entries, and stop holding them.  Frees held. */
void
held_table_end(HeldTable *held)
{
	for (int i = 0; i < held->index_count; i++)
		empty_store(held, &held->indexes[i], false);
	release_table(held);
}

/*
 * Write one index's entries while the statement goes on.  If they were few, whatever needs
 * them will probably do so again.  So hold no more until the statement has doubled in size.
 */
void
held_index_flush_early(HeldTable *held, HeldIndex *index)
{
	if (!has_entries(index))
		return;
	if (index->store.runs == NIL && index->store.count < hold_after_rows)
		index->resumes_at_row = 2 * held->state->transaction.written_rows;
	empty_store(held, index, false);
}

/* Make room for more entries (S4). */
void
held_free_memory(void)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &held_tables)
	{
		HeldTable *held = dlist_container(HeldTable, link, iterator.cur);

		for (int i = 0; i < held->index_count; i++)
		{
			HeldIndex *index = &held->indexes[i];

			if (index->store.count > 0)
				empty_store(held, index, true);
			store_free_chunks(&index->store);
		}
	}
	store_reset_memory();
}

/* To be called before an index is read.  The snapshot of the writing command sees no new row. */
void
held_flush_for_scan(IndexScanDesc scan)
{
	HeldTable *held = held_table_find(scan->indexRelation->rd_index->indrelid);
	HeldIndex *index;

	if (held == NULL || (IsMVCCSnapshot(scan->xs_snapshot) && !held->is_seen_by_all &&
						 scan->xs_snapshot->curcid <= held->first_command))
		return;
	index = held_index_find(held, scan->indexRelation);
	if (index != NULL)
		held_index_flush_early(held, index);
}

void
held_flush_table(Relation table)
{
	HeldTable *held = held_table_find(RelationGetRelid(table));

	if (held != NULL)
		held_table_end(held);
}

/* End the holding that this command began, or a later one.  Outer statements keep theirs. */
void
held_flush_since(CommandId command)
{
	dlist_mutable_iter iterator;

	dlist_foreach_modify(iterator, &held_tables)
	{
		HeldTable *held = dlist_container(HeldTable, link, iterator.cur);

		if (held->first_command >= command)
			held_table_end(held);
	}
}

/* Might a row of this transaction's have no entry in the index yet? */
bool
held_index_lacks_entries(Relation index)
{
	HeldIndex *held =
		held_index_find(held_table_find(index->rd_index->indrelid), index);

	return held != NULL && has_entries(held);
}

/* The rows are dead, and vacuum may give their TIDs to others (S6). */
void
held_abort_subtransaction(SubTransactionId subxact)
{
	dlist_mutable_iter iterator;

	dlist_foreach_modify(iterator, &held_tables)
	{
		HeldTable *held = dlist_container(HeldTable, link, iterator.cur);

		if (held->subxact >= subxact)
			release_table(held);
	}
}
