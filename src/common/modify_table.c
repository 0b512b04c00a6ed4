/*
 * Putting a loop of our own around ModifyTable's.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "common/modify_table.h"

/* PostgreSQL does not export it, so it is taken from the first node. */
static ExecProcNodeMtd stock_loop = NULL;

void (*modify_table_at_end)(ModifyTableState *node) = NULL;

void
modify_table_wrap(ModifyTableState *node, ExecProcNodeMtd wrapper)
{
	if (stock_loop == NULL)
		stock_loop = node->ps.ExecProcNodeReal;
	if (node->ps.ExecProcNodeReal == stock_loop)
		ExecSetExecProcNode(&node->ps, wrapper);
}

TupleTableSlot *
modify_table_run(ModifyTableState *node)
{
	TupleTableSlot *slot = stock_loop(&node->ps);

	if (TupIsNull(slot))
		modify_table_at_end(node);
	return slot;
}

static TupleTableSlot *
run_plainly(PlanState *node)
{
	return modify_table_run((ModifyTableState *) node);
}

void
modify_table_watch_end(ModifyTableState *node)
{
	modify_table_wrap(node, run_plainly);
}
