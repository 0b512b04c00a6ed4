/*
 * Checks that the server's private structures are laid out as our headers say.
 *
 * A minor release may change a structure that extensions are not meant to use.  If
 * thermos was built before that release, it would read or write the wrong field.
 *
 * Each probe has one of the server's routines work on a stand-in, and looks for the
 * result where the headers say it is.  If one field is in place, so are those before it.
 * A probe can run in the middle of any statement, so it uses no catalog and leaves
 * nothing behind.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/nbtree.h"
#include "access/relscan.h"
#include "commands/copyfrom_internal.h"
#include "executor/executor.h"
#include "executor/nodeBitmapIndexscan.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/resowner.h"

#include "compat/heap.h"
#include "compat/layout.h"

/* A value that no field has by chance. */
#define TELLTALE 123

/* Zeroed, with room for a server whose structure is larger. */
#define STAND_IN(type) ((type *) palloc0(sizeof(type) + 1024))

/* The probes run in a context that rounds sizes up no further than to MAXALIGN. */
static bool
has_size(void *allocated, Size size)
{
	return allocated != NULL &&
		   GetMemoryChunkSpace(allocated) == GetMemoryChunkSpace(palloc(size));
}

static Relation
stand_in_relation(void)
{
	Relation relation = STAND_IN(RelationData);

	relation->rd_id = TELLTALE;
	relation->rd_rel = STAND_IN(FormData_pg_class);
	relation->rd_att = CreateTemplateTupleDesc(0);
	return relation;
}

/* WARM narrows this set, and heap_update() must read that very one. */
static bool
hot_blocking_set_agrees(void)
{
	Relation table = stand_in_relation();

	compat_hot_blocking(table) = bms_make_singleton(TELLTALE);
#if PG_VERSION_NUM >= 160000
	table->rd_attrsvalid = true;
#endif
	return bms_equal(RelationGetIndexAttrBitmap(table, COMPAT_HOT_BLOCKING),
					 bms_make_singleton(TELLTALE));
}

/* Thermos allocates this, with its own fields after it. */
static bool
heap_fetch_agrees(void)
{
	Relation table = stand_in_relation();
	IndexFetchTableData *fetch = GetHeapamTableAmRoutine()->index_fetch_begin(table);

	return has_size(fetch, sizeof(IndexFetchHeapData)) && fetch->rel == table;
}

/* A bitmap scan fills rs_vistuples, which ends the structure. */
static bool
is_new_scan(HeapScanDesc scan, Relation table, ParallelTableScanDesc shared)
{
	return has_size(scan, sizeof(HeapScanDescData)) && scan->rs_base.rs_rd == table &&
		   scan->rs_base.rs_parallel == shared && scan->rs_nblocks == TELLTALE &&
		   scan->rs_cblock == InvalidBlockNumber &&
		   scan->rs_ctup.t_tableOid == RelationGetRelid(table);
}

/* A parallel scan is told the table's size, and with no flags it prepares no reading. */
static bool
heap_scan_agrees(void)
{
	Relation table = stand_in_relation();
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
index_scan_agrees(void)
{
	Relation index = stand_in_relation();
	IndexScanDesc scan = btbeginscan(index, 0, 0);

	return scan->indexRelation == index && scan->xs_itupdesc == index->rd_att;
}

/* A recheck reads the scan's entry from here, and supplies the space for it. */
static bool
btree_scan_agrees(void)
{
	IndexScanDesc scan = btbeginscan(stand_in_relation(), 0, 0);
	BTScanOpaque state = scan->opaque;

	if (!has_size(state, sizeof(BTScanOpaqueData)))
		return false;
	scan->xs_want_itup = true;
	btrescan(scan, NULL, 0, NULL, 0);
	if (state->currTuples == NULL || state->markTuples != state->currTuples + BLCKSZ ||
		state->currPos.currPage != InvalidBlockNumber ||
		!has_size(state->currTuples, (Size) 2 * BLCKSZ))
		return false;

	state->currPos.currPage = 1;
	state->currPos.itemIndex = TELLTALE;
	btmarkpos(scan);
	return state->markItemIndex == TELLTALE;
}

static bool
executor_state_agrees(void)
{
	EState *estate = CreateExecutorState();
	ExprContext *context = MakePerTupleExprContext(estate);

	return estate->es_query_cxt == GetMemoryChunkContext(estate) &&
		   estate->es_per_tuple_exprcontext == context;
}

static TupleTableSlot *
no_row(PlanState *node)
{
	return NULL;
}

static ScanState *
scan_with_slot(EState *estate, TupleDesc descriptor)
{
	ScanState *scan = STAND_IN(ScanState);

	ExecInitScanTupleSlot(estate, scan, descriptor, &TTSOpsVirtual);
	return scan;
}

/* scandesc follows the fields that thermos uses. */
static bool
plan_state_agrees(void)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(0);
	PlanState *node = &scan_with_slot(CreateExecutorState(), descriptor)->ps;

	ExecSetExecProcNode(node, no_row);
	return node->ExecProcNodeReal == no_row && node->scandesc == descriptor;
}

/* This also shows the size of PlanState, which thermos allocates. */
static bool
scan_state_agrees(void)
{
	EState *estate = CreateExecutorState();
	ScanState *scan = scan_with_slot(estate, CreateTemplateTupleDesc(0));

	return scan->ss_ScanTupleSlot == linitial(estate->es_tupleTable);
}

/* For EXPLAIN the server stops short of opening the index. */
static bool
bitmap_index_scan_agrees(void)
{
	return has_size(ExecInitBitmapIndexScan(makeNode(BitmapIndexScan),
											CreateExecutorState(),
											EXEC_FLAG_EXPLAIN_ONLY),
					sizeof(BitmapIndexScanState));
}

static bool
result_relation_agrees(void)
{
	Relation table = stand_in_relation();
	ResultRelInfo *root = STAND_IN(ResultRelInfo);
	ResultRelInfo *target = STAND_IN(ResultRelInfo);

	InitResultRelInfo(target, table, 0, root, 0);
	return target->ri_RelationDesc == table && target->ri_RootResultRelInfo == root;
}

/* A lookup notes its table's OID, after every field that we use. */
static bool
modify_table_agrees(void)
{
	ModifyTableState *node = STAND_IN(ModifyTableState);
	ResultRelInfo *target = STAND_IN(ResultRelInfo);
	void **words = (void **) &node->mt_epqstate;

	target->ri_RelationDesc = stand_in_relation();
	node->mt_nrels = 1;
	node->resultRelInfo = node->rootResultRelInfo = target;
	/* A server that looks for the target a little later must not follow a NULL. */
	for (Size i = 0; i < sizeof(EPQState) / sizeof(void *); i++)
		words[i] = target;
	return ExecLookupResultRelByOid(node, TELLTALE, true, true) == target &&
		   node->mt_lastResultOid == TELLTALE;
}

/* A load looks at the COPY's table and WHERE clause, which come before this name. */
static bool
copy_state_agrees(void)
{
	CopyFromState copy = STAND_IN(CopyFromStateData);
	ErrorContextCallback *outer = error_context_stack;
	ErrorContextCallback only = {.callback = CopyFromErrorCallback, .arg = copy};
	const char *context;

	copy->cur_relname = "telltale";
	error_context_stack = &only;
	context = GetErrorContextStack();
	error_context_stack = outer;
	return context != NULL && strstr(context, copy->cur_relname) != NULL &&
		   strstr(context, "(null)") == NULL;
}

/* A probe may rely on those before it. */
static const struct
{
	const char *structure;
	bool (*agrees)(void);
} probes[] = {
	{"RelationData", hot_blocking_set_agrees},
	{"IndexFetchHeapData", heap_fetch_agrees},
	{"HeapScanDescData", heap_scan_agrees},
	{"IndexScanDescData", index_scan_agrees},
	{"BTScanOpaqueData", btree_scan_agrees},
	{"EState", executor_state_agrees},
	{"PlanState", plan_state_agrees},
	{"ScanState", scan_state_agrees},
	{"BitmapIndexScanState", bitmap_index_scan_agrees},
	{"ResultRelInfo", result_relation_agrees},
	{"ModifyTableState", modify_table_agrees},
	{"CopyFromStateData", copy_state_agrees},
};

const char *
compat_layout_mismatch(void)
{
	MemoryContext memory = GenerationContextCreate(
		CurrentMemoryContext, "thermos probes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	const char *mismatch = NULL;

	/* A cancel must not come while a probe has borrowed one of the server's variables. */
	HOLD_INTERRUPTS();
	for (Size i = 0; i < lengthof(probes) && mismatch == NULL; i++)
		if (!probes[i].agrees())
			mismatch = probes[i].structure;
	RESUME_INTERRUPTS();

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return mismatch;
}
