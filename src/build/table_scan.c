/*
 * What the two table scans of an index build have in common.
 *
 * We cannot use heap's own scans: they call heap_getnext, which refuses a table of
 * another access method.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "commands/progress.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"

#include "build/table_scan.h"
#include "common/asserts.h"

#define NO_CHAIN MaxOffsetNumber

static BlockNumber
blocks_in_all(HeapScanDesc scan)
{
	ParallelBlockTableScanDesc shared =
		(ParallelBlockTableScanDesc) scan->rs_base.rs_parallel;

	return shared != NULL ? shared->phs_nblocks : scan->rs_nblocks;
}

/* A synchronized scan starts anywhere, and wraps round. */
static BlockNumber
blocks_done(HeapScanDesc scan)
{
	ParallelBlockTableScanDesc shared =
		(ParallelBlockTableScanDesc) scan->rs_base.rs_parallel;
	BlockNumber start = shared != NULL ? shared->phs_startblock : scan->rs_startblock;

	return scan->rs_cblock - start +
		   (scan->rs_cblock < start ? blocks_in_all(scan) : 0);
}

void
build_scan_begin(BuildScan *build, TableScanDesc scan, IndexInfo *info,
				 bool reports_progress)
{
	build->table = scan->rs_rd;
	build->info = info;
	build->scan = (HeapScanDesc) scan;
	build->executor = CreateExecutorState();
	build->predicate = ExecPrepareQual(info->ii_Predicate, build->executor);
	build->slot = table_slot_create(build->table, NULL);
	build->reports_progress = reports_progress;
	build->block = InvalidBlockNumber;
	GetPerTupleExprContext(build->executor)->ecxt_scantuple = build->slot;

	if (reports_progress)
		pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_TOTAL,
									 blocks_in_all(build->scan));
}

/*
 * Map each version on the current page to its root.
 *
 * The scan's pin keeps the page from being pruned, so a root stays a root.  A version
 * with no chain never gains one, and gets NO_CHAIN so that we do not look again.
 */
static void
find_roots(BuildScan *build)
{
	Page page = BufferGetPage(build->scan->rs_cbuf);
	OffsetNumber last;

	Assert(buffer_is_pinned_but_not_locked(build->scan->rs_cbuf));

	LockBuffer(build->scan->rs_cbuf, BUFFER_LOCK_SHARE);
	heap_get_root_tuples(page, build->roots);
	last = PageGetMaxOffsetNumber(page);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
		if (build->roots[offset - 1] == InvalidOffsetNumber &&
			ItemIdIsNormal(PageGetItemId(page, offset)))
			build->roots[offset - 1] = NO_CHAIN;
	LockBuffer(build->scan->rs_cbuf, BUFFER_LOCK_UNLOCK);
}

static OffsetNumber
mapped_root(BuildScan *build)
{
	return build->roots[ItemPointerGetOffsetNumber(&build->version->t_self) - 1];
}

/*
 * Move to the next version, and leave its page pinned and not locked.  False at the
 * end.
 */
bool
build_scan_next(BuildScan *build)
{
	CHECK_FOR_INTERRUPTS();
	if (!heap_getnextslot(&build->scan->rs_base, ForwardScanDirection, build->slot))
		return false;

	build->version = &build->scan->rs_ctup;
	if (build->scan->rs_cblock != build->block)
	{
		build->block = build->scan->rs_cblock;
		memset(build->roots, InvalidOffsetNumber, sizeof(build->roots));
		if (build->reports_progress)
			pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE,
										 blocks_done(build->scan));
	}

	/*
	 * Find the root before the caller tests visibility.  In the other order, the
	 * version could be found alive, and then an abort could cut it off from its chain.
	 * A version that was added after we mapped the page makes us map it again.
	 */
	if (HeapTupleIsHeapOnly(build->version) &&
		mapped_root(build) == InvalidOffsetNumber)
		find_roots(build);
	return true;
}

/* The TID under which the current version is indexed. */
ItemPointerData
build_scan_root(BuildScan *build)
{
	ItemPointerData tid = build->version->t_self;
	OffsetNumber root = mapped_root(build);

	if (!HeapTupleIsHeapOnly(build->version))
		return tid;
	if (root == NO_CHAIN)
		ereport(
			ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("row version (%u,%u) of table \"%s\" belongs to no update chain",
					build->block, ItemPointerGetOffsetNumber(&tid),
					RelationGetRelationName(build->table)),
			 errhint("Run thermos_check on the table.")));
	Assert(OffsetNumberIsValid(root));
	ItemPointerSetOffsetNumber(&tid, root);
	return tid;
}

/*
 * Compute the current version's values and isnull.  False if the predicate leaves it
 * out.
 */
bool
build_scan_form_entry(BuildScan *build)
{
	ExprContext *context = GetPerTupleExprContext(build->executor);

	ResetExprContext(context);
	if (!ExecQual(build->predicate, context))
		return false;
	FormIndexDatum(build->info, build->slot, build->executor, build->values,
				   build->isnull);
	return true;
}

/* Ends the table scan too. */
void
build_scan_end(BuildScan *build)
{
	if (build->reports_progress)
		pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE,
									 blocks_in_all(build->scan));
	ExecDropSingleTupleTableSlot(build->slot);
	table_endscan(&build->scan->rs_base);

	/* FormIndexDatum left its state there, in the executor's memory. */
	build->info->ii_ExpressionsState = NIL;
	build->info->ii_PredicateState = NULL;
	FreeExecutorState(build->executor);
}
