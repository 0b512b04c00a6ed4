/*
 * Binding a bitmap scan's conditions to the values that its indexes were searched for.
 *
 * An index scan computes those once, as it starts.  Computing them again for a row
 * would be slow, and could give other values in a later fetch from a cursor.  So
 * each is replaced by a parameter that reads the index scan's own key.
 */
#include "postgres.h"

#include "executor/execExpr.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "scan/bitmap_keys.h"
#include "scan/key_array.h"

struct BitmapKeys
{
	BitmapHeapScanState *node;
	List *bindings; /* parameter n is the nth, from 1 */
	bool awaits_rescan;
	MemoryContext arrays; /* made on first use, and emptied by a rescan */
};

typedef struct Binding
{
	BitmapKeys *keys;
	List *path;
	ScanKey key;

	/* For an array, the parameter stands for the whole clause. */
	ScalarArrayOpExpr *clause;
	ExprState *indexed;

	/* For a test in C, it stands for the result, and nothing else is set. */
	BitmapTest test;
	void *test_state;

	/* Read when a row first needs them, and again after each rescan. */
	bool current;
	Datum value;
	bool isnull;
	KeyArray *array;
} Binding;

BitmapKeys *
bitmap_keys_create(BitmapHeapScanState *node)
{
	BitmapKeys *keys = palloc0(sizeof(BitmapKeys));

	keys->node = node;
	return keys;
}

/* The scan is starting over, perhaps with other keys: forget the values read. */
static void
on_rescan(Datum argument)
{
	BitmapKeys *keys = (BitmapKeys *) DatumGetPointer(argument);
	ListCell *cell;

	foreach(cell, keys->bindings)
		((Binding *) lfirst(cell))->current = false;
	if (keys->arrays != NULL)
		MemoryContextReset(keys->arrays);
	keys->awaits_rescan = false;
}

static bool
has_its_keys(BitmapIndexScanState *source)
{
	return source->biss_RuntimeKeysReady ||
		   source->biss_NumRuntimeKeys + source->biss_NumArrayKeys == 0;
}

/*
 * Make sure that the index scan's keys have their values.  Where another process built
 * the bitmap, that means computing them here.
 *
 * Returns false if the index was not searched: its array was empty, or an earlier input
 * of an AND found nothing.
 */
static bool
obtain_keys(Binding *binding)
{
	bool built_here = binding->keys->node->tbm != NULL;
	BitmapIndexScanState *source = llast(binding->path);
	ListCell *cell;

	foreach(cell, binding->path)
	{
		PlanState *step = lfirst(cell);

		if (step->chgParam == NULL)
			continue;
		if (built_here)
			return false;
		ExecReScan(step);
	}
	if (!built_here && !has_its_keys(source))
		ExecReScan(&source->ss.ps);
	return has_its_keys(source);
}

/* Read the binding's value from its scan key.  It holds until the next rescan. */
static pg_noinline void
refresh(Binding *binding)
{
	BitmapKeys *keys = binding->keys;
	PlanState *node = &keys->node->ss.ps;
	MemoryContext caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	bool searched = obtain_keys(binding);

	if (!keys->awaits_rescan)
		RegisterExprContextCallback(node->ps_ExprContext, on_rescan,
									PointerGetDatum(keys));
	keys->awaits_rescan = true;

	binding->value = binding->key->sk_argument;
	binding->isnull = !searched || (binding->key->sk_flags & SK_ISNULL) != 0;
	binding->array = NULL;
	if (searched && binding->clause != NULL)
	{
		if (keys->arrays == NULL)
			keys->arrays = AllocSetContextCreate(
				CurrentMemoryContext, "thermos key arrays", ALLOCSET_SMALL_SIZES);
		MemoryContextSwitchTo(keys->arrays);
		binding->array =
			key_array_create(llast(binding->path), binding->key, binding->clause);
	}
	binding->current = true;
	MemoryContextSwitchTo(caller);
}

/* This and the next two are the expression steps for the three kinds of binding. */
static void
evaluate_value(ExprState *state, ExprEvalStep *step, ExprContext *context)
{
	Binding *binding = step->d.cparam.paramarg;

	if (unlikely(!binding->current))
		refresh(binding);
	*step->resvalue = binding->value;
	*step->resnull = binding->isnull;
}

static void
evaluate_array_clause(ExprState *state, ExprEvalStep *step, ExprContext *context)
{
	Binding *binding = step->d.cparam.paramarg;
	bool isnull;
	Datum indexed = ExecEvalExpr(binding->indexed, context, &isnull);

	if (unlikely(!binding->current))
		refresh(binding);
	*step->resvalue = BoolGetDatum(!isnull && binding->array != NULL &&
								   key_array_matches(binding->array, indexed));
	*step->resnull = false;
}

static void
evaluate_test(ExprState *state, ExprEvalStep *step, ExprContext *context)
{
	Binding *binding = step->d.cparam.paramarg;

	*step->resvalue =
		BoolGetDatum(binding->test(binding->test_state, context->ecxt_scantuple));
	*step->resnull = false;
}

/* Adds a copy of the binding, and returns a parameter with the replaced node's type. */
static Expr *
parameter_for(const Binding *model, Node *replaced)
{
	Binding *binding = palloc(sizeof(Binding));
	Param *parameter = makeNode(Param);

	*binding = *model;
	model->keys->bindings = lappend(model->keys->bindings, binding);
	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = list_length(model->keys->bindings);
	parameter->paramtype = exprType(replaced);
	parameter->paramtypmod = exprTypmod(replaced);
	parameter->paramcollid = exprCollation(replaced);
	parameter->location = -1;
	return (Expr *) parameter;
}

static Expr *
bind_operand(const Binding *model, Node *operand)
{
	return IsA(operand, Const) ? (Expr *) operand : parameter_for(model, operand);
}

static Expr *
bind_operator(const Binding *model, const OpExpr *clause)
{
	OpExpr *bound = makeNode(OpExpr);

	*bound = *clause;
	bound->args =
		list_make2(linitial(clause->args), bind_operand(model, lsecond(clause->args)));
	return (Expr *) bound;
}

/* Bind a row comparison, whose scan key points to an array of one for each member. */
static Expr *
bind_row(Binding *model, const RowCompareExpr *clause)
{
	RowCompareExpr *bound = makeNode(RowCompareExpr);
	ScanKey members = (ScanKey) DatumGetPointer(model->key->sk_argument);

	*bound = *clause;
	bound->rargs = NIL;
	for (int i = 0; i < list_length(clause->rargs); i++)
	{
		model->key = &members[i];
		bound->rargs =
			lappend(bound->rargs, bind_operand(model, list_nth(clause->rargs, i)));
	}
	return (Expr *) bound;
}

static Expr *
bind_array(Binding *model, ScalarArrayOpExpr *clause)
{
	/* A constant, which the executor will hash. */
	if (OidIsValid(clause->hashfuncid))
		return (Expr *) clause;
	model->clause = clause;
	model->indexed = ExecInitExpr(linitial(clause->args), NULL);
	return parameter_for(model, (Node *) clause);
}

/*
 * Return one of an index scan's clauses, with a parameter in place of the value
 * searched for.  path lists the nodes from the top of the bitmap's plan down to that
 * scan.
 *
 * The planner has put the indexed side on the left, and the executor has made one scan
 * key of each clause.
 */
Expr *
bitmap_keys_bind(BitmapKeys *keys, List *path, int clause_number)
{
	BitmapIndexScanState *source = llast_node(BitmapIndexScanState, path);
	BitmapIndexScan *plan = (BitmapIndexScan *) source->ss.ps.plan;
	Expr *clause = list_nth(plan->indexqualorig, clause_number);
	Binding model = {
		.keys = keys, .path = path, .key = &source->biss_ScanKeys[clause_number]};

	Assert(list_length(plan->indexqualorig) == source->biss_NumScanKeys);
	switch (nodeTag(clause))
	{
		case T_OpExpr:
			return bind_operator(&model, (OpExpr *) clause);
		case T_RowCompareExpr:
			return bind_row(&model, (RowCompareExpr *) clause);
		case T_ScalarArrayOpExpr:
			return bind_array(&model, (ScalarArrayOpExpr *) clause);
		default:
			Assert(IsA(clause, NullTest));
			return clause;
	}
}

/* A condition that calls a C function, for bitmap_keys_compile. */
Expr *
bitmap_keys_callback(BitmapKeys *keys, BitmapTest test, void *state)
{
	Binding model = {.keys = keys, .test = test, .test_state = state};

	return parameter_for(&model, makeBoolConst(true, false));
}

/* The paramCompile hook: turn one of our parameters into its expression step. */
static void
compile_parameter(ParamListInfo parameters, Param *parameter, ExprState *state,
				  Datum *value, bool *isnull)
{
	BitmapKeys *keys = parameters->paramCompileArg;
	Binding *binding = list_nth(keys->bindings, parameter->paramid - 1);
	ExprEvalStep step = {
		.opcode = EEOP_PARAM_CALLBACK, .resvalue = value, .resnull = isnull};

	if (binding->test != NULL)
		step.d.cparam.paramfunc = evaluate_test;
	else if (binding->clause != NULL)
		step.d.cparam.paramfunc = evaluate_array_clause;
	else
		step.d.cparam.paramfunc = evaluate_value;
	step.d.cparam.paramarg = binding;
	ExprEvalPushStep(state, &step);
}

/*
 * Compile a condition made of bound clauses and callbacks.  Run it with ExecEvalExpr in
 * the scan's own expression context.  It may give null.
 */
ExprState *
bitmap_keys_compile(BitmapKeys *keys, Expr *condition)
{
	ParamListInfo parameters = makeParamList(0);

	parameters->paramCompile = compile_parameter;
	parameters->paramCompileArg = keys;
	return ExecInitExprWithParams(condition, parameters);
}
