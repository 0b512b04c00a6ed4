/*
 * Flushing held entries around utility statements (S5).
 */
#include "postgres.h"

#include "tcop/utility.h"

#include "sorted/held.h"
#include "sorted/utility.h"

static ProcessUtility_hook_type next_utility;

/*
 * The statement may read, rebuild or drop an index, or be a COPY that leaves entries held.
 * COMMIT has a flush of its own, and ROLLBACK must not wait for one.
 */
static void
run_utility(PlannedStmt *statement, const char *text, bool is_read_only,
			ProcessUtilityContext context, ParamListInfo parameters,
			QueryEnvironment *environment, DestReceiver *receiver,
			QueryCompletion *completion)
{
	bool is_copy = IsA(statement->utilityStmt, CopyStmt);

	if (!IsA(statement->utilityStmt, TransactionStmt))
		held_flush_all();
	next_utility(statement, text, is_read_only, context, parameters, environment,
				 receiver, completion);
	if (is_copy)
		held_flush_all();
}

void
sorted_utility_init(void)
{
	next_utility =
		ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = run_utility;
}
