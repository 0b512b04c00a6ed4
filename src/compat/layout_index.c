/*
 * Probes of what index scans, builds and vacuum work with; see layout_probe.h.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/relscan.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"

#include "compat/layout_probe.h"

static bool
index_routine_agrees(void)
{
	IndexAmRoutine *btree =
		(IndexAmRoutine *) DatumGetPointer(DirectFunctionCall1(bthandler, (Datum) 0));

	return btree->amrescan == btrescan && btree->amgettuple == btgettuple;
}

/* ii_Am follows the flags that thermos uses. */
static bool
index_info_agrees(void)
{
	List *predicate = list_make1(NULL);
#if PG_VERSION_NUM >= 180000
	IndexInfo *info = makeIndexInfo(1, 1, TELLTALE, NIL, predicate, true, false, false,
									true, true, false);
#elif PG_VERSION_NUM >= 160000
	IndexInfo *info =
		makeIndexInfo(1, 1, TELLTALE, NIL, predicate, true, false, false, true, true);
#else
	IndexInfo *info =
		makeIndexInfo(1, 1, TELLTALE, NIL, predicate, true, false, false, true);
#endif

	return info->ii_Predicate == predicate && info->ii_Unique && info->ii_Concurrent &&
		   !info->ii_BrokenHotChain && info->ii_Am == TELLTALE;
}

/* Thermos allocates this, and sk_argument ends it. */
static bool
scan_key_agrees(void)
{
	ScanKey key = BLANK_STAND_IN(ScanKeyData);

	ScanKeyEntryInitialize(key, SK_SEARCHNULL, 1, InvalidStrategy, InvalidOid,
						   InvalidOid, InvalidOid, TELLTALE);
	return key->sk_argument == TELLTALE && IS_BLANK_AFTER(key);
}

static void
note_fetch_reset(IndexFetchTableData *fetch)
{
	fetch->rel = NULL;
}

static void
no_rescan(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey orders,
		  int order_count)
{
}

/* A rescan resets the fetch that it finds in xs_heapfetch, the last field that we use. */
static bool
rescan_finds_fetch(void)
{
	TableAmRoutine *table_routine = STAND_IN(TableAmRoutine);
	IndexFetchTableData *fetch = STAND_IN(IndexFetchTableData);
	IndexScanDesc scan = STAND_IN(IndexScanDescData);

	table_routine->index_fetch_reset = note_fetch_reset;
	fetch->rel = layout_stand_in_relation();
	fetch->rel->rd_tableam = table_routine;
	scan->xs_heapfetch = fetch;
	scan->indexRelation = layout_stand_in_relation();
	scan->indexRelation->rd_indam = STAND_IN(IndexAmRoutine);
	scan->indexRelation->rd_indam->amrescan = no_rescan;
	scan->kill_prior_tuple = true;
	index_rescan(scan, NULL, 0, NULL, 0);
	return fetch->rel == NULL && !scan->kill_prior_tuple;
}

static bool
index_scan_agrees(void)
{
	Relation index = layout_stand_in_relation();
	IndexScanDesc scan = btbeginscan(index, 0, 0);

	return scan->indexRelation == index && scan->xs_itupdesc == index->rd_att &&
		   rescan_finds_fetch();
}

/* A recheck reads the scan's entry from here, and supplies the space for it. */
static bool
btree_scan_agrees(void)
{
	IndexScanDesc scan = btbeginscan(layout_stand_in_relation(), 0, 0);
	BTScanOpaque state = scan->opaque;

	if (!layout_has_size(state, sizeof(BTScanOpaqueData)))
		return false;
	scan->xs_want_itup = true;
	btrescan(scan, NULL, 0, NULL, 0);
	if (state->currTuples == NULL || state->markTuples != state->currTuples + BLCKSZ ||
		state->currPos.currPage != InvalidBlockNumber ||
		!layout_has_size(state->currTuples, (Size) 2 * BLCKSZ))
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
	BTVacState *state = BLANK_STAND_IN(BTVacState);

	_bt_pendingfsm_init(layout_stand_in_relation(), state, false);
	return !IS_BLANK(state->bufsize) && state->npendingpages == 0 &&
		   IS_BLANK_AFTER(state);
}

/*
 * Deletes the first of three TIDs.  A server that looks for the count or the list at
 * another offset finds a one there, which is harmless.
 */
static bool
posting_deletion_agrees(void)
{
	BTVacuumPosting deletion = STAND_IN(BTVacuumPostingData);
	uint16 *words = (uint16 *) deletion;
	IndexTupleData key = {.t_info = sizeof(IndexTupleData)};
	ItemPointerData tids[3];
	IndexTuple posting;

	for (Size i = 0; i < lengthof(tids); i++)
		ItemPointerSet(&tids[i], i, FirstOffsetNumber);
	for (Size i = 0; i < STAND_IN_SIZE(BTVacuumPostingData) / sizeof(uint16); i++)
		words[i] = 1;
	deletion->itup = posting = _bt_form_posting(&key, tids, lengthof(tids));
	deletion->deletetids[0] = 0;
	_bt_update_posting(deletion);
	return deletion->itup != posting &&
		   ItemPointerEquals(BTreeTupleGetHeapTID(deletion->itup), &tids[1]);
}

const LayoutProbe layout_index_probes[] = {
	{"IndexAmRoutine", index_routine_agrees},
	{"IndexInfo", index_info_agrees},
	{"ScanKeyData", scan_key_agrees},
	{"IndexScanDescData", index_scan_agrees},
	{"BTScanOpaqueData", btree_scan_agrees},
	{"BTVacState", btree_vacuum_agrees},
	{"BTVacuumPostingData", posting_deletion_agrees},
	{NULL, NULL},
};
