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
triggers_see_rows(const TriggerDesc *triggers)
{
	return triggers != NULL &&
		   (triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
			triggers->trig_insert_new_table);
}

static bool
target_allows_batching(const ModifyTableState *insert)
{
	Relation table = insert->resultRelInfo->ri_RelationDesc;

	return is_thermos_table(table) && page_builder_can_write(table, 0) &&
		   !triggers_see_rows(insert->resultRelInfo->ri_TrigDesc);
}

void
insert_select_arrange(ModifyTableState *writer)
{
	if (writer->operation == CMD_INSERT && plan_allows_batching(writer) &&
		target_allows_batching(writer))
		modify_table_wrap(writer, insert_batch_run);
}
