/*
 * Probes of the server's structures; see layout.h.
 *
 * Thermos reaches into structures that a minor release is free to change.  Each
 * probe has one of the server's own routines work on a stand-in, and looks for the
 * result where the headers say it is.  The postmaster runs this, so there is no
 * catalog, no transaction and no shared memory.
 *
 * Fields added at a structure's end are refused only if thermos allocates it.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/nbtree.h"
#include "access/nbtxlog.h"
#include "access/xlog_internal.h"
#include "commands/copyfrom_internal.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "compat/heap.h"
#include "compat/layout.h"

/* Zeroed, and with room for a server that takes it to be larger. */
#define STAND_IN(type) ((type *) palloc0(2 * sizeof(type)))

/* A value that no field has by chance. */
#define TELLTALE 123

/* The probes run in a context that does not round sizes up. */
static bool
has_size(void *allocated, Size size)
{
	return GetMemoryChunkSpace(allocated) == GetMemoryChunkSpace(palloc(size));
}

static Relation
stand_in_relation(void)
{
	Relation relation = STAND_IN(RelationData);

	relation->rd_rel = STAND_IN(FormData_pg_class);
	relation->rd_att = CreateTemplateTupleDesc(0);
	return relation;
}

static bool
block_size_agrees(void)
{
	return pg_strtoint32(GetConfigOption("block_size", false, false)) == BLCKSZ;
}

/* WARM narrows this set, and heap_update() must read that very one. */
static bool
relation_agrees(void)
{
	Relation table = stand_in_relation();

	compat_hot_blocking(table) = bms_make_singleton(TELLTALE);
#if PG_VERSION_NUM >= 160000
	table->rd_attrsvalid = true;
#endif
	return bms_equal(RelationGetIndexAttrBitmap(table, COMPAT_HOT_BLOCKING),
					 bms_make_singleton(TELLTALE));
}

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

static bool
index_routine_agrees(void)
{
	IndexAmRoutine *btree =
		(IndexAmRoutine *) DatumGetPointer(DirectFunctionCall1(bthandler, (Datum) 0));

	return btree->amrescan == btrescan && btree->amgettuple == btgettuple;
}

/* Thermos allocates this, with its own fields after it. */
static bool
heap_fetch_agrees(void)
{
	Relation table = stand_in_relation();
	IndexFetchTableData *fetch = GetHeapamTableAmRoutine()->index_fetch_begin(table);

	return has_size(fetch, sizeof(IndexFetchHeapData)) && fetch->rel == table;
}

static bool
heap_scan_agrees(void)
{
	HeapScanDesc scan = STAND_IN(HeapScanDescData);

	heap_setscanlimits(&scan->rs_base, 0, TELLTALE);
	return scan->rs_numblocks == TELLTALE;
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

/* Thermos allocates this, and npendingpages ends it. */
static bool
btree_vacuum_agrees(void)
{
	BTVacState *state = STAND_IN(BTVacState);

	state->npendingpages = TELLTALE;
	_bt_pendingfsm_init(stand_in_relation(), state, false);
	return state->bufsize > 0 && state->npendingpages == 0;
}

static TupleTableSlot *
no_row(PlanState *node)
{
	return NULL;
}

static bool
plan_state_agrees(void)
{
	PlanState *node = STAND_IN(PlanState);

	ExecSetExecProcNode(node, no_row);
	return node->ExecProcNodeReal == no_row;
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

static bool
record_is_called(RmgrId manager, uint8 info, const char *name)
{
	const char *theirs = RmgrTable[manager].rm_identify(info);

	return theirs != NULL && strcmp(theirs, name) == 0;
}

/* The records that thermos assembles by itself. */
static bool
wal_records_agree(void)
{
	return record_is_called(RM_HEAP2_ID, XLOG_HEAP2_MULTI_INSERT | XLOG_HEAP_INIT_PAGE,
							"MULTI_INSERT+INIT") &&
		   record_is_called(RM_BTREE_ID, XLOG_BTREE_INSERT_LEAF, "INSERT_LEAF") &&
		   record_is_called(RM_BTREE_ID, XLOG_BTREE_INSERT_POST, "INSERT_POST");
}

/* A probe may rely on those above it. */
static const struct
{
	const char *subject;
	bool (*agrees)(void);
} probes[] = {
	{"block size", block_size_agrees},		   {"RelationData", relation_agrees},
	{"TableAmRoutine", table_routine_agrees},  {"IndexAmRoutine", index_routine_agrees},
	{"IndexFetchHeapData", heap_fetch_agrees}, {"HeapScanDescData", heap_scan_agrees},
	{"IndexScanDescData", index_scan_agrees},  {"BTScanOpaqueData", btree_scan_agrees},
	{"BTVacState", btree_vacuum_agrees},	   {"PlanState", plan_state_agrees},
	{"ResultRelInfo", result_relation_agrees}, {"CopyFromStateData", copy_state_agrees},
	{"WAL format", wal_records_agree},
};

const char *
compat_layout_mismatch(void)
{
	MemoryContext memory = GenerationContextCreate(
		CurrentMemoryContext, "thermos probes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	const char *mismatch = NULL;

	for (Size i = 0; i < lengthof(probes) && mismatch == NULL; i++)
		if (!probes[i].agrees())
			mismatch = probes[i].subject;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return mismatch;
}
