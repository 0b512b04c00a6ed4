/*
 * Keeping the executor from opening a table's indexes until it needs them.
 *
 * Each UPDATE statement opens and locks them all, which for one row of a table with many
 * indexes is much of its work.  A HOT or WARM update leaves the executor nothing to
 * insert.  So it is shown an empty list of indexes, and gets the real one from the first
 * update that does need it: it looks at the list only after the table's callback returns.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "common/modify_table.h"
#include "common/table.h"
#include "update/late_indexes.h"

static Relation no_indexes[1];
static ModifyTableState *innermost = NULL;

static TupleTableSlot *
modify_table_with_late_indexes(PlanState *node)
{
	ModifyTableState *writer = (ModifyTableState *) node;
	ModifyTableState *outer = innermost;
	TupleTableSlot *slot;

	if (writer->resultRelInfo->ri_IndexRelationDescs == NULL)
		writer->resultRelInfo->ri_IndexRelationDescs = no_indexes;
	innermost = writer;
	PG_TRY();
	{
		slot = modify_table_run(writer);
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
late_indexes_arrange(ModifyTableState *writer)
{
	if (writer->mt_nrels != 1 || writer->rootResultRelInfo != writer->resultRelInfo)
		return;
	if (writer->operation == CMD_UPDATE &&
		is_thermos_table(writer->resultRelInfo->ri_RelationDesc))
		modify_table_wrap(writer, modify_table_with_late_indexes);
}

/* A statement that a trigger or a function runs has a later command id. */
void
late_indexes_open(Relation table, CommandId command)
{
	ResultRelInfo *target = innermost != NULL ? innermost->resultRelInfo : NULL;
	MemoryContext caller;

	if (target == NULL || target->ri_IndexRelationDescs != no_indexes ||
		target->ri_RelationDesc != table ||
		innermost->ps.state->es_output_cid != command)
		return;

	caller = MemoryContextSwitchTo(innermost->ps.state->es_query_cxt);
	target->ri_IndexRelationDescs = NULL;
	ExecOpenIndices(target, false);
	MemoryContextSwitchTo(caller);
}
