/*
 * Finding the expressions of a plan, to look for functions in them; see observers.h.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "load/observers.h"

#define OBSERVES(type, field)                                                          \
	observer_in_expression((Node *) ((const type *) plan)->field)

/* In what a node computes besides its output and its filter. */
static bool
own_work_observes(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Result:
			return OBSERVES(Result, resconstantqual);
		case T_SampleScan:
			return OBSERVES(SampleScan, tablesample);
		case T_IndexScan:
			return OBSERVES(IndexScan, indexqual) || OBSERVES(IndexScan, indexorderby);
		case T_IndexOnlyScan:
			return OBSERVES(IndexOnlyScan, indexqual) ||
				   OBSERVES(IndexOnlyScan, indexorderby);
		case T_BitmapHeapScan:
			return OBSERVES(BitmapHeapScan, bitmapqualorig);
		case T_TidScan:
			return OBSERVES(TidScan, tidquals);
		case T_TidRangeScan:
			return OBSERVES(TidRangeScan, tidrangequals);
		case T_FunctionScan:
			return OBSERVES(FunctionScan, functions);
		case T_TableFuncScan:
			return OBSERVES(TableFuncScan, tablefunc);
		case T_ValuesScan:
			return OBSERVES(ValuesScan, values_lists);
		case T_ForeignScan:
			return OBSERVES(ForeignScan, fdw_exprs);
		case T_NestLoop:
			return OBSERVES(Join, joinqual);
		case T_MergeJoin:
			return OBSERVES(Join, joinqual) || OBSERVES(MergeJoin, mergeclauses);
		case T_HashJoin:
			return OBSERVES(Join, joinqual) || OBSERVES(HashJoin, hashclauses);
		case T_Memoize:
			return OBSERVES(Memoize, param_exprs);
		case T_Limit:
			return OBSERVES(Limit, limitOffset) || OBSERVES(Limit, limitCount);
		case T_WindowAgg:
			return OBSERVES(WindowAgg, startOffset) || OBSERVES(WindowAgg, endOffset);

		/* Nothing, or a copy of what a node nearby has. */
		case T_Agg:
		case T_Append:
		case T_BitmapAnd:
		case T_BitmapIndexScan:
		case T_BitmapOr:
		case T_CteScan:
		case T_Gather:
		case T_GatherMerge:
		case T_Group:
		case T_Hash:
		case T_IncrementalSort:
		case T_LockRows:
		case T_Material:
		case T_MergeAppend:
		case T_NamedTuplestoreScan:
		case T_ProjectSet:
		case T_RecursiveUnion:
		case T_SeqScan:
		case T_SetOp:
		case T_Sort:
		case T_SubqueryScan:
		case T_Unique:
		case T_WorkTableScan:
			return false;

		/* A custom scan may run anything. */
		default:
			return true;
	}
}

static bool
node_observes(PlanState *node, void *unused)
{
	const Plan *plan = node->plan;

	return OBSERVES(Plan, targetlist) || OBSERVES(Plan, qual) ||
		   own_work_observes(plan) || planstate_tree_walker(node, node_observes, NULL);
}

/* In this node and all that it runs, subqueries included. */
bool
observer_in_plan(PlanState *node)
{
	return node_observes(node, NULL);
}
