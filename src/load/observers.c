/*
 * Looking for observers in expressions, types and plans; see observers.h.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "load/observers.h"

/* Built-in functions that are volatile, common in loads, and read no table. */
static const char *const blind_functions[] = {
	"clock_timestamp", "gen_random_uuid", "nextval", "random",
	"random_normal",   "uuidv4",		  "uuidv7",
};

/* Functions that the current search has found harmless.  Rows of VALUES repeat the same few. */
static Oid harmless_functions[32];

static bool type_observes(Oid type);

static bool
builtin_observes(const char *name)
{
	for (Size i = 0; i < lengthof(blind_functions); i++)
		if (strcmp(name, blind_functions[i]) == 0)
			return false;
	return true;
}

static bool
catalog_says_observes(Oid function)
{
	/* Every aggregate is called immutable, whatever it runs. */
	if (function >= FirstNormalObjectId &&
		get_func_prokind(function) == PROKIND_AGGREGATE)
		return true;
	if (func_volatile(function) != PROVOLATILE_VOLATILE)
		return false;
	return function >= FirstGenbkiObjectId || builtin_observes(get_func_name(function));
}

static bool
function_observes(Oid function, void *unused)
{
	Oid *known = &harmless_functions[function % lengthof(harmless_functions)];

	if (*known != function && catalog_says_observes(function))
		return true;
	*known = function;
	return false;
}

static bool
node_observes(Node *node, void *unused)
{
	if (node == NULL || IsA(node, Const) || IsA(node, Var))
		return false;
	if (check_functions_in_node(node, function_observes, NULL))
		return true;
	if (IsA(node, CoerceToDomain) && type_observes(exprType(node)))
		return true;
	return expression_tree_walker(node, node_observes, NULL);
}

static bool
observer_in_expression(Node *expression)
{
	return node_observes(expression, NULL);
}

static bool
domain_observes(Oid domain)
{
	/* The memory context keeps a pointer to this. */
	DomainConstraintRef *reference = palloc(sizeof(DomainConstraintRef));
	ListCell *cell;

	InitDomainConstraintRef(domain, reference, CurrentMemoryContext, false);
	foreach(cell, reference->constraints)
	{
		DomainConstraintState *constraint = lfirst(cell);

		if (observer_in_expression((Node *) constraint->check_expr))
			return true;
	}
	return type_observes(getBaseType(domain));
}

static bool
fields_observe(TupleDesc fields)
{
	for (int i = 0; i < fields->natts; i++)
		if (type_observes(TupleDescAttr(fields, i)->atttypid))
			return true;
	return false;
}

/* Making a value of a type checks each domain within it. */
static bool
type_observes(Oid type)
{
	check_stack_depth();
	if (type < FirstNormalObjectId)
		return false;

	switch (get_typtype(type))
	{
		case TYPTYPE_DOMAIN:
			return domain_observes(type);
		case TYPTYPE_COMPOSITE:
			return fields_observe(lookup_rowtype_tupdesc_copy(type, -1));
		case TYPTYPE_RANGE:
			return type_observes(get_range_subtype(type));
		case TYPTYPE_MULTIRANGE:
			return type_observes(get_multirange_range(type));
		default:
			return type_observes(get_element_type(type));
	}
}

/* In the table's CHECK constraints. */
static bool
checks_observe(Relation table)
{
	TupleConstr *constraints = RelationGetDescr(table)->constr;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		if (observer_in_expression(stringToNode(constraints->check[i].ccbin)))
			return true;
	return false;
}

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
plan_node_observes(PlanState *node, void *unused)
{
	const Plan *plan = node->plan;

	return OBSERVES(Plan, targetlist) || OBSERVES(Plan, qual) ||
		   own_work_observes(plan) ||
		   planstate_tree_walker(node, plan_node_observes, NULL);
}

/*
 * Searching a long list of VALUES at once would be wasted if batching then stopped early.
 * So each row is searched just before it is computed, unless a filter could skip to another.
 */
static bool
is_searched_row_by_row(const PlanState *source)
{
	return IsA(source, ValuesScanState) && source->plan->qual == NIL;
}

static bool
source_observes(PlanState *source)
{
	const Plan *plan = source->plan;

	if (!is_searched_row_by_row(source))
		return plan_node_observes(source, NULL);
	return OBSERVES(Plan, targetlist) ||
		   planstate_tree_walker(source, plan_node_observes, source);
}

/* Ask this before each row, once observer_in_insert() has found none. */
bool
observer_in_next_row(PlanState *source)
{
	const ValuesScanState *values = (ValuesScanState *) source;
	const List *rows;

	if (!is_searched_row_by_row(source))
		return false;
	rows = ((const ValuesScan *) source->plan)->values_lists;
	return values->curr_idx + 1 < list_length(rows) &&
		   observer_in_expression(list_nth(rows, values->curr_idx + 1));
}

/* In all that an INSERT runs, but its rows of VALUES.  Its rows come from source. */
bool
observer_in_insert(ModifyTableState *insert, PlanState *source)
{
	ListCell *cell;

	memset(harmless_functions, 0, sizeof(harmless_functions));

	/* The statement's CTEs, and its subqueries that run once, hang from the top node. */
	foreach(cell, insert->ps.initPlan)
		if (plan_node_observes(lfirst_node(SubPlanState, cell)->planstate, NULL))
			return true;
	return source_observes(source) ||
		   checks_observe(insert->resultRelInfo->ri_RelationDesc);
}
