/*
 * The settle worker, during one database's turn: which pages to try, and when.
 *
 * No answer depends on its work.  After an error, a signal or a backlog it simply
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

#include "settle/pages.h"
#include "settle/settle.h"

#define TICK_MS 250
#define IDLE_TICKS_TO_EXIT 12

/* While other databases wait.  Long enough for the default delay to pass. */
#define TICKS_PER_TURN 6

#define MAX_JOBS 65536
#define MAX_TRIES 4

/* Pages that have to be read or dirtied again.  A job gets half of what is left. */
#define BUDGET_PER_TICK 2048

/*
 * While inserts go on, the worker works for only this long in each tick, so it takes
 * under 5% of one processor from them.  A low scheduling priority would not do: the
 * worker would lose the processor while it holds locks that the inserters need.
 */
#define WORK_MS_BESIDE_INSERTS 12

typedef struct Job
{
	SettleJob pages;
	TimestampTz noted_at;
	int tries;
	bool is_over;
} Job;

/* In the order of their times and horizons. */
static Job *jobs;
static int job_count = 0;

/* The last tick ran out of time, with this many of the jobs due and unfinished. */
static int backlog = 0;

extern PGDLLEXPORT void thermos_settle_main(Datum unused);

/* Make a job of each range, as far as there is room. */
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

/*
 * Must the worker exit?  A command that drops, renames, moves or copies a database
 * locks it, and then waits for the processes that are connected to it.
 */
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

/* Run a job with half the budget, and queue the pages that it missed as a new one. */
static SettleOutcome
run_job(Job *job, BufferAccessStrategy strategy, SettleBudget *budget)
{
	const PageRange *missed = &job->pages.missed;
	SettleBudget share = {(budget->pages + 1) / 2, budget->deadline};
	SettleOutcome outcome;

	budget->pages -= share.pages;
	outcome = settle_pages(&job->pages, strategy, &share);
	budget->pages += share.pages;

	job->is_over = outcome == SETTLE_DONE;
	if (job->is_over && OidIsValid(missed->table) && job->tries + 1 < MAX_TRIES)
		add_jobs(missed, 1, job->tries + 1);
	return outcome;
}

/*
 * Run the jobs from first up to end, and return false if time ran out.  Stops at the
 * first job that must wait for an old snapshot, since all later ones must too.
 */
static bool
run_jobs(int first, int end, BufferAccessStrategy strategy, SettleBudget *budget)
{
	Oid busy_table = InvalidOid;

	for (Job *job = &jobs[first]; job < &jobs[end] && budget->pages > 0; job++)
	{
		SettleOutcome outcome;

		if (job->is_over || job->pages.range.table == busy_table)
			continue;
		if (database_is_wanted())
			break;
		outcome = run_job(job, strategy, budget);
		if (outcome == SETTLE_TOO_EARLY)
			break;
		if (outcome == SETTLE_TABLE_BUSY)
			busy_table = job->pages.range.table;
		if (GetCurrentTimestamp() >= budget->deadline)
			return false;
	}
	return true;
}

/* Returns how many jobs are due, and calls off those that have expired. */
static int
find_due_jobs(TimestampTz now)
{
	int due = 0;

	for (; due < job_count &&
		   TimestampDifferenceExceeds(jobs[due].noted_at, now, thermos_settle_delay);
		 due++)
		jobs[due].is_over = has_expired(&jobs[due], now);
	return due;
}

/* Returns how many of the due jobs are left. */
static int
forget_finished_jobs(int due)
{
	int kept = 0;

	for (int i = 0; i < due; i++)
		if (!jobs[i].is_over)
			jobs[kept++] = jobs[i];
	memmove(&jobs[kept], &jobs[due], (job_count - due) * sizeof(Job));
	job_count -= due - kept;
	return kept;
}

/*
 * One tick's work.  Jobs that have just become due go before the backlog, whose pages
 * are the likeliest to have been written already.
 */
static void
run_due_jobs(BufferAccessStrategy strategy, bool pages_keep_coming)
{
	TimestampTz now = GetCurrentTimestamp();
	SettleBudget budget = {BUDGET_PER_TICK, DT_NOEND};
	int due = find_due_jobs(now);
	int newly_due = Min(backlog, due);
	bool was_in_time;
	int left;

	if (pages_keep_coming)
		budget.deadline = TimestampTzPlusMilliseconds(now, WORK_MS_BESIDE_INSERTS);
	was_in_time = run_jobs(newly_due, due, strategy, &budget) &&
				  run_jobs(0, newly_due, strategy, &budget);
	left = forget_finished_jobs(due);
	backlog = was_in_time ? 0 : left;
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

/*
 * Like autovacuum, the worker ignores what the configuration asks of users' sessions.
 * Above all it must not zero a damaged page that nobody has chosen to give up.
 */
static void
override_settings(void)
{
	static const char *const overrides[][2] = {
		{"zero_damaged_pages", "off"},
		{"search_path", ""},
		{"statement_timeout", "0"},
		{"transaction_timeout", "0"},
		{"lock_timeout", "0"},
		{"idle_in_transaction_session_timeout", "0"},
		{"default_transaction_isolation", "read committed"},
		{"synchronous_commit", "local"},
		{"stats_fetch_consistency", "none"}};

	for (Size i = 0; i < lengthof(overrides); i++)
	{
		/* Not every version has them all. */
		if (GetConfigOption(overrides[i][0], true, false) != NULL)
			SetConfigOption(overrides[i][0], overrides[i][1], PGC_SUSET,
							PGC_S_OVERRIDE);
	}
}

/* The oldest jobs go first, so that each turn gets some done however many arrive. */
static void
leave_jobs_to_next_turn(void)
{
	Size kept = Min((Size) job_count, SETTLE_LEFTOVER_BYTES / sizeof(Job));

	settle_queue_end_turn(jobs, kept * sizeof(Job));
}

void
thermos_settle_main(Datum unused)
{
	static PageRange taken[SETTLE_QUEUE_RANGES];
	BufferAccessStrategy strategy;
	Size leftover_size;
	Oid database;
	int64 ticks = 0;
	int idle_ticks = 0;

	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
	jobs = MemoryContextAlloc(TopMemoryContext, MAX_JOBS * sizeof(Job));
	database = settle_queue_begin_turn(jobs, &leftover_size);
	if (!OidIsValid(database))
		return;
	job_count = (int) (leftover_size / sizeof(Job));
	override_settings();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);

	MemoryContextSwitchTo(TopMemoryContext);
	strategy = GetAccessStrategy(BAS_BULKWRITE);

	while (!database_is_wanted())
	{
		int count = settle_queue_take(taken);

		add_jobs(taken, count, 0);
		idle_ticks = job_count > 0 ? 0 : idle_ticks + 1;
		if (idle_ticks > IDLE_TICKS_TO_EXIT ||
			((idle_ticks > 0 || ticks >= TICKS_PER_TURN) && settle_queue_others_wait()))
		{
			leave_jobs_to_next_turn();
			return;
		}

		pgstat_report_activity(STATE_RUNNING, "settling pages");
		run_due_jobs(strategy, count > 0);
		wait_for_tick();
		ticks++;
	}
}
