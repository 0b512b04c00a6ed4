/*
 * Keeping the executor from opening a table's indexes until it needs them.
 *
 * Each UPDATE statement opens and locks them all, which for twelve is a quarter of
 * its work.  A HOT or WARM update leaves the executor nothing to insert.  So it is
 * shown an empty list of indexes, and gets the real one from the first update that
 * does need it: it looks at the list only after the table's callback returns.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/resowner.h"

#include "compat/table.h"
#include "warm/late_indexes.h"

/* An UPDATE that is running. */
typedef struct Statement
{
	ResultRelInfo *target;
	MemoryContext memory;
	ResourceOwner owner;
} Statement;

static Relation no_indexes[1];
static ExecProcNodeMtd modify_table = NULL;
static Statement *innermost = NULL;

static TupleTableSlot *
modify_table_with_late_indexes(PlanState *node)
{
	Statement statement = {((ModifyTableState *) node)->resultRelInfo,
						   node->state->es_query_cxt, CurrentResourceOwner};
	Statement *outer = innermost;
	TupleTableSlot *slot;

	if (statement.target->ri_IndexRelationDescs == NULL)
		statement.target->ri_IndexRelationDescs = no_indexes;
	innermost = &statement;
	PG_TRY();
	{
		slot = modify_table(node);
	}
	PG_FINALLY();
	{
		innermost = outer;
	}
	PG_END_TRY();
	return slot;
}

/*
 * With several tables a row could move from one to another, and that is an insert,
 * which would believe the empty list.
 */
void
late_indexes_arrange(PlanState *node)
{
	ModifyTableState *writer = (ModifyTableState *) node;

	if (!IsA(node, ModifyTableState) || writer->operation != CMD_UPDATE ||
		writer->mt_nrels != 1 || writer->rootResultRelInfo != writer->resultRelInfo ||
		!is_thermos_table(writer->resultRelInfo->ri_RelationDesc))
		return;

	/* PostgreSQL does not export this function, and another hook may replace it. */
	if (modify_table == NULL)
		modify_table = node->ExecProcNodeReal;
	if (node->ExecProcNodeReal == modify_table)
		ExecSetExecProcNode(node, modify_table_with_late_indexes);
}

/*
 * The update may belong to a statement that a trigger runs.  Opening the outer
 * statement's indexes then does no harm, unless they would go to another owner.
 */
void
late_indexes_open(Relation table)
{
	MemoryContext caller;

	if (innermost == NULL || innermost->target->ri_IndexRelationDescs != no_indexes ||
		innermost->target->ri_RelationDesc != table ||
		innermost->owner != CurrentResourceOwner)
		return;

	caller = MemoryContextSwitchTo(innermost->memory);
	innermost->target->ri_IndexRelationDescs = NULL;
	ExecOpenIndices(innermost->target, false);
	MemoryContextSwitchTo(caller);
}
