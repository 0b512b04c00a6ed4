/*
 * The settle worker of one database: which pages to try, and when.
 *
 * It has nothing to protect.  After an error, a signal or a backlog it simply
 * leaves its pages to vacuum.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/bgwriter.h"
#include "postmaster/interrupt.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "freeze/settle.h"
#include "freeze/settle_pages.h"

#define TICK_MS 250
#define IDLE_TICKS_TO_EXIT 12
#define MAX_JOBS 65536
#define MAX_TRIES 4

/* Pages that have to be read or dirtied again.  A job gets half of what is left. */
#define BUDGET_PER_TICK 2048

typedef struct Job
{
	SettleJob pages;
	TimestampTz noted_at;
	int tries;
} Job;

/* In the order of their times and horizons. */
static Job *jobs;
static int job_count = 0;

extern PGDLLEXPORT void thermos_settle_main(Datum database);

static void
add_jobs(const PageRange *ranges, int count, int tries)
{
	Job job = {.pages.horizon = ReadNextTransactionId(),
			   .noted_at = GetCurrentTimestamp(),
			   .tries = tries};

	for (int i = 0; i < count && job_count < MAX_JOBS; i++)
	{
		job.pages.range = ranges[i];
		jobs[job_count++] = job;
	}
}

/* Dropping, renaming, moving or copying a database locks it, and waits for us. */
static bool
database_is_wanted(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

/* By now a checkpoint has written its pages, and the saving is gone. */
static bool
has_expired(const Job *job, TimestampTz now)
{
	return TimestampDifferenceExceeds(job->noted_at, now,
									  thermos_settle_delay + CheckPointTimeout * 1000);
}

static SettleOutcome
run_job(Job *job, BufferAccessStrategy strategy, int *budget)
{
	const PageRange *missed = &job->pages.missed;
	int share = (*budget + 1) / 2;
	SettleOutcome outcome;

	*budget -= share;
	outcome = settle_pages(&job->pages, strategy, &share);
	*budget += share;

	if (outcome == SETTLE_DONE && OidIsValid(missed->table) &&
		job->tries + 1 < MAX_TRIES)
		add_jobs(missed, 1, job->tries + 1);
	return outcome;
}

/* Stops at the first job that has to wait for time or snapshots: so do the rest. */
static void
run_due_jobs(BufferAccessStrategy strategy)
{
	TimestampTz now = GetCurrentTimestamp();
	int budget = BUDGET_PER_TICK;
	Oid busy_table = InvalidOid;
	int end = job_count;
	int kept = 0;
	int next = 0;

	for (; next < end && budget > 0; next++)
	{
		Job *job = &jobs[next];
		SettleOutcome outcome = SETTLE_GAVE_WAY;

		if (has_expired(job, now))
			continue;
		if (!TimestampDifferenceExceeds(job->noted_at, now, thermos_settle_delay) ||
			database_is_wanted())
			break;
		if (job->pages.range.table != busy_table)
			outcome = run_job(job, strategy, &budget);

		if (outcome == SETTLE_TOO_EARLY)
			break;
		if (outcome == SETTLE_GAVE_WAY)
			busy_table = job->pages.range.table;
		if (outcome != SETTLE_DONE)
			jobs[kept++] = *job;
	}
	memmove(&jobs[kept], &jobs[next], (job_count - next) * sizeof(Job));
	job_count -= next - kept;
}

static void
wait_for_tick(void)
{
	pgstat_report_stat(false);
	pgstat_report_activity(STATE_IDLE, NULL);
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, TICK_MS,
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

void
thermos_settle_main(Datum database)
{
	static PageRange taken[SETTLE_QUEUE_RANGES];
	BufferAccessStrategy strategy;
	int idle_ticks = 0;

	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
	if (!settle_queue_attach(DatumGetObjectId(database)))
		return;
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);

	MemoryContextSwitchTo(TopMemoryContext);
	jobs = palloc(MAX_JOBS * sizeof(Job));
	strategy = GetAccessStrategy(BAS_BULKWRITE);

	while (!database_is_wanted())
	{
		add_jobs(taken, settle_queue_take(taken), 0);
		idle_ticks = job_count > 0 ? 0 : idle_ticks + 1;
		if (idle_ticks > IDLE_TICKS_TO_EXIT && settle_queue_detach_if_empty())
			return;

		pgstat_report_activity(STATE_RUNNING, "settling pages");
		run_due_jobs(strategy);
		wait_for_tick();
	}
}
