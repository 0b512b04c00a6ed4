/*
 * Rechecking marked versions in a bitmap scan (W9).
 *
 * A bitmap holds roots and no keys, and a stale entry may have put a root there.  So a
 * marked version is tested against the conditions of the indexes that fed the bitmap.
 * The plan says which those are, in every process of a parallel scan.
 *
 * We use the executor's own recheck only where the plan is not known.  It also repeats
 * costly conditions of indexes that have no stale entries, and it runs a partial
 * index's expression before its predicate, where the expression may fail.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/parallel.h"
#include "access/xlog.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_type_d.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "pgtime.h"

#include "common/asserts.h"
#include "scan/bitmap.h"
#include "scan/bitmap_keys.h"
#include "scan/bitmap_predicate.h"
#include "scan/certified.h"
#include "scan/serializable.h"
#include "stats/counters.h"
#include "warm/columns.h"
#include "warm/direct_updates.h"
#include "warm/entry.h"
#include "warm/rights.h"
#include "warm/vetting.h"

typedef struct BitmapRecheck
{
	dlist_node link;
	MemoryContextCallback unlink;
	BitmapHeapScanState *node;
	PlanState *top; /* of its query */
	XLogRecPtr read_after;
	Oid user; /* who started the query */

	/* If a test could follow TimeZone: the zone in which the indexes were searched. */
	pg_tz *zone;
	ExecProcNodeMtd next_row; /* the executor's own */

	/* Worked out when the first version must be tested, or sooner. */
	bool prepared;
	BitmapKeys *keys;
	ExprState *conditions; /* NULL if no index of the bitmap allows stale entries */
	bool costly;		   /* more than a btree's operators on columns */
	List *indexes;		   /* whose conditions they are */
	Bitmapset *columns;	   /* that those read, once SERIALIZABLE has asked */
} BitmapRecheck;

/* The bitmap scans of all running queries, most recently used first. */
static dlist_head rechecks = DLIST_STATIC_INIT(rechecks);

static void
unlink_recheck(void *recheck)
{
	dlist_delete(&((BitmapRecheck *) recheck)->link);
}

/* The children of a BitmapAnd or BitmapOr node. */
static PlanState **
inputs_of(PlanState *source, int *count)
{
	if (IsA(source, BitmapAndState))
	{
		*count = ((BitmapAndState *) source)->nplans;
		return ((BitmapAndState *) source)->bitmapplans;
	}
	*count = castNode(BitmapOrState, source)->nplans;
	return ((BitmapOrState *) source)->bitmapplans;
}

/* Does any index under this node of the bitmap's plan have the property? */
static bool
any_index(PlanState *source, bool (*has_property)(Relation index))
{
	PlanState **inputs;
	int count;

	if (IsA(source, BitmapIndexScanState))
		return has_property(((BitmapIndexScanState *) source)->biss_RelationDesc);
	inputs = inputs_of(source, &count);
	for (int i = 0; i < count; i++)
		if (any_index(inputs[i], has_property))
			return true;
	return false;
}

static bool
can_be_stale(PlanState *source)
{
	return any_index(source, warm_index_allows_stale);
}

static bool
is_unvetted(Relation index)
{
	return !warm_index_is_vetted(index);
}

/*
 * Is it plain, without a catalog lookup, that the scan's operators are immutable?  Those of
 * built-in btree families are, unless they compare timestamptz with another type.
 */
static bool
has_only_immutable_keys(BitmapIndexScanState *source)
{
	Relation index = source->biss_RelationDesc;

	if (index->rd_rel->relam != BTREE_AM_OID)
		return false;
	for (int i = 0; i < source->biss_NumScanKeys; i++)
	{
		ScanKey key = &source->biss_ScanKeys[i];
		int column = key->sk_attno - 1;

		if ((key->sk_flags & SK_ROW_HEADER) != 0 ||
			index->rd_opfamily[column] >= FirstGenbkiObjectId ||
			key->sk_func.fn_oid >= FirstGenbkiObjectId ||
			(key->sk_subtype == TIMESTAMPTZOID) !=
				(index->rd_opcintype[column] == TIMESTAMPTZOID))
			return false;
	}
	return true;
}

/*
 * Could TimeZone change the result of a test of these indexes?  It does for a
 * comparison of timestamptz with timestamp, and may for a function that is wrongly
 * declared immutable.
 */
static bool
may_follow_time_zone(PlanState *source)
{
	PlanState **inputs;
	int count;

	if (IsA(source, BitmapIndexScanState))
	{
		Relation index = ((BitmapIndexScanState *) source)->biss_RelationDesc;

		if (warm_index_computes(index) &&
			(is_unvetted(index) || warm_index_follows_settings(index)))
			return true;
		return !has_only_immutable_keys((BitmapIndexScanState *) source) &&
			   contain_mutable_functions(
				   (Node *) ((BitmapIndexScan *) source->plan)->indexqualorig);
	}
	inputs = inputs_of(source, &count);
	for (int i = 0; i < count; i++)
		if (may_follow_time_zone(inputs[i]))
			return true;
	return false;
}

/* Has the row had but one entry in each unvetted index, ever since the query started? */
static bool
has_sole_unvetted_entries(void *state, TupleTableSlot *row)
{
	BitmapRecheck *recheck = state;
	BufferHeapTupleTableSlot *stored = (BufferHeapTupleTableSlot *) row;

	return warm_certified_before(stored->buffer, stored->base.tuple->t_data, false,
								 recheck->read_after);
}

/*
 * What a version must satisfy to be found by the index scan at the end of path.
 * root_is_in_it says that this scan is known to have found the version's root.
 */
static Expr *
index_condition(BitmapRecheck *recheck, List *path, bool root_is_in_it)
{
	BitmapIndexScanState *source = llast(path);
	Relation index = source->biss_RelationDesc;
	List *tests = NIL;
	Expr *condition;

	recheck->costly |=
		index->rd_rel->relam != BTREE_AM_OID || warm_index_computes(index);
	recheck->indexes = lappend(recheck->indexes, index);
	for (int i = 0; i < source->biss_NumScanKeys; i++)
		tests = lappend(tests, bitmap_keys_bind(recheck->keys, path, i));
	tests = bitmap_add_predicate(recheck->node, source, recheck->keys, tests);
	condition = make_ands_explicit(tests);

	/*
	 * If the chain has only one entry, that entry matched.  Believe it, whatever the
	 * index's functions would return in this session.
	 */
	if (root_is_in_it && is_unvetted(index))
		condition = make_orclause(list_make2(
			bitmap_keys_callback(recheck->keys, has_sole_unvetted_entries, recheck),
			condition));
	return condition;
}

/*
 * What a version must satisfy to be in this source's bitmap.  If its root is known
 * to be in it, inputs with no stale entries have nothing to add.
 */
static Expr *
source_condition(BitmapRecheck *recheck, List *ancestors, PlanState *source,
				 bool root_is_in_it)
{
	List *path = lappend(list_copy(ancestors), source);
	List *conditions = NIL;
	PlanState **inputs;
	bool all;
	int count;

	if (IsA(source, BitmapIndexScanState))
		return index_condition(recheck, path, root_is_in_it);

	all = IsA(source, BitmapAndState);
	root_is_in_it &= all;
	inputs = inputs_of(source, &count);
	for (int i = 0; i < count; i++)
		if (!root_is_in_it || can_be_stale(inputs[i]))
		{
			Expr *condition = source_condition(recheck, path, inputs[i], root_is_in_it);

			conditions = lappend(conditions, all ? bitmap_guard(condition) : condition);
		}
	if (list_length(conditions) == 1)
		return linitial(conditions);
	return all ? make_andclause(conditions) : make_orclause(conditions);
}

/*
 * Compile the conditions.  That checks the EXECUTE privilege, so do it as the user who
 * started the query: another may be fetching from its cursor.
 */
static void
prepare(BitmapRecheck *recheck)
{
	PlanState *node = &recheck->node->ss.ps;
	MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	SavedRights saved;

	Assert(!recheck->prepared);

	warm_become_owner(recheck->user, false, &saved);
	if (can_be_stale(outerPlanState(node)))
	{
		recheck->keys = bitmap_keys_create(recheck->node);
		recheck->conditions = bitmap_keys_compile(
			recheck->keys, source_condition(recheck, NIL, outerPlanState(node), true));
	}
	warm_restore_rights(&saved);
	recheck->prepared = true;
	MemoryContextSwitchTo(caller);
}

/*
 * Replaces the scan node's ExecProcNode, to note the time zone in which the bitmap is
 * built.  The node does that in its first call.
 */
static TupleTableSlot *
note_zone_and_scan(PlanState *node)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &rechecks)
	{
		BitmapRecheck *recheck = dlist_container(BitmapRecheck, link, iterator.cur);

		if (&recheck->node->ss.ps != node)
			continue;
		dlist_move_head(&rechecks, &recheck->link);
		if (!recheck->node->initialized)
			recheck->zone = session_timezone;
		return recheck->next_row(node);
	}
	elog(ERROR, "bitmap scan of a thermos table is not registered");
}

/* The recheck lasts as long as the node. */
static BitmapRecheck *
add_recheck(BitmapHeapScanState *node, PlanState *top, Oid user)
{
	MemoryContext memory = node->ss.ps.state->es_query_cxt;
	BitmapRecheck *recheck = MemoryContextAllocZero(memory, sizeof(BitmapRecheck));

	recheck->node = node;
	recheck->top = top;
	recheck->user = user;
	recheck->unlink = (MemoryContextCallback){.func = unlink_recheck, .arg = recheck};
	MemoryContextRegisterResetCallback(memory, &recheck->unlink);
	dlist_push_head(&rechecks, &recheck->link);
	return recheck;
}

/*
 * Note a bitmap scan of a thermos table.  Called as the query starts, before this
 * process reads any index.
 */
void
warm_bitmap_register(BitmapHeapScanState *node, PlanState *top)
{
	BitmapRecheck *recheck;

	/* A subplan is visited once for each expression that uses it. */
	if (node->ss.ps.ExecProcNodeReal == note_zone_and_scan)
		return;

	direct_updates_mark_all(node->ss.ss_currentRelation);
	recheck = add_recheck(node, top, GetUserId());
	/* Another process may have built the bitmap before this worker started. */
	if (!IsParallelWorker() || !node->ss.ps.plan->parallel_aware)
		recheck->read_after = certified_position_now(node->ss.ss_currentRelation);

	if (may_follow_time_zone(outerPlanState(node)))
	{
		recheck->next_row = node->ss.ps.ExecProcNodeReal;
		ExecSetExecProcNode(&node->ss.ps, note_zone_and_scan);
	}

	/* The executor has just checked EXECUTE, which may be revoked before a mark is met. */
	if (any_index(outerPlanState(node), is_unvetted))
	{
		prepare(recheck);

		/* The flushed position would leave out pages that have only just changed. */
		if (recheck->read_after != InvalidXLogRecPtr && !RecoveryInProgress() &&
			RelationIsPermanent(node->ss.ss_currentRelation))
			recheck->read_after = GetXLogInsertRecPtr();
	}
}

typedef struct NodeSearch
{
	TableScanDesc scan;
	BitmapHeapScanState *found;
} NodeSearch;

/* A walker that also visits the copies of a plan that EvalPlanQual has started. */
static bool
find_scan_node(PlanState *node, void *state)
{
	NodeSearch *search = state;
	const EPQState *copy = NULL;

	if (IsA(node, BitmapHeapScanState) &&
		((ScanState *) node)->ss_currentScanDesc == search->scan)
	{
		search->found = (BitmapHeapScanState *) node;
		return true;
	}
	if (IsA(node, ModifyTableState))
		copy = &((ModifyTableState *) node)->mt_epqstate;
	else if (IsA(node, LockRowsState))
		copy = &((LockRowsState *) node)->lr_epqstate;

	if (copy != NULL && copy->recheckplanstate != NULL)
	{
		ListCell *cell;

		if (find_scan_node(copy->recheckplanstate, search))
			return true;
		foreach(cell, copy->recheckestate->es_subplanstates)
			if (lfirst(cell) != NULL && find_scan_node(lfirst(cell), search))
				return true;
	}
	return planstate_tree_walker(node, find_scan_node, search);
}

/*
 * EvalPlanQual starts a query's subplans again, where no hook sees it.  Their originals
 * are registered, which leads to the query.
 */
static BitmapRecheck *
register_copied_scan(TableScanDesc scan)
{
	NodeSearch search = {.scan = scan};
	dlist_iter iterator;

	dlist_foreach(iterator, &rechecks)
	{
		BitmapRecheck *original = dlist_container(BitmapRecheck, link, iterator.cur);

		if (original->node->ss.ss_currentRelation == scan->rs_rd &&
			find_scan_node(original->top, &search))
			return add_recheck(search.found, original->top, original->user);
	}
	return NULL;
}

/* The scan's recheck, prepared or not.  NULL if no query that we saw start has the scan. */
static BitmapRecheck *
recheck_of(TableScanDesc scan)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &rechecks)
	{
		BitmapRecheck *recheck = dlist_container(BitmapRecheck, link, iterator.cur);

		if (recheck->node->ss.ss_currentScanDesc != scan)
			continue;
		dlist_move_head(&rechecks, &recheck->link);
		return recheck;
	}
	return register_copied_scan(scan);
}

static BitmapRecheck *
prepared_recheck_of(TableScanDesc scan)
{
	BitmapRecheck *recheck = recheck_of(scan);

	if (recheck != NULL && !recheck->prepared)
		prepare(recheck);
	return recheck;
}

static inline bool
holds(ExprState *condition, ExprContext *context)
{
	bool isnull;
	Datum result = ExecEvalExprSwitchContext(condition, context, &isnull);

	ResetExprContext(context);
	return !isnull && DatumGetBool(result);
}

/*
 * Test in the bitmap's time zone.  The session's can change between a cursor's fetches.
 */
static pg_noinline bool
holds_in_zone(ExprState *condition, ExprContext *context, pg_tz *zone)
{
	pg_tz *current = session_timezone;
	volatile bool result = false;

	session_timezone = zone;
	PG_TRY();
	{
		result = holds(condition, context);
	}
	PG_CATCH();
	{
		session_timezone = current;
		PG_RE_THROW();
	}
	PG_END_TRY();
	session_timezone = current;
	return result;
}

/*
 * Does the version in the slot satisfy the conditions?  Its buffer is pinned and not
 * locked.
 */
static bool
satisfies(BitmapRecheck *recheck, TupleTableSlot *slot)
{
	BufferHeapTupleTableSlot *stored = (BufferHeapTupleTableSlot *) slot;
	ExprContext *context = recheck->node->ss.ps.ps_ExprContext;
	Relation table = recheck->node->ss.ss_currentRelation;

	Assert(recheck->conditions != NULL);
	Assert(buffer_is_pinned_but_not_locked(stored->buffer));

	if (recheck->costly &&
		warm_certified_before(stored->buffer, stored->base.tuple->t_data, true,
							  recheck->read_after))
		return true;
	context->ecxt_scantuple = slot;
	if (unlikely(recheck->zone != NULL && recheck->zone != session_timezone))
	{
		if (holds_in_zone(recheck->conditions, context, recheck->zone))
			return true;
	}
	else if (holds(recheck->conditions, context))
		return true;
	counters_add(table, COUNT_STALE_ENTRIES_MET, 1);
	return false;
}

/*
 * BitmapFilter's spares_page: are the page's marked versions all certified, and were they
 * before the scan began?  A scan that meets no others never compiles its conditions.
 */
static bool
spares_certified_page(TableScanDesc scan, Buffer buffer, uint16 marks)
{
	BitmapRecheck *recheck = marks == WARM_CERTIFIED ? recheck_of(scan) : NULL;
	bool is_spared;

	Assert(buffer_is_pinned_but_not_locked(buffer));

	if (recheck == NULL)
		return false;
	/* Whoever set those marks moved the LSN before giving up the lock. */
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	is_spared = certified_nothing_since(buffer, recheck->read_after);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return is_spared;
}

/* BitmapFilter's keep: should the scan return this marked version? */
static bool
keep_marked_version(TableScanDesc scan, TupleTableSlot *slot, bool *executor_rechecks)
{
	BitmapRecheck *recheck = prepared_recheck_of(scan);

	if (recheck == NULL)
		*executor_rechecks = true;
	return recheck == NULL || recheck->conditions == NULL || satisfies(recheck, slot);
}

/* This, bitmap_can_test and bitmap_alike make the WarmReach of a bitmap scan. */
static bool
bitmap_reaches(void *state, Buffer buffer, HeapTuple version)
{
	BitmapRecheck *recheck = state;
	TupleTableSlot *slot = recheck->node->ss.ss_ScanTupleSlot;
	bool reaches;

	ExecStoreBufferHeapTuple(version, slot, buffer);
	reaches = satisfies(recheck, slot);
	ExecClearTuple(slot);
	return reaches;
}

static TupleDesc
descriptor_of(BitmapRecheck *recheck)
{
	return RelationGetDescr(recheck->node->ss.ss_currentRelation);
}

static const Bitmapset *
columns_of(BitmapRecheck *recheck)
{
	if (recheck->columns == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(recheck->node->ss.ps.state->es_query_cxt);
		ListCell *cell;

		foreach(cell, recheck->indexes)
			recheck->columns =
				bms_join(recheck->columns, warm_index_inputs(lfirst(cell)));
		MemoryContextSwitchTo(caller);
	}
	return recheck->columns;
}

static bool
bitmap_can_test(void *state, HeapTuple version)
{
	BitmapRecheck *recheck = state;

	return !recheck->costly && !warm_any_column_toasted(descriptor_of(recheck), version,
														columns_of(recheck));
}

static bool
bitmap_alike(void *state, HeapTuple a, HeapTuple b)
{
	BitmapRecheck *recheck = state;

	return warm_same_columns(descriptor_of(recheck), a, b, columns_of(recheck));
}

/* BitmapFilter's search_serializable: fill found, and return its length. */
static int
search_serializable(TableScanDesc scan, Buffer buffer, const OffsetNumber *roots,
					int root_count, OffsetNumber *found, bool *executor_rechecks)
{
	BitmapRecheck *recheck = prepared_recheck_of(scan);
	WarmReach reach = {bitmap_reaches, bitmap_can_test, bitmap_alike, recheck};
	bool filters = recheck != NULL && recheck->conditions != NULL;
	int count = 0;

	if (recheck == NULL)
		*executor_rechecks = true;
	for (int i = 0; i < root_count; i++)
	{
		bool all_dead;
		OffsetNumber offset =
			warm_search_serializable(scan->rs_rd, buffer, roots[i], scan->rs_snapshot,
									 filters ? &reach : NULL, &all_dead);

		if (offset != InvalidOffsetNumber)
			found[count++] = offset;
	}
	return count;
}

const BitmapFilter warm_bitmap_filter = {
	.marks = WARM_MARKS,
	.spares_page = spares_certified_page,
	.keep = keep_marked_version,
	.search_serializable = search_serializable,
};
