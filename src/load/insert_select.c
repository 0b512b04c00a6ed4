/*
 * Deciding which INSERT statements may be batched (L6).
 *
 * Every INSERT comes here, so whatever takes work to find out waits until the
 * statement has shown itself to be large; see rest_can_be_batched().
 */
#include "postgres.h"

#include "compat/modify_table.h"
#include "compat/table.h"
#include "load/insert_select.h"
#include "load/page_builder.h"

static bool
plan_allows_batching(const ModifyTableState *insert)
{
	const ModifyTable *plan = (ModifyTable *) insert->ps.plan;
	const Plan *source = outerPlan(plan);

	/* One row of VALUES. */
	if (IsA(source, Result) && outerPlan(source) == NULL)
		return false;
	if (plan->returningLists != NIL || plan->onConflictAction != ONCONFLICT_NONE)
		return false;
	return plan->withCheckOptionLists == NIL &&
		   !insert->ps.state->es_plannedstmt->hasModifyingCTE;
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
has_transition_table(const ResultRelInfo *target)
{
	return target->ri_TrigDesc != NULL && target->ri_TrigDesc->trig_insert_new_table;
}

static bool
target_allows_batching(const ModifyTableState *insert)
{
	Relation table = insert->resultRelInfo->ri_RelationDesc;

	return is_thermos_table(table) && page_builder_can_write(table, 0) &&
		   !has_row_trigger(insert->resultRelInfo) &&
		   !has_transition_table(insert->resultRelInfo);
}

void
insert_select_arrange(ModifyTableState *writer)
{
	if (writer->operation == CMD_INSERT && plan_allows_batching(writer) &&
		target_allows_batching(writer))
		modify_table_wrap(writer, insert_batch_run);
}
