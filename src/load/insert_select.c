/*
 * Deciding which INSERT statements are loads, whose rows may be born frozen (L4) and
 * batched (L6).
 *
 * Every INSERT comes here, so whatever takes work to find out waits until the
 * statement has shown itself to be large; see rest_can_be_batched().
 */
#include "postgres.h"

#include "common/table.h"
#include "compat/modify_table.h"
#include "load/born_frozen.h"
#include "load/insert_batch.h"
#include "load/insert_select.h"
#include "load/page_builder.h"
#include "load/pending_map_bits.h"

CommandId insert_select_command = InvalidCommandId;

/*
 * Not one row of VALUES.  An upsert or a writable CTE can change a page within the
 * command that fills it.
 */
static bool
is_load(const ModifyTableState *insert)
{
	const ModifyTable *plan = (ModifyTable *) insert->ps.plan;
	const Plan *source = outerPlan(plan);

	if (IsA(source, Result) && outerPlan(source) == NULL)
		return false;
	return plan->onConflictAction == ONCONFLICT_NONE &&
		   !insert->ps.state->es_plannedstmt->hasModifyingCTE;
}

/* Foreign keys and deferrable constraints are row triggers too. */
static bool
triggers_see_rows(const TriggerDesc *triggers)
{
	return triggers != NULL &&
		   (triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
			triggers->trig_insert_new_table);
}

static bool
may_be_batched(const ModifyTableState *insert)
{
	const ModifyTable *plan = (ModifyTable *) insert->ps.plan;
	Relation table = insert->resultRelInfo->ri_RelationDesc;

	return plan->returningLists == NIL && plan->withCheckOptionLists == NIL &&
		   is_thermos_table(table) && page_builder_can_write(table, 0) &&
		   !triggers_see_rows(insert->resultRelInfo->ri_TrigDesc);
}

/*
 * ModifyTable may put the rows in any partition, so each table is asked whether it can
 * freeze them as they arrive.  An error leaves insert_select_command set, to the id
 * of a command that inserts no more.
 */
static TupleTableSlot *
run_and_freeze(PlanState *node)
{
	ModifyTableState *insert = castNode(ModifyTableState, node);
	CommandId outer = insert_select_command;
	TupleTableSlot *result;

	insert_select_command = node->state->es_output_cid;
	result = may_be_batched(insert) ? insert_batch_run(node) : modify_table_run(insert);
	insert_select_command = outer;
	if (TupIsNull(result))
		pending_map_bits_apply_all();
	return result;
}

void
insert_select_arrange(ModifyTableState *writer)
{
	if (writer->operation != CMD_INSERT || !is_load(writer))
		return;
	if (born_frozen_is_possible())
		modify_table_wrap(writer, run_and_freeze);
	else if (may_be_batched(writer))
		modify_table_wrap(writer, insert_batch_run);
}

void
insert_select_reset(void)
{
	insert_select_command = InvalidCommandId;
}
