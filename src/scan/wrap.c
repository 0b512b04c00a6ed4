/*
 * Wrapping an index's scan callbacks, so that the table can see the scan's entry (W6).
 *
 * PostgreSQL hands the table only a TID, and fetch.c needs the entry too.  Each index
 * has its own copy of its access method's routine, so we replace the scan callbacks
 * there.  We also wrap indexes that need no recheck.  A scan that did not come through
 * here is then known to have got round us, and can be refused.  Callbacks that another
 * extension has put there are wrapped like the access method's own
 * (foreign_callbacks.c).
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_am_d.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "btree/leaf.h"
#include "btree/position.h"
#include "common/asserts.h"
#include "common/state.h"
#include "common/stop_event.h"
#include "common/table.h"
#include "compat/file.h"
#include "freeze/stamp_filter.h"
#include "scan/certified.h"
#include "scan/fetch.h"
#include "scan/foreign_callbacks.h"
#include "scan/wrap.h"
#include "sorted/held.h"
#include "warm/vetting.h"

#define REMEMBERED_TABLES 256

typedef struct WrappedTable
{
	Oid relid;
	uint64 epoch;
} WrappedTable;

/*
 * The tables whose indexes are known to be wrapped, and since which epoch.  Rebuilding an
 * index's relcache entry removes its wrappers, and need not invalidate its table.  So any
 * invalidation at all starts a new epoch.  So does an abort, since the error may have come
 * between a rebuild and its callback.
 *
 * This is not in the table's RelationState, which would cost each scan a hash lookup.
 */
static WrappedTable wrapped[REMEMBERED_TABLES];

/* The own callback of each access method but btree. */
typedef struct Original
{
	struct Original *next;
	Oid handler;
	amgettuple_function next_entry;
} Original;

static Original *originals = NULL;

/* NULL for a bitmap scan, and once the table has gone back to heap. */
static inline WarmFetch *
fetch_of(IndexScanDesc scan)
{
	if (scan->xs_heapfetch == NULL || !is_thermos_table(scan->xs_heapfetch->rel))
		return NULL;
	return (WarmFetch *) scan->xs_heapfetch;
}

/*
 * Tell the fetch which scan it serves, and whether an index-only scan needs checking.
 *
 * Such a scan trusts the visibility map, where a load's pages are all-visible even to a
 * snapshot that must not see them (B3).  A file that is new in this transaction can be
 * loaded while the scan is open.
 */
static void
attach_scan(WarmFetch *fetch, IndexScanDesc scan)
{
	Relation table = scan->heapRelation;

	fetch->scan = scan;
	fetch->checks_index_only =
		stamp_filter_scan(table, scan->xs_snapshot) || compat_file_is_new(table);
}

/* The first rescan of a btree sets up its fetch, before the scan has read any leaf. */
static void
after_btree_rescan(IndexScanDesc scan)
{
	WarmFetch *fetch = fetch_of(scan);

	if (fetch == NULL || fetch->scan != NULL)
		return;
	attach_scan(fetch, scan);
	fetch->allows_stale = warm_index_allows_stale(scan->indexRelation);
	if (!fetch->allows_stale)
		return;
	btree_scan_keep_entries(scan);
	fetch->on_standby = RecoveryInProgress();
	fetch->checks_index_only |= fetch->on_standby;
	if (fetch->on_standby || warm_index_computes(scan->indexRelation))
		fetch->read_after = certified_position_now(scan->heapRelation);
	else
		fetch->read_after = certified_position_known(scan->heapRelation);
}

static void
btree_rescan(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey orders,
			 int order_count)
{
	btrescan(scan, keys, key_count, orders, order_count);
	after_btree_rescan(scan);
}

/*
 * May an index-only scan on a standby return this entry (W8)?
 *
 * Replay takes no cleanup lock to delete a stale entry, so the scan may hold one for a
 * page that has since become all-visible.  A clear bit is no protection either: it may
 * be set by the time that the executor reads the map.  So unless the bit is set and the
 * leaf is unchanged, we check the row ourselves.
 */
static bool
standby_can_trust_entry(WarmFetch *fetch, IndexScanDesc scan)
{
	bool trusted;

	Assert(fetch->on_standby && fetch->allows_stale);

	trusted =
		VM_ALL_VISIBLE(scan->heapRelation, ItemPointerGetBlockNumber(&scan->xs_heaptid),
					   &fetch->map) &&
		!btree_scan_leaf_changed_after(scan, fetch->read_after);
	if (!trusted)
		trusted = warm_entry_leads_to_its_row(fetch);
	STOP_EVENT("scan-before-index-only-return");
	return trusted;
}

/*
 * Keep nbtree from failing an assertion as it hints a dead chain's entry (W7).
 *
 * nbtree looks for a dead TID from its own tuple rightwards, and asserts that no other
 * posting list has it.  A chain with two keys can be in two.  Hinting either is right,
 * as the whole chain is dead, so we withhold the hint only on a server with assertions.
 * If the leaf changes after we have looked, nbtree hints nothing or asserts nothing.
 */
static inline void
withhold_ambiguous_hint(WarmFetch *fetch, IndexScanDesc scan)
{
#ifdef USE_ASSERT_CHECKING
	if (fetch != NULL && fetch->allows_stale && scan->kill_prior_tuple &&
		leaf_lists_tid_elsewhere(scan->indexRelation, btree_scan_leaf_block(scan),
								 btree_scan_item(scan)->indexOffset,
								 btree_scan_root(scan)))
		scan->kill_prior_tuple = false;
#endif
}

/*
 * The next entry that an index-only scan may return.  Not inlined, so that other scans
 * save no registers for it.
 */
static pg_noinline bool
next_checked_entry(WarmFetch *fetch, IndexScanDesc scan, ScanDirection direction,
				   amgettuple_function next_entry)
{
	while (next_entry(scan, direction))
	{
		if (!stamp_hides_tid(scan->heapRelation, scan->xs_snapshot,
							 &scan->xs_heaptid) &&
			(!fetch->on_standby || standby_can_trust_entry(fetch, scan)))
			return true;
		scan->kill_prior_tuple = false;
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

/* next_entry finds the entries, and this passes over those that the executor must not see. */
static inline bool
next_wanted_entry(WarmFetch *fetch, IndexScanDesc scan, ScanDirection direction,
				  amgettuple_function next_entry)
{
	if (any_table_is_held())
		held_flush_for_scan(scan);
	withhold_ambiguous_hint(fetch, scan);
	if (fetch == NULL || !fetch->checks_index_only || !scan->xs_want_itup ||
		!IsMVCCSnapshot(scan->xs_snapshot))
		return next_entry(scan, direction);
	return next_checked_entry(fetch, scan, direction, next_entry);
}

static bool
btree_next_entry(IndexScanDesc scan, ScanDirection direction)
{
	return next_wanted_entry(fetch_of(scan), scan, direction, btgettuple);
}

/* The amgettuple of the index's access method, as its handler returns it. */
static amgettuple_function
own_next_entry(Relation index)
{
	Original *original = originals;

	while (original != NULL && original->handler != index->rd_amhandler)
		original = original->next;
	if (original == NULL)
	{
		amgettuple_function own = GetIndexAmRoutine(index->rd_amhandler)->amgettuple;

		original = MemoryContextAlloc(TopMemoryContext, sizeof(Original));
		*original = (Original){originals, index->rd_amhandler, own};
		originals = original;
	}
	return original->next_entry;
}

static inline bool
is_btree(Relation index)
{
	return index->rd_rel->relam == BTREE_AM_OID;
}

static pg_noinline bool
first_other_entry(WarmFetch *fetch, IndexScanDesc scan, ScanDirection direction)
{
	amgettuple_function own = own_next_entry(scan->indexRelation);

	if (fetch != NULL)
	{
		attach_scan(fetch, scan);
		fetch->own_next_entry = own;
	}
	return next_wanted_entry(fetch, scan, direction, own);
}

static bool
other_next_entry(IndexScanDesc scan, ScanDirection direction)
{
	WarmFetch *fetch = fetch_of(scan);

	if (fetch == NULL || fetch->own_next_entry == NULL)
		return first_other_entry(fetch, scan, direction);
	return next_wanted_entry(fetch, scan, direction, fetch->own_next_entry);
}

static void
rescan_through_foreign(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey orders,
					   int order_count)
{
	foreign_rescan(scan, keys, key_count, orders, order_count);
	after_btree_rescan(scan);
}

/*
 * Get the next entry from another extension's callback.  We read the entry from
 * nbtree's position, so if the TID came from elsewhere, the scan counts as unwrapped
 * for this entry.
 */
static bool
foreign_next_btree_entry(IndexScanDesc scan, ScanDirection direction)
{
	WarmFetch *fetch = fetch_of(scan);
	bool is_known;

	if (!foreign_next_entry(scan, direction))
		return false;
	is_known = BTScanPosIsValid(((BTScanOpaque) scan->opaque)->currPos) &&
			   ItemPointerEquals(btree_scan_root(scan), &scan->xs_heaptid);
	if (!is_known && fetch->on_standby && scan->xs_want_itup)
		warm_refuse_unwrapped_scan(scan->heapRelation);
	fetch->scan = is_known ? scan : NULL;
	if (!is_known)
		fetch->read_after = InvalidXLogRecPtr;
	return true;
}

static bool
next_entry_through_foreign(IndexScanDesc scan, ScanDirection direction)
{
	WarmFetch *fetch = fetch_of(scan);

	if (fetch != NULL && fetch->scan == NULL && !is_btree(scan->indexRelation))
		attach_scan(fetch, scan);
	return next_wanted_entry(fetch, scan, direction,
							 fetch != NULL && fetch->allows_stale ?
								 foreign_next_btree_entry :
								 foreign_next_entry);
}

/* Put our amrescan in the btree's routine, unless it is there. */
static void
wrap_rescan(Relation index)
{
	amrescan_function *callback = &index->rd_indam->amrescan;

	if (*callback == btrescan)
	{
		foreign_callbacks_forget(index, CALLBACK_RESCAN);
		*callback = btree_rescan;
	}
	else if (*callback != btree_rescan && *callback != rescan_through_foreign)
	{
		foreign_callbacks_note(index, CALLBACK_RESCAN);
		has_met_foreign_callback = true;
		*callback = rescan_through_foreign;
	}
}

/* The same for amgettuple: wrapper replaces the access method's own. */
static void
wrap_next_entry(Relation index, amgettuple_function own, amgettuple_function wrapper)
{
	amgettuple_function *callback = &index->rd_indam->amgettuple;

	if (*callback == own)
	{
		foreign_callbacks_forget(index, CALLBACK_NEXT_ENTRY);
		*callback = wrapper;
	}
	else if (*callback != wrapper && *callback != next_entry_through_foreign)
	{
		foreign_callbacks_note(index, CALLBACK_NEXT_ENTRY);
		has_met_foreign_callback = true;
		*callback = next_entry_through_foreign;
	}
}

/* Does nothing to an index that is wrapped already. */
void
warm_wrap_index(Relation index)
{
	if (is_btree(index))
	{
		wrap_rescan(index);
		wrap_next_entry(index, btgettuple, btree_next_entry);
	}
	else if (index->rd_indam->amgettuple != NULL)
		wrap_next_entry(index, own_next_entry(index), other_next_entry);
}

/*
 * The primary retires an index without waiting for a standby's queries, and the
 * table's list then omits it.  Adds those that this process has locked: the others
 * may be dropped at any time.  Returns false if there are others.
 */
static bool
add_retired_indexes(Relation table, List **oids)
{
	Relation catalog = table_open(IndexRelationId, AccessShareLock);
	bool complete = true;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_index_indrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(table)));
	scan = systable_beginscan(catalog, IndexIndrelidIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_index index = (Form_pg_index) GETSTRUCT(row);

		if (index->indislive)
			continue;
		if (CheckRelationOidLockedByMe(index->indexrelid, AccessShareLock, true))
			*oids = lappend_oid(*oids, index->indexrelid);
		else
			complete = false;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return complete;
}

/*
 * Wrap all the table's indexes as a scan begins, since we are not told which it uses.
 *
 * The scan's own index is open, and so keeps its routine through any invalidation.  We
 * do not lock the others, since a scan of a heap table would not wait for them.  The
 * table's lock keeps them from being dropped.
 */
static void
wrap_indexes(Relation table)
{
	WrappedTable *memo = &wrapped[RelationGetRelid(table) % REMEMBERED_TABLES];
	uint64 epoch = event_counts.invalidations + event_counts.aborts;
	bool complete = true;
	ListCell *cell;
	List *oids;

	Assert(no_buffer_is_locked());

	if (!has_met_foreign_callback && memo->relid == RelationGetRelid(table) &&
		memo->epoch == epoch)
		return;

	oids = RelationGetIndexList(table);
	/* A cursor outlives a promotion. */
	if (TransactionStartedDuringRecovery())
		complete = add_retired_indexes(table, &oids);
	foreach(cell, oids)
	{
		Relation index;

		/* A worker has planned nothing, and would build relcache entries only for this. */
		if (IsParallelWorker() &&
			!CheckRelationOidLockedByMe(lfirst_oid(cell), AccessShareLock, true))
		{
			complete = false;
			continue;
		}
		index = RelationIdGetRelation(lfirst_oid(cell));
		if (index == NULL)
			continue;
		warm_wrap_index(index);
		RelationClose(index);
	}
	list_free(oids);
	if (complete)
		*memo = (WrappedTable){RelationGetRelid(table), epoch};
}

IndexFetchTableData *
warm_index_fetch_begin(Relation table)
{
	/*
	 * Interrupts are held off under any buffer lock, and the unique check calls under
	 * one.  It must not wait for a catalog there, as no deadlock would be detected.
	 */
	if (InterruptHoldoffCount == 0)
		wrap_indexes(table);
	return &warm_fetch_create(table)->heap.xs_base;
}
