/*
 * Deciding which INSERT statements are batched (L6).
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"

#include "compat/table.h"
#include "load/insert_select.h"
#include "load/observers.h"
#include "load/page_builder.h"

/*
 * Only the planner sees all of a statement's functions, and its verdict must
 * survive in a cached plan.  A plan has no field for that, so it gets a
 * dependency on a cache that does not exist, which is never invalidated.
 */
#define BATCHABLE_PLAN_CACHE_ID (-0x7468)

static planner_hook_type next_planner;
static ExecutorStart_hook_type next_executor_start;
static ExecProcNodeMtd stock_modify_table;

static bool
inserts_many_rows_into_thermos(const Query *query)
{
	Relation table;
	bool is_thermos;

	if (query->commandType != CMD_INSERT ||
		(query->jointree->fromlist == NIL && !query->hasTargetSRFs))
		return false;

	table = table_open(rt_fetch(query->resultRelation, query->rtable)->relid, NoLock);
	is_thermos = is_thermos_table(table);
	table_close(table, NoLock);
	return is_thermos;
}

static bool
query_allows_batching(Query *query)
{
	if (query->returningList != NIL || query->onConflict != NULL)
		return false;
	if (query->withCheckOptions != NIL || query->hasModifyingCTE)
		return false;
	return !observer_in_expression((Node *) query, OBSERVER_VOLATILE);
}

static PlannedStmt *
plan_statement(Query *query, const char *text, int cursor_options,
			   ParamListInfo parameters)
{
	/* Decided first, since planning takes the query apart. */
	bool batchable =
		inserts_many_rows_into_thermos(query) && query_allows_batching(query);
	PlannedStmt *plan = next_planner(query, text, cursor_options, parameters);

	if (batchable)
	{
		PlanInvalItem *verdict = makeNode(PlanInvalItem);

		verdict->cacheId = BATCHABLE_PLAN_CACHE_ID;
		plan->invalItems = lappend(plan->invalItems, verdict);
	}
	return plan;
}

static bool
plan_allows_batching(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->invalItems)
		if (lfirst_node(PlanInvalItem, cell)->cacheId == BATCHABLE_PLAN_CACHE_ID)
			return true;
	return false;
}

/* Foreign keys and deferrable constraints are row triggers too. */
static bool
has_row_trigger(const ResultRelInfo *target)
{
	const TriggerDesc *triggers = target->ri_TrigDesc;

	return triggers != NULL &&
		   (triggers->trig_insert_before_row || triggers->trig_insert_after_row);
}

static bool
target_allows_batching(const ModifyTableState *insert)
{
	Relation table = insert->resultRelInfo->ri_RelationDesc;

	return is_thermos_table(table) && page_builder_can_write(table, 0) &&
		   !has_row_trigger(insert->resultRelInfo) &&
		   insert->mt_transition_capture == NULL;
}

static TupleTableSlot *
run_batched(PlanState *node)
{
	return insert_batch_run(castNode(ModifyTableState, node), stock_modify_table);
}

static void
start_executor(QueryDesc *query, int flags)
{
	PlanState *top;

	next_executor_start(query, flags);

	top = query->planstate;
	if (query->operation != CMD_INSERT || !plan_allows_batching(query->plannedstmt) ||
		!IsA(top, ModifyTableState) ||
		!target_allows_batching((ModifyTableState *) top))
		return;

	/* If the loop is not always the same, another extension is at work here. */
	if (stock_modify_table == NULL)
		stock_modify_table = top->ExecProcNodeReal;
	if (stock_modify_table == top->ExecProcNodeReal)
		top->ExecProcNodeReal = run_batched;
}

void
insert_select_install_hooks(void)
{
	next_planner = planner_hook != NULL ? planner_hook : standard_planner;
	planner_hook = plan_statement;
	next_executor_start =
		ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}
