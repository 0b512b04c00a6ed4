/*
 * Probes of what heap's scans, loads and vacuum work with; see layout_probe.h.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/hio.h"
#include "commands/vacuum.h"
#include "nodes/tidbitmap.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "compat/layout_probe.h"

/* Thermos replaces finish_bulk_insert, and does not call heap's. */
static bool
table_routine_agrees(void)
{
	const TableAmRoutine *heap = GetHeapamTableAmRoutine();

	return heap->scan_begin == heap_beginscan &&
		   heap->index_delete_tuples == heap_index_delete_tuples &&
		   heap->multi_insert == heap_multi_insert &&
		   heap->finish_bulk_insert == NULL &&
		   heap->relation_vacuum == heap_vacuum_rel &&
		   heap->relation_fetch_toast_slice == heap_fetch_toast_slice;
}

/* The server restores a snapshot into the transaction's memory, which may not exist. */
static Snapshot
copy_of_snapshot(Snapshot snapshot)
{
	char *serialized = palloc0(EstimateSnapshotSpace(snapshot));
	MemoryContext transaction = TopTransactionContext;
	Snapshot copy;

	SerializeSnapshot(snapshot, serialized);
	TopTransactionContext = CurrentMemoryContext;
	copy = RestoreSnapshot(serialized);
	TopTransactionContext = transaction;
	return copy;
}

/* Thermos allocates this, and finds registered snapshots from the link near its end. */
static bool
snapshot_agrees(void)
{
	Snapshot snapshot = STAND_IN(SnapshotData);
	Snapshot copy = copy_of_snapshot(snapshot);

	if (!layout_has_size(copy, sizeof(SnapshotData)) || !copy->copied)
		return false;
	snapshot->xmin = snapshot->xmax = TELLTALE;
	return !XidInMVCCSnapshot(TELLTALE - 1, snapshot) &&
		   XidInMVCCSnapshot(TELLTALE, snapshot);
}

/* Thermos allocates this, with its own fields after it. */
static bool
heap_fetch_agrees(void)
{
	Relation table = layout_stand_in_relation();
	IndexFetchTableData *fetch = GetHeapamTableAmRoutine()->index_fetch_begin(table);

	return layout_has_size(fetch, sizeof(IndexFetchHeapData)) && fetch->rel == table;
}

static bool
parallel_scan_agrees(void)
{
	return table_block_parallelscan_estimate(layout_stand_in_relation()) ==
		   sizeof(ParallelBlockTableScanDescData);
}

/* A bitmap scan fills rs_vistuples, which ends the structure. */
static bool
is_new_scan(HeapScanDesc scan, Relation table, ParallelTableScanDesc shared)
{
	return layout_has_size(scan, sizeof(HeapScanDescData)) &&
		   scan->rs_base.rs_rd == table && scan->rs_base.rs_parallel == shared &&
		   scan->rs_nblocks == TELLTALE && scan->rs_cblock == InvalidBlockNumber &&
		   scan->rs_ctup.t_tableOid == RelationGetRelid(table);
}

/* A parallel scan is told the table's size, and with no flags it prepares no reading. */
static bool
heap_scan_agrees(void)
{
	Relation table = layout_stand_in_relation();
	ParallelBlockTableScanDesc shared = STAND_IN(ParallelBlockTableScanDescData);
	ResourceOwner caller = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(NULL, "thermos probe");
	TableScanDesc scan;
	bool agrees;

	shared->phs_nblocks = TELLTALE;
	CurrentResourceOwner = owner;
	scan = heap_beginscan(table, SnapshotAny, 0, NULL, &shared->base, 0);
	agrees = is_new_scan((HeapScanDesc) scan, table, &shared->base);
	heap_endscan(scan);
	CurrentResourceOwner = caller;
	ResourceOwnerDelete(owner);
	return agrees;
}

static bool
bitmap_page_agrees(void)
{
	TIDBitmap *bitmap = tbm_create(BLCKSZ, NULL);
	TBMIterateResult *page;
	ItemPointerData tid;

	ItemPointerSet(&tid, TELLTALE, FirstOffsetNumber);
	tbm_add_tuples(bitmap, &tid, 1, true);
#if PG_VERSION_NUM >= 180000
	page = STAND_IN(TBMIterateResult);
	return tbm_private_iterate(tbm_begin_private_iterate(bitmap), page) &&
		   page->blockno == TELLTALE && !page->lossy && page->recheck;
#else
	page = tbm_iterate(tbm_begin_iterate(bitmap));
	return page->blockno == TELLTALE && page->ntuples == 1 && page->recheck &&
		   page->offsets[0] == FirstOffsetNumber;
#endif
}

static bool
bulk_insert_agrees(void)
{
	return layout_has_size(GetBulkInsertState(), sizeof(BulkInsertStateData));
}

#if PG_VERSION_NUM < 170000
static bool
dead_items_agree(void)
{
	return vac_max_items_to_alloc_size(1) ==
		   offsetof(VacDeadItems, items) + sizeof(ItemPointerData);
}
#endif

#if PG_VERSION_NUM >= 160000
/* The server judges this without asking about its transaction. */
static HeapTupleHeader
undeleted_version(void)
{
	HeapTupleHeader version = STAND_IN(HeapTupleHeaderData);

	HeapTupleHeaderSetXmin(version, FirstNormalTransactionId);
	version->t_infomask = HEAP_XMAX_INVALID;
	version->t_infomask2 = TELLTALE;
	return version;
}

static bool
cutoffs_agree(void)
{
	struct VacuumCutoffs *cutoffs = STAND_IN(struct VacuumCutoffs);
	TransactionId xid = TELLTALE;
	MultiXactId multi = TELLTALE;

	cutoffs->FreezeLimit = TELLTALE;
	return heap_tuple_should_freeze(undeleted_version(), cutoffs, &xid, &multi);
}

static void
prepare_freeze(HeapPageFreeze *page, HeapTupleFreeze *plan)
{
	bool complete;

	(void) heap_prepare_freeze_tuple(
		undeleted_version(), STAND_IN(struct VacuumCutoffs), page, plan, &complete);
}

/* The server fills every field but the last, which is left to its caller. */
static bool
freeze_plan_agrees(void)
{
	HeapTupleFreeze *plan = BLANK_STAND_IN(HeapTupleFreeze);

	prepare_freeze(STAND_IN(HeapPageFreeze), plan);
	return plan->t_infomask2 == TELLTALE && plan->t_infomask == HEAP_XMAX_INVALID &&
		   plan->checkflags == 0 && IS_BLANK(plan->offset) && IS_BLANK_AFTER(plan);
}

static bool
page_freeze_agrees(void)
{
	HeapPageFreeze *page = STAND_IN(HeapPageFreeze);

	page->NoFreezePageRelfrozenXid = TELLTALE;
	prepare_freeze(page, STAND_IN(HeapTupleFreeze));
	return page->NoFreezePageRelfrozenXid == FirstNormalTransactionId;
}
#endif

const LayoutProbe layout_heap_probes[] = {
	{"TableAmRoutine", table_routine_agrees},
	{"SnapshotData", snapshot_agrees},
	{"IndexFetchHeapData", heap_fetch_agrees},
	{"ParallelBlockTableScanDescData", parallel_scan_agrees},
	{"HeapScanDescData", heap_scan_agrees},
	{"TBMIterateResult", bitmap_page_agrees},
	{"BulkInsertStateData", bulk_insert_agrees},
#if PG_VERSION_NUM < 170000
	{"VacDeadItems", dead_items_agree},
#endif
#if PG_VERSION_NUM >= 160000
	{"VacuumCutoffs", cutoffs_agree},
	{"HeapTupleFreeze", freeze_plan_agrees},
	{"HeapPageFreeze", page_freeze_agrees},
#endif
	{NULL, NULL},
};
