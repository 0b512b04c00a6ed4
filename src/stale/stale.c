/*
 * Deciding that an index entry is stale, and deleting it.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "btree/leaf.h"
#include "common/asserts.h"
#include "common/stop_event.h"
#include "compat/heap.h"
#include "stale/pruning.h"
#include "stale/reuse_counts.h"
#include "stale/stale.h"
#include "stats/counters.h"
#include "warm/chain.h"

/* A chain without its dead versions. */
typedef struct Survey
{
	WarmChain chain;
	bool suspect;
	OffsetNumber live;
	OffsetNumber newest;
	TransactionId newest_xmin;
	TransactionId horizon;
} Survey;

/*
 * List the versions of a chain that are not dead.  The caller has pinned the buffer
 * and not locked it.  If eval is NULL, survey->suspect stays false.
 */
static void
survey_chain(Relation table, const IndexEval *eval, Buffer buffer, OffsetNumber root,
			 Survey *survey)
{
	WarmChain *chain = &survey->chain;
	int kept = 0;

	Assert(buffer_is_pinned_but_not_locked(buffer));

	survey->suspect = false;
	survey->live = survey->newest = InvalidOffsetNumber;
	survey->newest_xmin = survey->horizon = InvalidTransactionId;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	warm_chain_read(BufferGetPage(buffer), root, chain);
	for (int i = 0; i < chain->length; i++)
	{
		HeapTupleData version;
		WarmLife life;

		warm_version_at(table, buffer, chain->offsets[i], &version);
		life = warm_version_life(table, buffer, &version);
		if (life == WARM_DEAD)
		{
			compat_advance_horizon(version.t_data, &survey->horizon);
			continue;
		}
		if (life == WARM_LIVE)
			survey->live = chain->offsets[i];
		survey->suspect |= eval != NULL && warm_may_be_stale(eval, version.t_data);
		survey->newest = chain->offsets[i];
		survey->newest_xmin = HeapTupleHeaderGetRawXmin(version.t_data);
		chain->offsets[kept++] = chain->offsets[i];
	}
	chain->length = kept;
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
}

/* What one version says of the entry. */
static WarmVerdict
compare_version(const StaleTest *test, HeapTuple version, const WarmEntry *entry)
{
	WarmEntry own;
	WarmVerdict verdict = WARM_STALE;

	warm_entry_of_version(test->eval, version, &own);
	if (warm_entry_compare(test->eval, test->index, &own, entry) != WARM_DIFFERENT)
		verdict = WARM_NEEDED;
	else if (warm_entry_follows_settings(test->eval) &&
			 !warm_entry_surely_differs(test->eval, test->index, version, &own, entry))
		verdict = WARM_UNDECIDED;
	warm_eval_reset(test->eval);
	return verdict;
}

/* Has the version the same inputs as the one at this offset, if there is one? */
static bool
resembles(const StaleTest *test, Buffer buffer, HeapTuple version, OffsetNumber offset)
{
	HeapTupleData other;

	if (offset == InvalidOffsetNumber)
		return false;
	warm_version_at(test->table, buffer, offset, &other);
	return warm_same_inputs(test->eval, test->index, version, &other);
}

/*
 * Does any version in the survey need the entry?
 *
 * Expressions are run, and TOAST is fetched, for the live version only.  Another may
 * be older than the index and make an expression fail, or lose its TOAST at any
 * moment.  If such a version has other inputs than those compared, the verdict is
 * undecided.
 */
static WarmVerdict
compare_versions(const StaleTest *test, Buffer buffer, const Survey *survey,
				 IndexTuple key, OffsetNumber mismatch)
{
	WarmVerdict verdict = WARM_STALE;
	HeapTupleData version;
	WarmEntry entry;

	warm_entry_of_index_tuple(test->index, key, &entry);
	if (survey->live != InvalidOffsetNumber && survey->live != mismatch)
	{
		warm_version_at(test->table, buffer, survey->live, &version);
		if (test->avoids_toast && HeapTupleHasExternal(&version))
			return WARM_UNDECIDED;
		verdict = compare_version(test, &version, &entry);
		if (verdict != WARM_STALE)
			return verdict;
	}

	for (int i = 0; i < survey->chain.length; i++)
	{
		OffsetNumber offset = survey->chain.offsets[i];

		if (offset == survey->live || offset == mismatch)
			continue;
		warm_version_at(test->table, buffer, offset, &version);
		if (warm_entry_is_plain(test->eval, test->index, &version))
		{
			if (compare_version(test, &version, &entry) == WARM_NEEDED)
				return WARM_NEEDED;
		}
		else if (!resembles(test, buffer, &version, survey->live) &&
				 !resembles(test, buffer, &version, mismatch))
			verdict = WARM_UNDECIDED;
	}
	return verdict;
}

/*
 * An entry is stale if no version that is not dead matches it.  buffer is the
 * root's page, pinned and not locked.  mismatch is a version that the caller has
 * compared under this same pin, or InvalidOffsetNumber.
 */
void
warm_test_entry(const StaleTest *test, Buffer buffer, TestedEntry *entry,
				OffsetNumber mismatch)
{
	Survey survey;

	Assert(BufferGetBlockNumber(buffer) == ItemPointerGetBlockNumber(&entry->root));

	/* If this fails, an earlier verdict must not pass for one on the newer chain. */
	entry->verdict = WARM_UNDECIDED; /* so far */
	survey_chain(test->table, test->eval, buffer,
				 ItemPointerGetOffsetNumber(&entry->root), &survey);
	entry->newest = survey.newest;
	entry->newest_xmin = survey.newest_xmin;
	entry->horizon = survey.horizon;

	if (survey.chain.length > 0 && !survey.suspect)
		entry->verdict = WARM_NEEDED;
	else if (!test->is_sweep && !warm_conflict_is_harmless(test->table, survey.horizon))
		entry->verdict = WARM_UNDECIDED;
	else if (survey.chain.length == 0)
		entry->verdict = WARM_STALE;
	else
		entry->verdict = compare_versions(test, buffer, &survey, entry->key, mismatch);
}

static inline uint64
tid_rank(const ItemPointerData *tid)
{
	return (uint64) ItemPointerGetBlockNumberNoCheck(tid) << 16 | tid->ip_posid;
}

static inline int
compare_roots(const TestedEntry *a, const TestedEntry *b)
{
	return (tid_rank(&a->root) > tid_rank(&b->root)) -
		   (tid_rank(&a->root) < tid_rank(&b->root));
}

#define ST_SORT sort_by_root
#define ST_ELEMENT_TYPE TestedEntry
#define ST_COMPARE compare_roots
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"
#include "stats/savings.h"

void
warm_sort_entries(TestedEntry *cases, int count)
{
	sort_by_root(cases, count);
}

static TestedEntry *
find_stale_case(TestedEntry *cases, int count, IndexTuple tuple, ItemPointer tid)
{
	uint64 rank = tid_rank(tid);
	int low = 0;
	int high = count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (tid_rank(&cases[middle].root) < rank)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < count && tid_rank(&cases[low].root) == rank; low++)
		if (cases[low].verdict == WARM_STALE &&
			leaf_same_key_bytes(cases[low].key, tuple))
			return &cases[low];
	return NULL;
}

/* Has the entry surely been neither used again nor deleted since the sweep saw it? */
bool
warm_entry_was_not_reused(const StaleTest *test, const TestedEntry *entry)
{
	return entry->has_reuse_count &&
		   reuse_count_read(test->index, &entry->root) == entry->reuse_count;
}

/*
 * Is an entry that was found stale still so?  The caller holds its leaf's exclusive
 * lock.  *buffer keeps a table page pinned between calls.
 *
 * A writer adds its version first and looks for its entry afterwards.  So either we
 * see the version here, or the writer will find the entry gone and insert it again.
 */
static bool
verdict_stands(const StaleTest *test, TestedEntry *entry, Buffer *buffer)
{
	BlockNumber block = ItemPointerGetBlockNumber(&entry->root);
	Survey survey;

	if (warm_entry_was_not_reused(test, entry))
		return true;
	if (!BufferIsValid(*buffer) || BufferGetBlockNumber(*buffer) != block)
	{
		if (BufferIsValid(*buffer))
			ReleaseBuffer(*buffer);
		*buffer = ReadBufferExtended(test->table, MAIN_FORKNUM, block, RBM_NORMAL,
									 test->strategy);
	}
	survey_chain(test->table, NULL, *buffer, ItemPointerGetOffsetNumber(&entry->root),
				 &survey);
	/* With no version left, the root may have lived and died again in between. */
	if (survey.newest == InvalidOffsetNumber && TransactionIdIsValid(survey.horizon) &&
		survey.horizon != entry->horizon)
	{
		/* Only vacuum may log a horizon that nobody has found harmless. */
		if (!test->is_sweep)
			return false;
		entry->horizon = survey.horizon;
	}
	return survey.newest == entry->newest && survey.newest_xmin == entry->newest_xmin;
}

/*
 * Increment the reuse counts of entries deleted during somebody else's sweep.
 *
 * That sweep may have found one of them stale.  A writer could now insert it again,
 * counting nothing, and the sweep would delete the new entry.  Its own deletions need
 * no count, as it trusts none on a leaf that it meets twice.
 */
static void
tell_sweep(const StaleTest *test, const LeafPlace *deleted, int count)
{
	if (test->is_sweep || !reuse_count_is_wanted(test->index))
		return;
	for (int i = 0; i < count; i++)
		reuse_count_increment(test->index, &deleted[i].tid);
}

/*
 * Delete the entries that were found stale, are on this leaf and are still stale.
 * Their verdict becomes WARM_DELETED, and their number is returned.
 *
 * The caller holds the leaf's exclusive lock, and has called warm_sort_entries().
 * Unless may_empty, the leaf keeps at least one entry.
 */
int
warm_delete_stale(const StaleTest *test, Buffer leaf, TestedEntry *cases, int count,
				  bool may_empty)
{
	Page page = BufferGetPage(leaf);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	bool any_stays = may_empty;
	LeafPlace places[MaxTIDsPerBTreePage];
	TransactionId horizon = InvalidTransactionId;
	Buffer buffer = InvalidBuffer;
	int deleted = 0;

	Assert(buffer_is_locked_exclusively(leaf));
	Assert(!RecoveryInProgress());
	for (int i = 1; i < count; i++)
		Assert(compare_roots(&cases[i - 1], &cases[i]) <= 0);

	if (!leaf_is_live(page))
		return 0;

	for (OffsetNumber offset = leaf_first_offset(page);
		 offset <= last && deleted < count; offset++)
	{
		IndexTuple tuple = leaf_tuple_at(page, offset);
		int tid_count;
		ItemPointer tids = leaf_tuple_tids(tuple, &tid_count);

		for (int i = 0; i < tid_count; i++)
		{
			TestedEntry *entry = find_stale_case(cases, count, tuple, &tids[i]);
			bool must_stay = !any_stays && offset == last && i == tid_count - 1;

			if (entry == NULL || must_stay || !verdict_stands(test, entry, &buffer))
			{
				any_stays = true;
				continue;
			}
			entry->verdict = WARM_DELETED;
			places[deleted++] = (LeafPlace){offset, tids[i]};
			if (TransactionIdFollows(entry->horizon, horizon))
				horizon = entry->horizon;
		}
	}
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);

	if (deleted > 0)
	{
		tell_sweep(test, places, deleted);
		leaf_delete_entries(test->index, test->table, leaf, places, deleted, horizon);
		counters_add(test->table, COUNT_STALE_ENTRIES_REMOVED, deleted);
	}
	return deleted;
}

/*
 * The same for scans and writers, which only tidy up in passing.  It sorts the
 * entries, and does nothing if the leaf's lock is not free.
 */
int
warm_delete_stale_if_free(const StaleTest *test, BlockNumber leaf_block,
						  TestedEntry *cases, int count)
{
	uint64 start = savings_wal_so_far();
	Buffer leaf;
	int deleted = 0;

	STOP_EVENT("stale-before-delete");
	warm_sort_entries(cases, count);
	leaf = ReadBuffer(test->index, leaf_block);
	if (_bt_conditionallockbuf(test->index, leaf))
	{
		deleted = warm_delete_stale(test, leaf, cases, count,
									leaf_is_live(BufferGetPage(leaf)) &&
										leaf_may_be_emptied(test->index, leaf));
		_bt_unlockbuf(test->index, leaf);
	}
	ReleaseBuffer(leaf);
	savings_charge(test->table, start);
	return deleted;
}
