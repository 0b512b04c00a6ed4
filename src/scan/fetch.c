/*
 * The table's side of an index scan (W6).
 *
 * A chain can have several entries in the index, and each leads to the same visible
 * version.  So a marked version is returned only through the entry that it matches.
 * wrap.c tells us which entry the scan is on.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "btree/leaf.h"
#include "btree/position.h"
#include "btree/probe.h"
#include "common/asserts.h"
#include "common/stop_event.h"
#include "common/table.h"
#include "freeze/stamp_filter.h"
#include "room/gather.h"
#include "scan/certified.h"
#include "scan/entry_choice.h"
#include "scan/fetch.h"
#include "scan/foreign_callbacks.h"
#include "scan/serializable.h"
#include "stale/pruning.h"
#include "stale/queue_head.h"
#include "stats/counters.h"
#include "warm/chain.h"
#include "warm/direct_updates.h"
#include "warm/vetting.h"

/* How many stale entries are deleted with one WAL record, at most. */
#define STALE_BATCH 256

/* How many stale entries in a row a scan may leave untested, after some that must stay. */
#define MOST_UNTESTED 255

WarmFetch *
warm_fetch_create(Relation table)
{
	WarmFetch *fetch = palloc0(sizeof(WarmFetch));

	fetch->heap.xs_base.rel = table;
	fetch->memory = CurrentMemoryContext;
	fetch->block = InvalidBlockNumber;
	fetch->long_chains.table = table;
	fetch->long_chains.parent = CurrentMemoryContext;
	return fetch;
}

/* Delete the stale entries collected from one leaf, if its lock is free. */
static void
delete_stale_entries(WarmFetch *fetch)
{
	int count = fetch->stale_count;

	if (count == 0)
		return;
	fetch->stale_count = 0;
	if (!stale_deletion_can_wait(fetch->test.index, fetch->stale_leaf, count))
		(void) warm_delete_stale_if_free(&fetch->test, fetch->stale_leaf, fetch->stale,
										 count);
	for (int i = 0; i < count; i++)
		pfree(fetch->stale[i].key);
}

void
warm_index_fetch_reset(IndexFetchTableData *base)
{
	WarmFetch *fetch = (WarmFetch *) base;

	if (fetch->stale_count > 0)
		delete_stale_entries(fetch);
	fetch->block = InvalidBlockNumber;
	heap_routine->index_fetch_reset(base);
}

void
warm_index_fetch_end(IndexFetchTableData *base)
{
	WarmFetch *fetch = (WarmFetch *) base;

	warm_index_fetch_reset(base);
	if (BufferIsValid(fetch->map))
		ReleaseBuffer(fetch->map);
	if (fetch->test_memory != NULL)
		MemoryContextDelete(fetch->test_memory);
	if (fetch->long_chains.memory != NULL)
		long_chains_free(&fetch->long_chains);
	pfree(fetch);
}

static pg_noinline IndexEval *
make_eval(WarmFetch *fetch)
{
	MemoryContext caller;

	fetch->test_memory =
		AllocSetContextCreate(fetch->memory, "thermos recheck", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(fetch->test_memory);
	fetch->test.table = fetch->heap.xs_base.rel;
	fetch->test.index = fetch->scan->indexRelation;
	fetch->test.eval =
		warm_eval_create(fetch->test.table, fetch->test.index, WARM_AS_OWNER);
	MemoryContextSwitchTo(caller);
	return fetch->test.eval;
}

/* The evaluation state for the scan's index, made on first use. */
static inline IndexEval *
eval_of(WarmFetch *fetch)
{
	return likely(fetch->test.eval != NULL) ? fetch->test.eval : make_eval(fetch);
}

/*
 * The scan's entry does not match the version at mismatch.  If no other version needs
 * it either, add it to those that this scan will delete (W10).
 *
 * Left to vacuum, stale entries would pile up in front of a queue or a min().  Hinting
 * the entry dead would not do, as a later update can need it again (W7).
 *
 * While an old snapshot needs the entries, every scan would test them all in vain.  So
 * each further test that finds its entry needed doubles the number that are left untested.
 */
static pg_noinline void
collect_stale_entry(WarmFetch *fetch, OffsetNumber mismatch)
{
	IndexScanDesc scan = fetch->scan;
	TestedEntry entry = {.key = btree_scan_key(scan), .root = *btree_scan_root(scan)};
	MemoryContext caller;

	Assert(buffer_is_pinned_but_not_locked(fetch->heap.xs_cbuf));
	Assert(!fetch->on_standby);

	warm_test_entry(&fetch->test, fetch->heap.xs_cbuf, &entry, mismatch);
	if (entry.verdict != WARM_STALE)
	{
		fetch->untested_now = fetch->untested_next;
		fetch->untested_next = Min(2 * fetch->untested_next + 1, MOST_UNTESTED);
		return;
	}
	fetch->untested_next = 0;

	if (fetch->stale_count == STALE_BATCH ||
		fetch->stale_leaf != btree_scan_leaf_block(scan))
		delete_stale_entries(fetch);
	caller = MemoryContextSwitchTo(fetch->test_memory);
	if (fetch->stale == NULL)
		fetch->stale = palloc(STALE_BATCH * sizeof(TestedEntry));
	entry.key = leaf_copy_key(entry.key);
	MemoryContextSwitchTo(caller);
	fetch->stale_leaf = btree_scan_leaf_block(scan);
	fetch->stale[fetch->stale_count++] = entry;
}

/*
 * Compare the version with the scan's entry.  WARM_NEEDED: return it.  WARM_STALE: they
 * differ.  WARM_UNDECIDED: the entry may be the version's own, but the scan returns the
 * row through another (entry_choice.c).
 */
static WarmVerdict
compare_with_entry(WarmFetch *fetch, HeapTuple version)
{
	Relation index = fetch->scan->indexRelation;
	IndexEval *eval = eval_of(fetch);
	WarmEntry own;
	WarmEntry held;
	WarmVerdict verdict;

	warm_entry_of_version(eval, version, &own);
	warm_entry_of_index_tuple(index, btree_scan_key(fetch->scan), &held);
	if (warm_entry_compare(eval, index, &own, &held) != WARM_DIFFERENT)
		verdict = WARM_NEEDED;
	else if (!warm_entry_follows_settings(eval) ||
			 warm_entry_surely_differs(eval, index, version, &own, &held))
		verdict = WARM_STALE;
	else
	{
		bool is_chosen = warm_entry_is_chosen(&fetch->test, version, &own,
											  btree_scan_key(fetch->scan),
											  btree_scan_root(fetch->scan));

		verdict = is_chosen ? WARM_NEEDED : WARM_UNDECIDED;
	}
	warm_eval_reset(eval);
	return verdict;
}

/*
 * Is this the planner's probe for a column's extreme value, on a version whose entry
 * may fail to compute?
 *
 * The probe sees every version that is not dead.  One that is not live may be older
 * than the index, or have lost its TOAST.  The planner wants only an estimate, so it
 * gets such a version unchecked.
 */
static bool
is_unsafe_for_planner(WarmFetch *fetch, HeapTuple version)
{
	Buffer buffer = fetch->heap.xs_cbuf;
	WarmLife life;

	if (fetch->scan->xs_snapshot->snapshot_type != SNAPSHOT_NON_VACUUMABLE ||
		warm_entry_is_plain(eval_of(fetch), fetch->scan->indexRelation, version))
		return false;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	life = warm_version_life(fetch->heap.xs_base.rel, buffer, version);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return life != WARM_LIVE;
}

/*
 * Check the scan's entry without computing the version's.
 *
 * The chain is marked but not suspect in this index, so it has one entry there, and
 * computing it could give another result than the writer got.  But the scan may hold a
 * stale entry that it read before vacuum deleted it.  So search the index for the
 * scan's entry again, and read the mark under the leaf's lock, where the two agree.
 *
 * Returns WARM_NEEDED if the entry is there, WARM_DELETED if not, and WARM_UNDECIDED if
 * the chain has become suspect meanwhile.
 */
static WarmVerdict
look_up_again(WarmFetch *fetch, HeapTuple version, bool vetted)
{
	Relation index = fetch->scan->indexRelation;
	WarmVerdict verdict = WARM_DELETED;
	IndexTuple entry;
	BtreeProbe probe;

	Assert(buffer_is_pinned_but_not_locked(fetch->heap.xs_cbuf));

	if (!btree_orders_by_tid(index))
		return WARM_NEEDED;
	entry = leaf_copy_key(btree_scan_key(fetch->scan));
	entry->t_tid = *btree_scan_root(fetch->scan);
	btree_probe(index, fetch->heap.xs_base.rel, entry, BT_READ, &probe);
	if (probe.found != NULL)
	{
		LockBuffer(fetch->heap.xs_cbuf, BUFFER_LOCK_SHARE);
		verdict =
			warm_is_suspect_in(version->t_data, vetted) ? WARM_UNDECIDED : WARM_NEEDED;
		LockBuffer(fetch->heap.xs_cbuf, BUFFER_LOCK_UNLOCK);
	}
	btree_probe_end(index, &probe);
	pfree(entry);
	return verdict;
}

static bool
index_is_vetted(WarmFetch *fetch)
{
	if (!fetch->knows_if_vetted)
		fetch->vetted = warm_index_is_vetted(fetch->scan->indexRelation);
	fetch->knows_if_vetted = true;
	return fetch->vetted;
}

/*
 * For a version that is marked, but not suspect in this index: try to check the scan's
 * entry without computing the version's.  Returns as look_up_again() does.
 */
static pg_noinline WarmVerdict
check_unsuspected(WarmFetch *fetch, HeapTuple version, bool vetted)
{
	if (warm_certified_before(fetch->heap.xs_cbuf, version->t_data, vetted,
							  fetch->read_after))
		return WARM_NEEDED;

	/* The scan's position may just have been too old.  The next scan gets a newer one. */
	if (!fetch->has_renewed_position)
		(void) certified_position_now(fetch->heap.xs_base.rel);
	fetch->has_renewed_position = true;

	if (vetted && !warm_entry_follows_settings(eval_of(fetch)))
		return WARM_UNDECIDED;
	return look_up_again(fetch, version, vetted);
}

/*
 * Should the scan return this version through its current entry?
 *
 * The index allows stale entries.  The version is on the fetch's page, which is pinned
 * and not locked.
 */
static pg_noinline bool
passes_recheck(WarmFetch *fetch, HeapTuple version)
{
	bool vetted = index_is_vetted(fetch);
	WarmVerdict verdict;

	Assert(fetch->scan != NULL && fetch->allows_stale);
	Assert(buffer_is_pinned_but_not_locked(fetch->heap.xs_cbuf));
	Assert(ItemPointerGetBlockNumber(&version->t_self) ==
		   BufferGetBlockNumber(fetch->heap.xs_cbuf));

	if (!warm_is_suspect_in(version->t_data, vetted))
	{
		verdict = check_unsuspected(fetch, version, vetted);
		if (verdict != WARM_UNDECIDED)
			return verdict == WARM_NEEDED;
	}
	if (is_unsafe_for_planner(fetch, version))
		return true;
	verdict = compare_with_entry(fetch, version);
	if (verdict != WARM_STALE)
		return verdict == WARM_NEEDED;

	counters_add(fetch->test.table, COUNT_STALE_ENTRIES_MET, 1);
	if (fetch->untested_now > 0)
		fetch->untested_now--;
	else if (!fetch->on_standby)
		collect_stale_entry(fetch, ItemPointerGetOffsetNumber(&version->t_self));
	return false;
}

/* Pin this page in place of the last, and prune it as heap would. */
static inline void
read_page(WarmFetch *fetch, BlockNumber block)
{
	Relation table = fetch->heap.xs_base.rel;

	if (block == fetch->block)
		return;
	fetch->heap.xs_cbuf = ReleaseAndReadBuffer(fetch->heap.xs_cbuf, table, block);
	fetch->block = block;
	if (likely(!TransactionIdIsValid(warm_awaited_horizon)))
		heap_page_prune_opt(table, fetch->heap.xs_cbuf);
	else
		warm_prune_if_due(table, fetch->heap.xs_cbuf);
}

/*
 * Pin the scan's first page, and put off pruning it if that can wait.
 *
 * Heap prunes a page only as it pins it.  A scan that goes on to other pages may update
 * many rows on each, so those are pruned as usual.
 */
static pg_noinline void
read_first_page(WarmFetch *fetch, ItemPointer tid)
{
	Relation table = fetch->heap.xs_base.rel;

	fetch->has_read_page = true;
	direct_updates_note_page(table, ItemPointerGetBlockNumber(tid));
	if (BufferIsValid(fetch->heap.xs_cbuf))
		return;
	fetch->heap.xs_cbuf = ReadBuffer(table, ItemPointerGetBlockNumber(tid));
	fetch->block = ItemPointerGetBlockNumber(tid);
	if (!warm_pruning_can_wait(table, fetch->heap.xs_cbuf,
							   ItemPointerGetOffsetNumber(tid)) &&
		(fetch->scan == NULL || !room_is_gathering(table, fetch->heap.xs_cbuf)))
		warm_prune_if_due(table, fetch->heap.xs_cbuf);
}

/* Does the scan's entry lead to a visible version that matches it? */
bool
warm_entry_leads_to_its_row(WarmFetch *fetch)
{
	ItemPointerData tid = fetch->scan->xs_heaptid;
	HeapTupleData version;
	bool found;

	read_page(fetch, ItemPointerGetBlockNumber(&tid));
	LockBuffer(fetch->heap.xs_cbuf, BUFFER_LOCK_SHARE);
	found = heap_hot_search_buffer(&tid, fetch->heap.xs_base.rel, fetch->heap.xs_cbuf,
								   fetch->scan->xs_snapshot, &version, NULL, true);
	LockBuffer(fetch->heap.xs_cbuf, BUFFER_LOCK_UNLOCK);
	return found &&
		   (!warm_is_marked(version.t_data) || passes_recheck(fetch, &version));
}

/* This and the next two make the WarmReach of an index scan. */
static bool
entry_reaches(void *state, Buffer buffer, HeapTuple version)
{
	return passes_recheck(state, version);
}

static bool
entry_is_plain(void *state, HeapTuple version)
{
	WarmFetch *fetch = state;

	return warm_entry_is_plain(eval_of(fetch), fetch->scan->indexRelation, version);
}

static bool
entries_alike(void *state, HeapTuple a, HeapTuple b)
{
	WarmFetch *fetch = state;

	return warm_same_inputs(eval_of(fetch), fetch->scan->indexRelation, a, b);
}

/* Fetch under SERIALIZABLE, where heap's search would take the wrong locks. */
static pg_noinline bool
fetch_serializable(WarmFetch *fetch, ItemPointer tid, Snapshot snapshot,
				   TupleTableSlot *slot, bool *all_dead)
{
	HeapTuple version = &((BufferHeapTupleTableSlot *) slot)->base.tupdata;
	WarmReach reach = {entry_reaches, entry_is_plain, entries_alike, fetch};
	Relation table = fetch->heap.xs_base.rel;
	OffsetNumber offset;
	bool dead;

	offset = warm_search_serializable(table, fetch->heap.xs_cbuf,
									  ItemPointerGetOffsetNumber(tid), snapshot,
									  fetch->allows_stale ? &reach : NULL, &dead);
	if (all_dead != NULL)
		*all_dead = dead;
	if (offset == InvalidOffsetNumber)
		return false;

	warm_version_at(table, fetch->heap.xs_cbuf, offset, version);
	*tid = version->t_self;
	ExecStoreBufferHeapTuple(version, slot, fetch->heap.xs_cbuf);
	return true;
}

/*
 * Find the next version that the snapshot sees in the chain at tid, which is on the
 * fetch's page, and move tid to it.  *needs_recheck says that the scan may have come to that
 * version through a stale entry.
 *
 * Heap's callback would search too, but the page's lock is needed for a little more.
 */
static inline bool
search_chain(WarmFetch *fetch, ItemPointer tid, Snapshot snapshot, HeapTuple version,
			 bool is_first, bool *all_dead, bool *needs_recheck)
{
	Relation table = fetch->heap.xs_base.rel;
	Buffer buffer = fetch->heap.xs_cbuf;
	OffsetNumber root = ItemPointerGetOffsetNumber(tid);
	OffsetNumber known = CHAIN_NOT_WALKED;
	bool found;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (unlikely(fetch->long_chains.pages != NULL))
		known = long_chains_recall(&fetch->long_chains, snapshot, BufferGetPage(buffer),
								   fetch->block, root);
	if (likely(known == CHAIN_NOT_WALKED))
		found = heap_hot_search_buffer(tid, table, buffer, snapshot, version, all_dead,
									   is_first);
	else
	{
		found = known != CHAIN_INVISIBLE;
		if (all_dead != NULL)
			*all_dead = false;
		if (found)
		{
			warm_version_at(table, buffer, known, version);
			*tid = version->t_self;
		}
	}

	*needs_recheck = found && warm_is_marked(version->t_data) &&
					 (warm_is_suspect(version->t_data) ||
					  !certified_nothing_since(buffer, fetch->read_after));

	/* A dead chain is not remembered, so that each of its entries is hinted. */
	if (unlikely(*needs_recheck || !found) && known == CHAIN_NOT_WALKED &&
		fetch->allows_stale && (all_dead == NULL || !*all_dead))
		long_chains_note(&fetch->long_chains, snapshot, buffer, fetch->block, root,
						 found ? ItemPointerGetOffsetNumber(tid) : CHAIN_INVISIBLE);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return found;
}

/* Should the fetch return a version for which search_chain() set needs_recheck? */
static inline bool
may_return_marked(WarmFetch *fetch, Snapshot snapshot, HeapTuple version)
{
	if (fetch->scan == NULL && IsMVCCSnapshot(snapshot))
		warm_refuse_unwrapped_scan(fetch->heap.xs_base.rel);
	return fetch->scan == NULL || !fetch->allows_stale ||
		   passes_recheck(fetch, version);
}

/*
 * The index_fetch_tuple callback: find the version of the chain at tid that the
 * snapshot sees, unless the scan's entry is stale for it.
 *
 * The unique check calls this under a leaf's lock, with no scan.  Nothing on that path
 * may read a catalog.
 */
bool
warm_index_fetch_tuple(IndexFetchTableData *base, ItemPointer tid, Snapshot snapshot,
					   TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
	WarmFetch *fetch = (WarmFetch *) base;
	HeapTuple version = &((BufferHeapTupleTableSlot *) slot)->base.tupdata;
	bool needs_recheck;

	Assert(TTS_IS_BUFFERTUPLE(slot));

	if (fetch->scan != NULL)
		STOP_EVENT("scan-before-fetch");
	STOP_EVENT("any-fetch");
	if (unlikely(!fetch->has_read_page))
	{
		read_first_page(fetch, tid);

		/* An extension may fetch rows with no index scan to have started the filter. */
		if (fetch->scan == NULL && stamp_filter_scan(base->rel, snapshot))
			return thermos_routine.index_fetch_tuple(base, tid, snapshot, slot,
													 call_again, all_dead);
	}
	read_page(fetch, ItemPointerGetBlockNumber(tid));
	if (fetch->allows_stale && unlikely(direct_updates_exist(base->rel)))
		direct_updates_mark_chain(base->rel, fetch->heap.xs_cbuf,
								  ItemPointerGetOffsetNumber(tid));
	if (unlikely(IsolationIsSerializable()) && fetch->scan != NULL &&
		IsMVCCSnapshot(snapshot))
		return fetch_serializable(fetch, tid, snapshot, slot, all_dead);

	/* Once a version is found, all_dead is false: no stale entry is hinted (W7). */
	while (search_chain(fetch, tid, snapshot, version, !*call_again, all_dead,
						&needs_recheck))
	{
		/* An MVCC snapshot sees at most one version. */
		*call_again = !IsMVCCSnapshot(snapshot);
		if (likely(!needs_recheck) || may_return_marked(fetch, snapshot, version))
		{
			ExecStoreBufferHeapTuple(version, slot, fetch->heap.xs_cbuf);
			return true;
		}
		if (!*call_again)
			break;
	}
	*call_again = false;
	return false;
}
