/*
 * Probes of the executor's state, and of the commands that run it; see layout_probe.h.
 */
#include "postgres.h"

#include "commands/copyfrom_internal.h"
#include "executor/executor.h"
#include "executor/nodeBitmapAnd.h"
#include "executor/nodeBitmapIndexscan.h"
#include "executor/nodeBitmapOr.h"
#include "funcapi.h"
#include "tcop/pquery.h"
#include "utils/portal.h"

#include "compat/layout_probe.h"

/* Each kind of slot begins with a TupleTableSlot, and these embed a HeapTupleData. */
static bool
slots_agree(void)
{
	return TTSOpsHeapTuple.base_slot_size == sizeof(HeapTupleTableSlot) &&
		   TTSOpsBufferHeapTuple.base_slot_size == sizeof(BufferHeapTupleTableSlot) &&
		   TTSOpsMinimalTuple.base_slot_size == sizeof(MinimalTupleTableSlot);
}

static HeapTuple
no_tuple(TupleTableSlot *slot)
{
	return NULL;
}

static HeapTuple
some_tuple(TupleTableSlot *slot)
{
	return STAND_IN(HeapTupleData);
}

/* get_heap_tuple follows the callbacks that thermos calls. */
static bool
slot_callbacks_agree(void)
{
	TupleTableSlotOps *callbacks = STAND_IN(TupleTableSlotOps);
	TupleTableSlot slot = {.tts_ops = callbacks};

	layout_point_all_at(callbacks, STAND_IN_SIZE(TupleTableSlotOps), no_tuple);
	callbacks->get_heap_tuple = some_tuple;
	return ExecFetchSlotHeapTuple(&slot, false, NULL) != NULL;
}

static bool
executor_state_agrees(void)
{
	EState *estate = CreateExecutorState();
	ExprContext *context = MakePerTupleExprContext(estate);

	return estate->es_query_cxt == GetMemoryChunkContext(estate) &&
		   estate->es_per_tuple_exprcontext == context;
}

static bool
expression_context_agrees(void)
{
	EState *estate = CreateExecutorState();

	return CreateExprContext(estate)->ecxt_estate == estate;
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

static bool
bitmap_and_agrees(void)
{
	BitmapAnd *plan = makeNode(BitmapAnd);

	plan->bitmapplans = list_make3(NULL, NULL, NULL);
	return ExecInitBitmapAnd(plan, CreateExecutorState(), 0)->nplans == 3;
}

static bool
bitmap_or_agrees(void)
{
	BitmapOr *plan = makeNode(BitmapOr);

	plan->bitmapplans = list_make3(NULL, NULL, NULL);
	return ExecInitBitmapOr(plan, CreateExecutorState(), 0)->nplans == 3;
}

/* For EXPLAIN the server stops short of opening the index. */
static bool
bitmap_index_scan_agrees(void)
{
	return layout_has_size(ExecInitBitmapIndexScan(makeNode(BitmapIndexScan),
												   CreateExecutorState(),
												   EXEC_FLAG_EXPLAIN_ONLY),
						   sizeof(BitmapIndexScanState));
}

static bool
result_relation_agrees(void)
{
	Relation table = layout_stand_in_relation();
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

	target->ri_RelationDesc = layout_stand_in_relation();
	node->mt_nrels = 1;
	node->resultRelInfo = node->rootResultRelInfo = target;
	layout_point_all_at(&node->mt_epqstate, sizeof(EPQState), target);
	return ExecLookupResultRelByOid(node, TELLTALE, true, true) == target &&
		   node->mt_lastResultOid == TELLTALE;
}

static bool
receiver_agrees(void)
{
	return CreateDestReceiver(DestTuplestore)->mydest == DestTuplestore;
}

/* planstate is near the end, and stays empty until the query starts. */
static bool
query_description_agrees(void)
{
	PlannedStmt *plan = makeNode(PlannedStmt);
	QueryDesc *query = CreateQueryDesc(plan, "", InvalidSnapshot, InvalidSnapshot,
									   None_Receiver, NULL, NULL, 0);

	return layout_has_size(query, sizeof(QueryDesc)) && query->plannedstmt == plan &&
		   query->dest == None_Receiver;
}

/* Starting a portal for RETURNING runs nothing.  atStart follows holdSnapshot. */
static bool
portal_agrees(void)
{
	Portal portal = STAND_IN(PortalData);
	PlannedStmt *insert = makeNode(PlannedStmt);
	List *statements = list_make1(insert);

	insert->commandType = CMD_INSERT;
	insert->canSetTag = insert->hasReturning = true;
	insert->planTree = &makeNode(BitmapOr)->plan;
	PortalDefineQuery(portal, NULL, "", CMDTAG_INSERT, statements, NULL);
	if (portal->stmts != statements)
		return false;
	portal->portalContext = CurrentMemoryContext;
	PortalStart(portal, NULL, 0, InvalidSnapshot);
	return portal->strategy == PORTAL_ONE_RETURNING && portal->holdSnapshot == NULL &&
		   portal->atStart;
}

static bool
result_set_agrees(void)
{
	FunctionCallInfo call = STAND_IN(FunctionCallInfoBaseData);
	ReturnSetInfo *result = STAND_IN(ReturnSetInfo);

	NodeSetTag(result, T_ReturnSetInfo);
	result->econtext = CreateStandaloneExprContext();
	result->expectedDesc = CreateTemplateTupleDesc(0);
	result->allowedModes = SFRM_Materialize;
	call->resultinfo = (Node *) result;
	InitMaterializedSRF(call, MAT_SRF_USE_EXPECTED_DESC);
	return result->setResult != NULL && result->setDesc != NULL;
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

const LayoutProbe layout_executor_probes[] = {
	{"TupleTableSlot", slots_agree},
	{"TupleTableSlotOps", slot_callbacks_agree},
	{"EState", executor_state_agrees},
	{"ExprContext", expression_context_agrees},
	{"PlanState", plan_state_agrees},
	{"ScanState", scan_state_agrees},
	{"BitmapAndState", bitmap_and_agrees},
	{"BitmapOrState", bitmap_or_agrees},
	{"BitmapIndexScanState", bitmap_index_scan_agrees},
	{"ResultRelInfo", result_relation_agrees},
	{"ModifyTableState", modify_table_agrees},
	{"DestReceiver", receiver_agrees},
	{"QueryDesc", query_description_agrees},
	{"PortalData", portal_agrees},
	{"ReturnSetInfo", result_set_agrees},
	{"CopyFromStateData", copy_state_agrees},
	{NULL, NULL},
};
