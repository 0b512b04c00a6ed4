/*
 * Sweeping one index: deleting stale entries, and making sure that each candidate is
 * left with none but its own (W13).
 *
 * see_entry() is shown each entry under its leaf's lock, where the table must not be
 * read.  It lets a chain's own entry pass, going by its hash, and adds the others to
 * a batch.  catch_up() tests the batch against the table with no lock held, goes back
 * to each leaf to delete what is stale, and drops the candidates whose entries it
 * could not account for.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "btree/leaf.h"
#include "btree/sweep.h"
#include "certify/index.h"
#include "certify/stale_batch.h"
#include "common/asserts.h"
#include "common/stop_event.h"
#include "compat/block_stream.h"
#include "compat/vacuum_api.h"

typedef struct IndexSweep
{
	StaleRemoval *removal;
	StaleTest test;
	StaleBatch batch;
	BufferAccessStrategy leaf_strategy;
	MemoryContext leaf_memory;
	int next_leaf_to_read;
	int end_of_run;
} IndexSweep;

/* The arguments of stale_batch_test(). */
typedef struct TestStep
{
	IndexSweep *sweep;
	TestedEntry *cases;
	int count;
	bool (*wanted)(const StaleTest *, const TestedEntry *);
} TestStep;

/*
 * Keep the index from being declared clean.  A chain with no live version does not
 * count: it is dying, or its writer is still running.
 */
static void
may_leave_stale_entry(IndexSweep *sweep, const Suspect *suspect)
{
	if (suspect->offset != InvalidOffsetNumber)
		sweep->removal->may_have_left_stale = true;
}

/*
 * Count an entry as the chain's own.  If this is the second, then either a stale
 * entry has the same hash, or a split has shown us the same entry again.  We cannot
 * tell which, so the chain stays suspect.
 */
static void
saw_own_entry(IndexSweep *sweep, Suspect *suspect)
{
	uint32 this_index = sweep->removal->position + 1;

	if (suspect->seen_in == this_index)
	{
		suspect->candidate = false;
		may_leave_stale_entry(sweep, suspect);
	}
	suspect->seen_in = this_index;
}

/* Has the entry the hash that the first pass recorded?  If unsure, say no. */
static bool
looks_like_own_entry(IndexSweep *sweep, const Suspect *suspect, IndexTuple tuple)
{
	IndexEval *eval =
		evaluator_get_if_ready(sweep->removal->evaluator, sweep->removal->position);
	uint32 hash = suspect->hashes[sweep->removal->position];
	WarmEntry entry;

	if (hash == SUSPECT_ANY_ENTRY)
		return true;
	/* An invalid index may lack the own entry, and hide a collision. */
	if (eval == NULL || hash < SUSPECT_FIRST_HASH ||
		!sweep->test.index->rd_index->indisvalid)
		return false;
	warm_entry_of_index_tuple(sweep->test.index, tuple, &entry);
	return suspects_hash_entry(eval, &entry) == hash;
}

static void
see_entry(void *state, BlockNumber leaf, IndexTuple tuple, ItemPointer tid)
{
	IndexSweep *sweep = state;
	Suspect *suspect = suspects_find(sweep->removal->suspects, tid);

	if (suspect == NULL)
		return;
	if (looks_like_own_entry(sweep, suspect, tuple))
		saw_own_entry(sweep, suspect);
	else
		stale_batch_add(&sweep->batch, sweep->test.index, leaf, tuple, tid);
}

static bool
must_catch_up(void *state)
{
	return stale_batch_is_full(&((IndexSweep *) state)->batch);
}

static void
run_test_step(void *state)
{
	TestStep *step = state;
	IndexSweep *sweep = step->sweep;

	sweep->test.eval =
		evaluator_get(sweep->removal->evaluator, sweep->removal->position);
	stale_batch_test(&sweep->test, step->cases, step->count, step->wanted);
}

/* Test the wanted entries against the table.  After an error some stay undecided. */
static void
test_entries(IndexSweep *sweep, TestedEntry *cases, int count,
			 bool (*wanted)(const StaleTest *, const TestedEntry *))
{
	TestStep step = {sweep, cases, count, wanted};

	(void) evaluator_try(sweep->removal->evaluator, true, run_test_step, &step);
	/* An error would have freed it. */
	sweep->test.eval = NULL;
}

/*
 * Must the entry be tested before its leaf is locked?  Reading its table page now,
 * with the others, spares a read under that lock.
 */
static bool
needs_another_look(const StaleTest *test, const TestedEntry *entry)
{
	return entry->verdict == WARM_UNDECIDED ||
		   (entry->verdict == WARM_STALE && !warm_entry_was_not_reused(test, entry));
}

/*
 * Delete the stale entries of one leaf, which is pinned and not locked, and return
 * their number.  An index-only scan may have read the leaf since the sweep first saw
 * it, so this takes a cleanup lock again.
 */
static int
delete_stale_entries_found(IndexSweep *sweep, Buffer leaf, TestedEntry *cases,
						   int count)
{
	int deleted;

	Assert(buffer_is_pinned_but_not_locked(leaf));

	warm_sort_entries(cases, count);
	for (int n = 0; n < count; n++)
		if (needs_another_look(&sweep->test, &cases[n]))
		{
			test_entries(sweep, cases, count, needs_another_look);
			break;
		}

	STOP_EVENT("stale-before-delete");
	_bt_lockbuf(sweep->test.index, leaf, BT_READ);
	_bt_upgradelockbufcleanup(sweep->test.index, leaf);
	deleted = warm_delete_stale(&sweep->test, leaf, cases, count, true);
	_bt_unlockbuf(sweep->test.index, leaf);
	return deleted;
}

/*
 * Drop the candidates with an entry that is neither deleted nor their own.  That
 * includes a stale one that a split has moved off its leaf, and which may be
 * anywhere.
 */
static void
note_verdicts(IndexSweep *sweep, TestedEntry *cases, int count)
{
	for (int n = 0; n < count; n++)
	{
		Suspect *suspect = suspects_find(sweep->removal->suspects, &cases[n].root);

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
	int deleted =
		delete_stale_entries_found(sweep, leaf, &sweep->batch.cases[first], count);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(sweep->leaf_memory);
	btree_sweep_leave_leaf(scan, leaf, deleted);
	note_verdicts(sweep, &sweep->batch.cases[first], count);
	sweep->removal->removed += deleted;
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
		block_stream_begin(sweep->test.index, sweep->leaf_strategy, next_leaf, sweep);
	for (int n = first; n < end; n++)
	{
		finish_leaf(sweep, scan, n, block_stream_read(stream));
		compat_vacuum_delay();
	}
	block_stream_end(stream);
	return end;
}

/* Test the batch, delete its stale entries, and empty it.  No buffer is locked. */
static void
catch_up(void *state, BtreeSweep *scan)
{
	IndexSweep *sweep = state;
	StaleBatch *batch = &sweep->batch;
	MemoryContext caller;

	Assert(no_buffer_is_locked());

	if (batch->case_count == 0)
		return;

	caller = MemoryContextSwitchTo(sweep->leaf_memory);
	test_entries(sweep, batch->cases, batch->case_count, warm_entry_was_not_reused);
	MemoryContextSwitchTo(caller);
	STOP_EVENT("sweep-after-verdicts");

	for (int n = 0; n < batch->leaf_count;)
		n = finish_run_of_leaves(sweep, scan, n);
	stale_batch_reset(batch);
}

/*
 * Do the work of index_bulk_delete(), and also delete the suspects' stale entries.
 *
 * Any suspect that may be left with an entry other than its own stops being a
 * candidate.  is_dead may be NULL.  The caller holds no buffer lock.
 */
IndexBulkDeleteResult *
index_remove_stale(StaleRemoval *removal, IndexVacuumInfo *info,
				   IndexBulkDeleteCallback is_dead, void *is_dead_state)
{
	IndexSweep sweep = {
		.removal = removal,
		.test = {.table = removal->table,
				 .index = info->index,
				 .strategy = removal->strategy,
				 .is_sweep = true,
				 .avoids_toast = evaluator_avoids_toast(removal->evaluator)},
		.leaf_strategy = info->strategy};
	BtreeSweeper sweeper = {see_entry, must_catch_up, catch_up, &sweep};
	IndexBulkDeleteResult *stats;

	Assert(no_buffer_is_locked());

	sweep.leaf_memory = AllocSetContextCreate(CurrentMemoryContext, "thermos leaf",
											  ALLOCSET_DEFAULT_SIZES);
	stale_batch_init(&sweep.batch, removal->memory);
	stats = btree_sweep(info, is_dead, is_dead_state, &sweeper);
	stale_batch_free(&sweep.batch);
	MemoryContextDelete(sweep.leaf_memory);
	return stats;
}
