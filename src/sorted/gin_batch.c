/*
 * Adding several rows to a GIN index's pending list at once (S9).
 *
 * For each row GIN locks its metapage and logs a copy of it, which is as a rule longer than
 * the row's entries.  But it takes the entries of any rows in one call, if they fit on a page.
 */
#include "postgres.h"

#include "access/ginxlog.h"
#include "access/xlogrecord.h"
#include "catalog/pg_am_d.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "common/asserts.h"
#include "common/state.h"
#include "common/stop_event.h"
#include "sorted/gin_batch.h"
#include "sorted/order.h"
#include "stats/savings.h"

/*
 * A batch that does not fit on the list's last page begins another.  So the list wastes half
 * of this on each page, on average.
 */
#define BATCH_SPACE (BLCKSZ / 8)
#define MOST_TUPLES (BATCH_SPACE / sizeof(IndexTupleData))

/* GIN tells where a row ends by the next TID, but only within a page. */
StaticAssertDecl(BATCH_SPACE + MOST_TUPLES * sizeof(ItemIdData) <= GinListPageSize,
				 "a batch must fit on one page");

#define RECORD_SIZE (SizeOfXLogRecord + sizeof(ginxlogUpdateMeta))

struct GinBatch
{
	MemoryContext memory;
	MemoryContext row_memory;
	GinState state;

	int rows;
	bool is_in_doubt; /* a write failed, before or after it added the entries */

	GinTupleCollector collector; /* which points into these two */
	IndexTuple tuples[MOST_TUPLES];
	uint64 space[BATCH_SPACE / sizeof(uint64)];
};

static bool
is_gin_index(Oid index)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
	bool is_gin = row != NULL && ((Form_pg_class) GETSTRUCT(row))->relam == GIN_AM_OID;

	if (row != NULL)
		ReleaseSysCache(row);
	return is_gin;
}

bool
table_has_gin_index(Relation table)
{
	RelationState *state = relation_state(RelationGetRelid(table));

	if (!state->cached.knows_gin)
	{
		List *indexes = RelationGetIndexList(table);
		bool found = false;
		ListCell *cell;

		foreach(cell, indexes)
			found = found || is_gin_index(lfirst_oid(cell));
		list_free(indexes);
		state->cached.has_gin = found;
		state->cached.knows_gin = true;
	}
	return state->cached.has_gin;
}

/* A write may empty the pending list, which compares keys.  That must run no user's code. */
static bool
keys_compare_safely(const GinState *state)
{
	for (int i = 0; i < state->origTupdesc->natts; i++)
		if (!comparison_cannot_fail(state->compareFn[i].fn_oid))
			return false;
	return true;
}

GinBatch *
gin_batch_create(Relation index)
{
	MemoryContext memory;
	MemoryContext caller;
	GinBatch *batch;

	if (!GinGetUseFastUpdate(index))
		return NULL;
	memory = AllocSetContextCreate(TopTransactionContext, "thermos GIN batch",
								   ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(memory);
	batch = palloc0(sizeof(GinBatch));
	batch->memory = memory;
	batch->row_memory =
		AllocSetContextCreate(memory, "thermos GIN row", ALLOCSET_SMALL_SIZES);
	batch->collector.tuples = batch->tuples;
	initGinState(&batch->state, index);
	MemoryContextSwitchTo(caller);

	if (keys_compare_safely(&batch->state))
		return batch;
	gin_batch_free(batch);
	return NULL;
}

void
gin_batch_free(GinBatch *batch)
{
	MemoryContextDelete(batch->memory);
}

bool
gin_batch_is_empty(const GinBatch *batch)
{
	return batch->rows == 0;
}

/*
 * Write the batch's entries, and empty it.  Leaves garbage in the current memory context.
 *
 * The list must not get an entry twice, and does not show whether a failed write added any.  So
 * if an inner subtransaction has caught the error, the rows' own must fail too, as on heap,
 * where the error would have been theirs.
 */
void
gin_batch_write(GinBatch *batch, Relation table)
{
	Assert(no_buffer_is_locked());
	Assert(!gin_batch_is_empty(batch));

	if (batch->is_in_doubt)
		ereport(
			ERROR, errcode(ERRCODE_TRANSACTION_ROLLBACK),
			errmsg("could not add this statement's rows to index \"%s\"",
				   RelationGetRelationName(batch->state.index)),
			errdetail("An earlier attempt failed, and a function caught the error."),
			errhint("Run the transaction again."));

	batch->is_in_doubt = true;
	ginHeapTupleFastInsert(&batch->state, &batch->collector);
	STOP_EVENT("flush-after-gin");
	batch->is_in_doubt = false;

	savings_credit(table, (int64) ((batch->rows - 1) * RECORD_SIZE));
	batch->collector.ntuples = batch->collector.sumsize = 0;
	batch->rows = 0;
}

static void
append_row(GinBatch *batch, const GinTupleCollector *row)
{
	GinTupleCollector *all = &batch->collector;

	Assert(all->sumsize + row->sumsize <= BATCH_SPACE);

	for (uint32 i = 0; i < row->ntuples; i++)
	{
		char *place = (char *) batch->space + all->sumsize;
		Size size = IndexTupleSize(row->tuples[i]);

		Assert(size == MAXALIGN(size) && all->ntuples < MOST_TUPLES);
		all->tuples[all->ntuples++] = memcpy(place, row->tuples[i], size);
		all->sumsize += size;
	}
	batch->rows++;
}

/*
 * Compute a row's entries, with any error that GIN would raise for them.  Returns their size if
 * the batch now has them, and 0 if they were too many for it and are in the index.
 */
Size
gin_batch_add_row(GinBatch *batch, Relation table, Datum *values, bool *isnull,
				  ItemPointer tid)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->row_memory);
	GinTupleCollector row = {0};
	bool is_batched;

	for (int i = 0; i < batch->state.origTupdesc->natts; i++)
		ginHeapTupleFastCollect(&batch->state, &row, (OffsetNumber) (i + 1), values[i],
								isnull[i], tid);

	is_batched = row.sumsize <= BATCH_SPACE;
	if (!is_batched)
		ginHeapTupleFastInsert(&batch->state, &row);
	else
	{
		if (batch->collector.sumsize + row.sumsize > BATCH_SPACE)
			gin_batch_write(batch, table);
		append_row(batch, &row);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(batch->row_memory);
	return is_batched ? row.sumsize : 0;
}

/* Take back the last row, for which gin_batch_add_row() returned this size. */
void
gin_batch_remove_last(GinBatch *batch, Size size)
{
	GinTupleCollector *all = &batch->collector;

	Assert(batch->rows > 0 && size <= all->sumsize);

	all->sumsize -= size;
	while (all->ntuples > 0 && (char *) all->tuples[all->ntuples - 1] >=
								   (char *) batch->space + all->sumsize)
		all->ntuples--;
	batch->rows--;
}
