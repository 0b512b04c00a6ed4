/*
 * Adjusting each query as it starts.  Queries are right without this; it only makes
 * them more exact and faster.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "am/executor.h"
#include "compat/server.h"
#include "load/insert_select.h"
#include "stats/slots.h"
#include "update/late_indexes.h"
#include "warm/warm.h"

static ExecutorStart_hook_type next_executor_start;

static void
start_query(QueryDesc *query, int flags)
{
	next_executor_start(query, flags);
	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0 || !compat_server_fits())
		return;

	/* The query may end in an abort, when it is too late for this. */
	slots_attach_dynamic();

	if (IsA(query->planstate, ModifyTableState))
	{
		late_indexes_arrange((ModifyTableState *) query->planstate);
		insert_select_arrange((ModifyTableState *) query->planstate);
	}
	warm_prepare_query(query);
}

void
executor_init(void)
{
	next_executor_start =
		ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_query;
}
