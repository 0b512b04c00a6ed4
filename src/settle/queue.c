/*
 * One queue of page ranges for each database that has a settle worker.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"

#include "common/shared_area.h"
#include "settle/queue.h"

/* Ranges merge if they touch, or across this many pages once room is short. */
#define MERGE_GAP 64
#define MERGE_DEPTH 16

/* A worker that could not connect, or found no slot, is not asked for again at once. */
#define RELAUNCH_MS 1000

typedef struct Queue
{
	Oid database;
	int worker;					/* its pid, or 0 */
	TimestampTz launched_at;	/* 0 once the worker has got to work */
	pg_atomic_uint64 emptyings; /* also read without the lock */
	int count;
	PageRange ranges[SETTLE_QUEUE_RANGES];
} Queue;

static Queue *queues = NULL;
static Queue *attached = NULL;

/* The range that this process put last.  It is queued until the next emptying. */
static Queue *latest_queue = NULL;
static uint64 latest_emptyings;
static PageRange latest_range;

/* Parallel queries and replication need worker slots too. */
static int
queue_count(void)
{
	return Max(max_worker_processes / 2, 1);
}

static Size
queues_size(void)
{
	return queue_count() * sizeof(Queue);
}

static void
attach_queues(void *memory, bool is_new)
{
	queues = memory;
	for (int i = 0; is_new && i < queue_count(); i++)
		pg_atomic_init_u64(&queues[i].emptyings, 0);
}

static SharedArea area = {
	.name = "ThermosSettle", .size = queues_size, .attach = attach_queues};

bool
settle_queue_init(void)
{
	return shared_area_request(&area);
}

int
page_ranges_add(PageRange *ranges, int count, int capacity, PageRange range)
{
	uint64 reach = count < capacity / 2 ? 1 : MERGE_GAP;

	for (int i = count - 1; i >= Max(count - MERGE_DEPTH, 0); i--)
	{
		PageRange *old = &ranges[i];

		if (old->table != range.table || old->in_toast != range.in_toast ||
			range.first > old->last + reach || old->first > range.last + reach)
			continue;
		old->first = Min(old->first, range.first);
		old->last = Max(old->last, range.last);
		return count;
	}
	if (count < capacity)
		ranges[count++] = range;
	return count;
}

static void
empty(Queue *queue)
{
	Assert(LWLockHeldByMeInMode(area.lock, LW_EXCLUSIVE));

	queue->count = 0;
	pg_atomic_fetch_add_u64(&queue->emptyings, 1);
}

static Queue *
find_queue(Oid database)
{
	Assert(LWLockHeldByMe(area.lock));

	for (int i = 0; i < queue_count(); i++)
		if (queues[i].database == database)
			return &queues[i];
	return NULL;
}

/* Has the queue no worker, and none on the way?  The clock may have been set back. */
static bool
is_deserted(const Queue *queue)
{
	TimestampTz now;

	Assert(LWLockHeldByMe(area.lock));

	if (queue->worker != 0)
		return false;
	now = GetCurrentTimestamp();
	return now < queue->launched_at ||
		   TimestampDifferenceExceeds(queue->launched_at, now, RELAUNCH_MS);
}

/* This database's queue, or a deserted one that now is.  NULL if all are in use. */
static Queue *
find_or_claim_queue(void)
{
	Queue *queue = find_queue(MyDatabaseId);

	Assert(LWLockHeldByMeInMode(area.lock, LW_EXCLUSIVE));

	for (int i = 0; i < queue_count() && queue == NULL; i++)
		if (is_deserted(&queues[i]))
		{
			queue = &queues[i];
			queue->database = MyDatabaseId;
			empty(queue);
		}
	return queue;
}

static void
launch_worker(void)
{
	BackgroundWorker worker = {.bgw_name = "thermos settle worker",
							   .bgw_type = "thermos settle worker",
							   .bgw_flags = BGWORKER_SHMEM_ACCESS |
											BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_RecoveryFinished,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "thermos",
							   .bgw_function_name = "thermos_settle_main",
							   .bgw_main_arg = ObjectIdGetDatum(MyDatabaseId)};

	(void) RegisterDynamicBackgroundWorker(&worker, NULL);
}

/*
 * Is the range within the last one that this process queued, and still there?  Most
 * small transactions fill the same page as the one before, and so need no lock.
 */
static bool
is_still_queued(PageRange range)
{
	return latest_queue != NULL && range.table == latest_range.table &&
		   range.in_toast == latest_range.in_toast &&
		   range.first >= latest_range.first && range.last <= latest_range.last &&
		   pg_atomic_read_u64(&latest_queue->emptyings) == latest_emptyings &&
		   latest_queue->worker != 0;
}

void
settle_queue_put(const PageRange *ranges, int count)
{
	Queue *queue;
	bool launch = false;

	if (count == 1 && is_still_queued(ranges[0]))
		return;

	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	queue = latest_queue = find_or_claim_queue();
	if (queue != NULL)
	{
		for (int i = 0; i < count; i++)
			queue->count = page_ranges_add(queue->ranges, queue->count,
										   SETTLE_QUEUE_RANGES, ranges[i]);
		latest_emptyings = pg_atomic_read_u64(&queue->emptyings);
		latest_range = ranges[count - 1];
		launch = is_deserted(queue);
		if (launch)
			queue->launched_at = GetCurrentTimestamp();
	}
	LWLockRelease(area.lock);

	if (launch)
		launch_worker();
}

static void
detach(void)
{
	Assert(LWLockHeldByMeInMode(area.lock, LW_EXCLUSIVE));

	attached->worker = 0;
	attached = NULL;
}

static void
detach_at_exit(int code, Datum unused)
{
	if (attached == NULL)
		return;
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	detach();
	LWLockRelease(area.lock);
}

/* Fails if this worker was so slow to start that the queue has gone to another. */
bool
settle_queue_attach(Oid database)
{
	Queue *queue;

	before_shmem_exit(detach_at_exit, 0);
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	queue = find_queue(database);
	if (queue != NULL && queue->worker == 0)
	{
		attached = queue;
		attached->worker = MyProcPid;
	}
	LWLockRelease(area.lock);
	return attached != NULL;
}

/* Empty the queue into ranges, which has room for SETTLE_QUEUE_RANGES. */
int
settle_queue_take(PageRange *ranges)
{
	int count;

	Assert(attached != NULL);

	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	count = attached->count;
	memcpy(ranges, attached->ranges, count * sizeof(PageRange));
	empty(attached);
	attached->launched_at = 0;
	LWLockRelease(area.lock);
	return count;
}

bool
settle_queue_detach_if_empty(void)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	if (attached->count == 0)
		detach();
	LWLockRelease(area.lock);
	return attached == NULL;
}

int
settle_queue_worker(Oid database)
{
	Queue *queue;
	int worker;

	LWLockAcquire(area.lock, LW_SHARED);
	queue = find_queue(database);
	worker = queue != NULL ? queue->worker : 0;
	LWLockRelease(area.lock);
	return worker;
}
