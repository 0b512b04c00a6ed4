/*
 * Chain conversion in an index: deleting stale entries, and making sure that each
 * candidate is left with none but its own.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "btree/leaf.h"
#include "btree/sweep.h"
#include "certify/stale_batch.h"
#include "certify/state.h"
#include "common/stop_event.h"
#include "compat/block_stream.h"
#include "compat/vacuum_api.h"

typedef struct IndexSweep
{
	WarmConversion *conversion;
	int position;
	WarmJudge judge;
	StaleBatch batch;
	BufferAccessStrategy leaf_strategy;
	MemoryContext leaf_memory;
	int next_leaf_to_read;
	int end_of_run;
} IndexSweep;

/* The arguments of stale_batch_judge(). */
typedef struct Hearing
{
	IndexSweep *sweep;
	WarmCase *cases;
	int count;
	bool (*wanted)(const WarmJudge *, const WarmCase *);
} Hearing;

/* A chain with no live version is dying, or its writer is still running. */
static void
may_leave_stale_entry(IndexSweep *sweep, const Suspect *suspect)
{
	if (suspect->offset != InvalidOffsetNumber)
		sweep->conversion->capable[sweep->position].may_vouch = false;
}

/*
 * A valid index has the candidate's own entry.  So of two that look like it, one
 * is a collision of hashes or was met again after a split; either way, doubt.
 */
static void
saw_own_entry(IndexSweep *sweep, Suspect *suspect)
{
	uint32 stamp = sweep->position + 1;

	if (suspect->seen_in == stamp)
	{
		suspect->candidate = false;
		may_leave_stale_entry(sweep, suspect);
	}
	suspect->seen_in = stamp;
}

static bool
looks_like_own_entry(IndexSweep *sweep, const Suspect *suspect, IndexTuple tuple)
{
	WarmEntryMaker *maker = sweep->conversion->capable[sweep->position].maker;
	uint32 hash = suspect->hashes[sweep->position];
	WarmEntry entry;

	if (hash == SUSPECT_ANY_ENTRY)
		return true;
	/* An invalid index may lack the own entry, and hide a collision. */
	if (maker == NULL || hash < SUSPECT_FIRST_HASH ||
		!sweep->judge.index->rd_index->indisvalid)
		return false;
	warm_entry_of_index_tuple(sweep->judge.index, tuple, &entry);
	return conversion_hash(maker, &entry) == hash;
}

static void
see_entry(void *state, BlockNumber leaf, IndexTuple tuple, ItemPointer tid)
{
	IndexSweep *sweep = state;
	Suspect *suspect = suspects_find(&sweep->conversion->suspects, tid);

	if (suspect == NULL)
		return;
	if (looks_like_own_entry(sweep, suspect, tuple))
		saw_own_entry(sweep, suspect);
	else
		stale_batch_add(&sweep->batch, sweep->judge.index, leaf, tuple, tid);
}

static bool
must_catch_up(void *state)
{
	return stale_batch_is_full(&((IndexSweep *) state)->batch);
}

static void
hear(void *state)
{
	Hearing *hearing = state;
	IndexSweep *sweep = hearing->sweep;

	sweep->judge.maker = conversion_maker(sweep->conversion, sweep->position);
	stale_batch_judge(&sweep->judge, hearing->cases, hearing->count, hearing->wanted);
}

static void
judge_cases(IndexSweep *sweep, WarmCase *cases, int count,
			bool (*wanted)(const WarmJudge *, const WarmCase *))
{
	WarmConversion *conversion = sweep->conversion;
	Hearing hearing = {sweep, cases, count, wanted};

	(void) conversion_try(conversion, true, hear, &hearing);
	/* An error would have freed it. */
	sweep->judge.maker = NULL;
}

/* Its table page is read now, with others, and so not under the leaf's lock. */
static bool
needs_another_look(const WarmJudge *judge, const WarmCase *entry)
{
	return entry->verdict == WARM_IN_DOUBT ||
		   (entry->verdict == WARM_STALE && !warm_is_undisturbed(judge, entry));
}

/* The cleanup lock waits for index-only scans that read the leaf in between. */
static int
delete_stale_cases(IndexSweep *sweep, Buffer leaf, WarmCase *cases, int count)
{
	int deleted;

	warm_sort_cases(cases, count);
	for (int n = 0; n < count; n++)
		if (needs_another_look(&sweep->judge, &cases[n]))
		{
			judge_cases(sweep, cases, count, needs_another_look);
			break;
		}

	STOP_EVENT("stale-before-delete");
	_bt_lockbuf(sweep->judge.index, leaf, BT_READ);
	_bt_upgradelockbufcleanup(sweep->judge.index, leaf);
	deleted = warm_delete_stale(&sweep->judge, leaf, cases, count, true);
	_bt_unlockbuf(sweep->judge.index, leaf);
	return deleted;
}

/* An entry that has left its leaf, by a split for one, may be anywhere. */
static void
note_verdicts(IndexSweep *sweep, WarmCase *cases, int count)
{
	for (int n = 0; n < count; n++)
	{
		Suspect *suspect = suspects_find(&sweep->conversion->suspects, &cases[n].root);

		if (cases[n].verdict == WARM_DELETED)
			continue;
		/* What needs it may be a version that is on its way out. */
		may_leave_stale_entry(sweep, suspect);
		if (cases[n].verdict == WARM_NEEDED)
			saw_own_entry(sweep, suspect);
		else
			suspect->candidate = false;
	}
}

/* Takes over the pin on the batch's nth leaf. */
static void
finish_leaf(IndexSweep *sweep, BtreeSweep *scan, int n, Buffer leaf)
{
	MemoryContext caller = MemoryContextSwitchTo(sweep->leaf_memory);
	int first = n > 0 ? sweep->batch.leaves[n - 1].end : 0;
	int count = sweep->batch.leaves[n].end - first;
	int deleted = delete_stale_cases(sweep, leaf, &sweep->batch.cases[first], count);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(sweep->leaf_memory);
	btree_sweep_leave_leaf(scan, leaf, deleted);
	note_verdicts(sweep, &sweep->batch.cases[first], count);
	sweep->conversion->counts.stale_removed += deleted;
}

static BlockNumber
next_leaf(void *state)
{
	IndexSweep *sweep = state;

	if (sweep->next_leaf_to_read == sweep->end_of_run)
		return InvalidBlockNumber;
	return sweep->batch.leaves[sweep->next_leaf_to_read++].block;
}

/*
 * Finishes leaves for as long as their blocks ascend, and returns the next.  After a
 * split one can come twice, and a pin from reading ahead would fail its cleanup lock.
 */
static int
finish_run_of_leaves(IndexSweep *sweep, BtreeSweep *scan, int first)
{
	const BatchLeaf *leaves = sweep->batch.leaves;
	BlockStream *stream;
	int end = first + 1;

	while (end < sweep->batch.leaf_count && leaves[end].block > leaves[end - 1].block)
		end++;
	sweep->next_leaf_to_read = first;
	sweep->end_of_run = end;

	stream =
		block_stream_begin(sweep->judge.index, sweep->leaf_strategy, next_leaf, sweep);
	for (int n = first; n < end; n++)
	{
		finish_leaf(sweep, scan, n, block_stream_read(stream));
		compat_vacuum_delay();
	}
	block_stream_end(stream);
	return end;
}

static void
catch_up(void *state, BtreeSweep *scan)
{
	IndexSweep *sweep = state;
	StaleBatch *batch = &sweep->batch;
	MemoryContext caller;

	if (batch->case_count == 0)
		return;

	caller = MemoryContextSwitchTo(sweep->leaf_memory);
	judge_cases(sweep, batch->cases, batch->case_count, warm_is_undisturbed);
	MemoryContextSwitchTo(caller);
	STOP_EVENT("sweep-after-verdicts");

	for (int n = 0; n < batch->leaf_count;)
		n = finish_run_of_leaves(sweep, scan, n);
	stale_batch_reset(batch);
}

bool
warm_conversion_sweeps(const WarmConversion *conversion, int index)
{
	return conversion->counts.suspects > 0 && conversion->capable_position[index] >= 0;
}

IndexBulkDeleteResult *
warm_conversion_sweep(WarmConversion *conversion, int index, IndexVacuumInfo *info,
					  IndexBulkDeleteCallback is_dead, void *is_dead_state, Size memory)
{
	IndexSweep sweep = {.conversion = conversion,
						.position = conversion->capable_position[index],
						.judge = {.table = conversion->table,
								  .index = info->index,
								  .strategy = conversion->strategy,
								  .is_sweep = true,
								  .shuns_toast = conversion_shuns_toast(conversion)},
						.leaf_strategy = info->strategy};
	BtreeSweeper sweeper = {see_entry, must_catch_up, catch_up, &sweep};
	IndexBulkDeleteResult *stats;

	Assert(warm_conversion_sweeps(conversion, index));
	sweep.leaf_memory = AllocSetContextCreate(CurrentMemoryContext, "thermos leaf",
											  ALLOCSET_DEFAULT_SIZES);
	stale_batch_init(&sweep.batch, memory);
	stats = btree_sweep(info, is_dead, is_dead_state, &sweeper);
	conversion->capable[sweep.position].swept = true;
	stale_batch_free(&sweep.batch);
	MemoryContextDelete(sweep.leaf_memory);
	return stats;
}
