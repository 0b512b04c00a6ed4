/*
 * Probes of compiled expressions and their parameters; see layout_probe.h.
 */
#include "postgres.h"

#include "executor/execExpr.h"
#include "executor/executor.h"
#include "executor/nodeSubplan.h"

#include "compat/layout_probe.h"

/* expr follows evalfunc, which thermos calls. */
static bool
expression_agrees(void)
{
	Expr *constant = (Expr *) makeNode(Const);

	return ExecInitExpr(constant, NULL)->expr == constant;
}

/* parserSetupArg follows the hook that thermos sets. */
static bool
parameters_agree(void)
{
	ParamListInfo parameters = makeParamList(0);

	return parameters->parserSetupArg == parameters;
}

/* Thermos allocates a step.  CURRENT OF has an opcode after the one that it uses. */
static bool
compiled_step_agrees(void)
{
	ExprState *state = ExecInitExpr((Expr *) makeNode(CurrentOfExpr), NULL);
	ExprEvalStep *step = state->steps;

	return layout_has_size(step, state->steps_alloc * sizeof(ExprEvalStep)) &&
		   step->resvalue == &state->resvalue && step->resnull == &state->resnull &&
		   ExecEvalStepOp(state, step) == EEOP_CURRENTOFEXPR;
}

static void
no_value(ExprState *state, ExprEvalStep *step, ExprContext *context)
{
}

static void
telltale_value(ExprState *state, ExprEvalStep *step, ExprContext *context)
{
	*step->resvalue = TELLTALE;
}

static void
compile_telltale(ParamListInfo parameters, Param *parameter, ExprState *state,
				 Datum *value, bool *isnull)
{
	ExprEvalStep step;

	layout_point_all_at(&step, sizeof(step), no_value);
	step.opcode = EEOP_PARAM_CALLBACK;
	step.resvalue = value;
	step.resnull = isnull;
	step.d.cparam.paramfunc = telltale_value;
	ExprEvalPushStep(state, &step);
}

/* Only the function matters: the server does not look at its argument. */
static bool
parameter_step_agrees(void)
{
	ParamListInfo parameters = makeParamList(0);
	Param *parameter = makeNode(Param);
	bool isnull;

	parameter->paramkind = PARAM_EXTERN;
	parameters->paramCompile = compile_telltale;
	return ExecEvalExpr(ExecInitExprWithParams((Expr *) parameter, parameters),
						CreateStandaloneExprContext(), &isnull) == TELLTALE;
}

static bool
subplan_agrees(void)
{
	SubPlan *plan = STAND_IN(SubPlan);
	PlanState *node = STAND_IN(PlanState);
	PlanState *child = STAND_IN(PlanState);

	plan->plan_id = 1;
	node->state = CreateExecutorState();
	node->state->es_subplanstates = list_make1(child);
	return ExecInitSubPlan(plan, node)->planstate == child;
}

const LayoutProbe layout_expression_probes[] = {
	{"ExprState", expression_agrees},		{"ParamListInfoData", parameters_agree},
	{"ExprEvalStep", compiled_step_agrees}, {"ExprEvalStep", parameter_step_agrees},
	{"SubPlanState", subplan_agrees},		{NULL, NULL},
};
