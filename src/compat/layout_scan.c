/*
 * Probes that run the executor's scans on a stand-in table; see layout_probe.h.
 */
#include "postgres.h"

#include "access/skey.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type_d.h"
#include "executor/executor.h"
#include "executor/nodeBitmapHeapscan.h"
#include "executor/nodeSamplescan.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"

#include "compat/layout_probe.h"

static bool
other_callback(void)
{
	return false;
}

static const TupleTableSlotOps *
virtual_slots(Relation table)
{
	return &TTSOpsVirtual;
}

static TableScanDesc
begin_empty_scan(Relation table, Snapshot snapshot, int key_count, ScanKey keys,
				 ParallelTableScanDesc shared, uint32 flags)
{
	TableScanDesc scan = STAND_IN(TableScanDescData);

	scan->rs_rd = table;
	return scan;
}

/* These two keep count in rs_nkeys. */
static bool
sample_one_block(TableScanDesc scan, SampleScanState *node)
{
	return scan->rs_nkeys++ == 0;
}

static bool
sample_no_row(TableScanDesc scan, SampleScanState *node, TupleTableSlot *slot)
{
	scan->rs_nkeys++;
	return false;
}

static Relation
empty_table(void)
{
	Relation table = layout_stand_in_relation();
	TableAmRoutine *routine = STAND_IN(TableAmRoutine);

	layout_point_all_at(routine, STAND_IN_SIZE(TableAmRoutine), other_callback);
	routine->slot_callbacks = virtual_slots;
	routine->scan_begin = begin_empty_scan;
	routine->scan_sample_next_block = sample_one_block;
	routine->scan_sample_next_tuple = sample_no_row;
	table->rd_tableam = routine;
	table->rd_rel->relispopulated = true;
	return table;
}

static ScanState *
sample_scan_of(Relation *table)
{
	EState *estate = CreateExecutorState();
	SampleScan *plan = makeNode(SampleScan);

	estate->es_range_table_size = plan->scan.scanrelid = 1;
	estate->es_relations = table;
#if PG_VERSION_NUM >= 180000
	estate->es_unpruned_relids = bms_make_singleton(1);
#endif
	plan->tablesample = STAND_IN(TableSampleClause);
	plan->tablesample->tsmhandler = F_BERNOULLI;
	plan->tablesample->args = list_make1(makeConst(
		FLOAT4OID, -1, InvalidOid, sizeof(float4), Float4GetDatum(100), false, true));
	return &ExecInitSampleScan(plan, estate, 0)->ss;
}

/* A sample's callbacks come last.  It asks for a block, a row, and another block. */
static bool
last_callbacks_agree(void)
{
	Relation table = empty_table();
	ScanState *node = sample_scan_of(&table);
	bool in_catalog_scan = bsysscan;

	/* Logical decoding can load the library, and may allow no other kind of scan. */
	bsysscan = true;
	(void) ExecProcNode(&node->ps);
	bsysscan = in_catalog_scan;
	return node->ss_currentScanDesc->rs_nkeys == 3;
}

static bool
rescan_forgets_bitmap_at(Size offset)
{
	BitmapHeapScanState *node = STAND_IN(BitmapHeapScanState);
	TIDBitmap **bitmap = (TIDBitmap **) ((char *) node + offset);
	Relation table = empty_table();

	node->ss = *sample_scan_of(&table);
	node->ss.ss_currentScanDesc = table_beginscan(table, NULL, 0, NULL);
	/* An input whose parameters have changed is left for later. */
	outerPlanState(node) = STAND_IN(PlanState);
	outerPlanState(node)->chgParam = bms_make_singleton(0);
	*bitmap = tbm_create(BLCKSZ, NULL);
	ExecReScanBitmapHeapScan(node);
	return *bitmap == NULL;
}

/* A rescan forgets tbm and some fields after it, but not the one before. */
static bool
bitmap_heap_scan_agrees(void)
{
	const Size offset = offsetof(BitmapHeapScanState, tbm);

	return rescan_forgets_bitmap_at(offset) &&
		   !rescan_forgets_bitmap_at(offset - sizeof(void *));
}

const LayoutProbe layout_scan_probes[] = {
	{"TableAmRoutine", last_callbacks_agree},
	{"BitmapHeapScanState", bitmap_heap_scan_agrees},
	{NULL, NULL},
};
