/*
 * Waiting for old snapshots to end; see horizon.h.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/plannodes.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "tcop/pquery.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "admin/horizon.h"
#include "common/asserts.h"
#include "compat/admin.h"

#define POLL_MS 10

/* Is the call all that the plan does: SELECT f(...), with no FROM? */
static bool
plan_is_only(const PlannedStmt *statement, const Node *call)
{
	const Plan *plan = statement->planTree;

	return IsA(plan, Result) && outerPlan(plan) == NULL && statement->subplans == NIL &&
		   list_length(plan->targetlist) == 1 &&
		   (Node *) linitial_node(TargetEntry, plan->targetlist)->expr == call;
}

/*
 * Will nothing read with this session's snapshot again?  That is so if the client
 * itself sent a statement that is just this call, and the session has no other
 * snapshot.  A cursor or an exported snapshot would be a second registered one.
 */
static bool
snapshot_is_spent(FunctionCallInfo call)
{
	QueryDesc *query = ActivePortal == NULL ? NULL : ActivePortal->queryDesc;

	if (IsolationUsesXactSnapshot() || query == NULL)
		return false;
	if (query->dest->mydest != DestRemote && query->dest->mydest != DestRemoteExecute)
		return false;

	InvalidateCatalogSnapshot();
	return plan_is_only(query->plannedstmt, call->flinfo->fn_expr) &&
		   ThereAreNoPriorRegisteredSnapshots();
}

Horizon
horizon_begin(FunctionCallInfo call)
{
	Horizon horizon = {.snapshot_is_spent = snapshot_is_spent(call)};

	horizon_renew(&horizon);
	return horizon;
}

void
horizon_renew(Horizon *horizon)
{
	horizon->barrier = GetLatestSnapshot()->xmax;
}

/*
 * Advance this process's xmin to that of a snapshot taken now, so that the statement's
 * own snapshot no longer holds back the horizon.
 *
 * That snapshot cannot be unregistered from here, and no exported function lets go of
 * it.  But PostgreSQL never moves the advertised xmin back to it, and moving that
 * forward needs no lock.
 */
static void
advance_own_xmin(void)
{
	TransactionId xmin;

	InvalidateCatalogSnapshot();
	xmin = GetLatestSnapshot()->xmin;
	if (TransactionIdFollows(xmin, MyProc->xmin))
		MyProc->xmin = TransactionXmin = xmin;
}

static bool
precedes_barrier(const Horizon *horizon, TransactionId xid)
{
	return TransactionIdIsValid(xid) && TransactionIdPrecedes(xid, horizon->barrier);
}

/* Does this very transaction hold the horizon back?  Waiting would then never end. */
static bool
self_is_in_the_way(const Horizon *horizon)
{
	return precedes_barrier(horizon, GetTopTransactionIdIfAny()) ||
		   (!horizon->snapshot_is_spent && precedes_barrier(horizon, MyProc->xmin));
}

/*
 * Polls, because WaitForOlderSnapshots() will not do: it waits for whole transactions,
 * though a snapshot can end long before, has no time limit, and ignores standbys and slots.
 */
bool
horizon_wait(const Horizon *horizon, Relation table, int milliseconds)
{
	TimestampTz start = GetCurrentTimestamp();

	Assert(no_buffer_is_locked());

	for (;;)
	{
		if (horizon->snapshot_is_spent)
			advance_own_xmin();
		if (!precedes_barrier(horizon, GetOldestNonRemovableTransactionId(table)))
			return true;
		if (self_is_in_the_way(horizon) ||
			TimestampDifferenceExceeds(start, GetCurrentTimestamp(), milliseconds))
			return false;

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 POLL_MS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* Another session of this database whose snapshot is older than the barrier, or 0. */
static int
pid_with_old_snapshot(const Horizon *horizon)
{
	TransactionId limit = horizon->barrier;
	VirtualTransactionId *holders;
	int count;

	TransactionIdRetreat(limit);
	holders = GetCurrentVirtualXIDs(limit, true, false,
									PROC_IN_VACUUM | PROC_IN_LOGICAL_DECODING, &count);
	return count > 0 ? compat_pid_of(holders[0]) : 0;
}

/* A WAL sender that holds such a snapshot for its standby, or 0.  It has no transaction. */
static int
pid_with_old_feedback(const Horizon *horizon)
{
	pgstat_clear_backend_activity_snapshot();
	for (int index = 1; index <= pgstat_fetch_stat_numbackends(); index++)
	{
		const LocalPgBackendStatus *process = compat_process_status(index);

		if (process->backendStatus.st_backendType == B_WAL_SENDER &&
			precedes_barrier(horizon, process->backend_xmin))
			return process->backendStatus.st_procpid;
	}
	return 0;
}

/* A transaction in any database holds back every snapshot, so it is named before they are. */
int
horizon_errdetail(const Horizon *horizon)
{
	TransactionId oldest_xid = GetOldestActiveTransactionId();
	bool is_transaction = precedes_barrier(horizon, oldest_xid);
	int pid =
		is_transaction ? BackendXidGetPid(oldest_xid) : pid_with_old_snapshot(horizon);
	TransactionId slot_xmin;

	if (self_is_in_the_way(horizon))
	{
		errdetail("This transaction began before other sessions' latest updates.");
		return errhint(
			"Send SELECT thermos_revert(...) as a statement of its own, outside any transaction block, at READ COMMITTED.");
	}

	ProcArrayGetReplicationSlotXmin(&slot_xmin, NULL);
	if (precedes_barrier(horizon, slot_xmin))
		errdetail("A replication slot holds it: see xmin in pg_replication_slots.");
	else if (pid != 0)
		errdetail("Process %d holds it.", pid);
	else if (is_transaction)
		errdetail("No running process holds it: see pg_prepared_xacts.");
	else if ((pid = pid_with_old_feedback(horizon)) != 0)
		errdetail("The standby served by process %d holds it.", pid);
	else
		errdetail("Whatever held it has just let go.");
	return errhint(
		"Try again when that transaction has ended, or set lock_timeout to wait longer.");
}
