/*
 * Keeping the settle worker's table locks out of the way of commands that do not wait.
 *
 * LOCK ... NOWAIT would fail, and VACUUM (SKIP_LOCKED) would skip a table, if it met
 * the worker's lock.  So the worker holds one more lock, the gate of its database, for
 * as long as it has a table's.  Such a command first waits for the gate, which the
 * worker gives up within a few pages, and keeps the worker out until it ends.
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "tcop/utility.h"

#include "settle/gate.h"

#define WORKER_MODE ExclusiveLock
#define COMMAND_MODE RowShareLock

static ProcessUtility_hook_type next_utility_hook;

/* No access method has this OID, so nobody else takes the lock. */
static LOCKTAG
gate(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, AccessMethodRelationId, InvalidOid, 0);
	return tag;
}

/*
 * Take the gate if it is free.  The lock is the session's, so that it outlasts the
 * commit that releases the table's lock.
 */
bool
settle_gate_enter(void)
{
	LOCKTAG tag = gate();

	return LockAcquire(&tag, WORKER_MODE, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

void
settle_gate_leave(void)
{
	LOCKTAG tag = gate();

	LockRelease(&tag, WORKER_MODE, true);
}

bool
settle_gate_is_wanted(void)
{
	LOCKTAG tag = gate();

	return LockHasWaiters(&tag, WORKER_MODE, true);
}

static bool
has_skip_locked(const VacuumStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, "skip_locked") == 0)
			return true;
	return false;
}

static bool
does_not_wait(const Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_LockStmt:
			return ((const LockStmt *) statement)->nowait;
		case T_AlterTableMoveAllStmt:
			return ((const AlterTableMoveAllStmt *) statement)->nowait;
		case T_VacuumStmt:
			return has_skip_locked((const VacuumStmt *) statement);
		default:
			return false;
	}
}

/* On heap the command would not wait at all, so lock_timeout must not end this wait. */
static void
wait_for_gate(const LOCKTAG *tag)
{
	int lock_timeout = LockTimeout;

	LockTimeout = 0;
	PG_TRY();
	{
		(void) LockAcquire(tag, COMMAND_MODE, true, false);
	}
	PG_FINALLY();
	{
		LockTimeout = lock_timeout;
	}
	PG_END_TRY();
}

/*
 * The ProcessUtility hook.  VACUUM commits as it goes, so the command's lock on the
 * gate is the session's too.
 */
static void
run_utility(PlannedStmt *plan, const char *text, bool is_read_only,
			ProcessUtilityContext context, ParamListInfo parameters,
			QueryEnvironment *environment, DestReceiver *receiver,
			QueryCompletion *completion)
{
	LOCKTAG tag = gate();

	if (!does_not_wait(plan->utilityStmt))
	{
		next_utility_hook(plan, text, is_read_only, context, parameters, environment,
						  receiver, completion);
		return;
	}

	wait_for_gate(&tag);
	PG_TRY();
	{
		next_utility_hook(plan, text, is_read_only, context, parameters, environment,
						  receiver, completion);
	}
	PG_FINALLY();
	{
		LockRelease(&tag, COMMAND_MODE, true);
	}
	PG_END_TRY();
}

void
settle_gate_init(void)
{
	next_utility_hook =
		ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = run_utility;
}
