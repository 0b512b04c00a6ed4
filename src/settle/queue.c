/*
 * One queue of page ranges for each database that has pages to settle.
 *
 * A worker takes one of max_worker_processes, which parallel queries and replication need
 * too.  So there is only one, and the databases take turns.  A process cannot change its
 * database, so each turn has a new worker, which the last one starts as it exits.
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

/* The databases that can wait at one time.  Any more are left to vacuum. */
#define QUEUES 16

typedef struct Queue
{
	Oid database;
	pg_atomic_uint64 emptyings; /* also read without the lock */
	int count;
	PageRange ranges[SETTLE_QUEUE_RANGES];
	Size leftover_size;
	char leftover[SETTLE_LEFTOVER_BYTES];
} Queue;

typedef struct SettleQueues
{
	int worker;				 /* its pid, or 0; also read without the lock */
	int turn;				 /* the queue that it serves, or that was served last */
	TimestampTz launched_at; /* 0 once the worker has got to work */
	Queue queues[QUEUES];
} SettleQueues;

static SettleQueues *shared = NULL;
static Queue *attached = NULL;

/* The range that this process put last.  It is queued until the next emptying. */
static Queue *latest_queue = NULL;
static uint64 latest_emptyings;
static PageRange latest_range;

static Size
queues_size(void)
{
	return sizeof(SettleQueues);
}

static void
attach_queues(void *memory, bool is_new)
{
	shared = memory;
	for (int i = 0; is_new && i < QUEUES; i++)
		pg_atomic_init_u64(&shared->queues[i].emptyings, 0);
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

static void
discard(Queue *queue)
{
	empty(queue);
	queue->leftover_size = 0;
}

static bool
has_work(const Queue *queue)
{
	Assert(LWLockHeldByMe(area.lock));

	return queue->count > 0 || queue->leftover_size > 0;
}

static bool
is_being_served(const Queue *queue)
{
	return shared->worker != 0 && queue == &shared->queues[shared->turn];
}

static Queue *
find_queue(Oid database)
{
	Assert(LWLockHeldByMe(area.lock));

	for (int i = 0; i < QUEUES; i++)
		if (shared->queues[i].database == database)
			return &shared->queues[i];
	return NULL;
}

/* The next queue that has work, or NULL.  The one that was served last comes last. */
static Queue *
next_in_turn(void)
{
	for (int step = 1; step <= QUEUES; step++)
	{
		Queue *queue = &shared->queues[(shared->turn + step) % QUEUES];

		if (has_work(queue))
			return queue;
	}
	return NULL;
}

/*
 * Must the caller start a worker, once it has released the lock?  It must if there is
 * none, and none on the way.  The clock may have been set back.
 */
static bool
claim_launch(void)
{
	TimestampTz now;

	Assert(LWLockHeldByMeInMode(area.lock, LW_EXCLUSIVE));

	if (shared->worker != 0)
		return false;
	now = GetCurrentTimestamp();
	if (now >= shared->launched_at &&
		!TimestampDifferenceExceeds(shared->launched_at, now, RELAUNCH_MS))
		return false;
	shared->launched_at = now;
	return true;
}

/* This database's queue, or an idle one that now is.  NULL if all are in use. */
static Queue *
find_or_claim_queue(void)
{
	Queue *queue = find_queue(MyDatabaseId);

	Assert(LWLockHeldByMeInMode(area.lock, LW_EXCLUSIVE));

	for (int i = 0; i < QUEUES && queue == NULL; i++)
		if (!has_work(&shared->queues[i]) && !is_being_served(&shared->queues[i]))
		{
			queue = &shared->queues[i];
			queue->database = MyDatabaseId;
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
							   .bgw_function_name = "thermos_settle_main"};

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
		   shared->worker != 0;
}

void
settle_queue_put(const PageRange *ranges, int count)
{
	Queue *queue;
	bool launch;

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
	}
	launch = claim_launch();
	LWLockRelease(area.lock);

	if (launch)
		launch_worker();
}

int
settle_queue_discard(Oid database)
{
	Queue *queue;
	int worker = 0;

	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	queue = find_queue(database);
	if (queue != NULL)
	{
		discard(queue);
		worker = is_being_served(queue) ? shared->worker : 0;
	}
	LWLockRelease(area.lock);
	return worker;
}

/* Give up the turn and the exclusive lock, and start the next worker if one is needed. */
static void
pass_turn_and_unlock(void)
{
	bool launch;

	Assert(LWLockHeldByMeInMode(area.lock, LW_EXCLUSIVE));

	shared->worker = 0;
	attached = NULL;
	launch = next_in_turn() != NULL && claim_launch();
	LWLockRelease(area.lock);
	if (launch)
		launch_worker();
}

/* If the pages stayed, a database where the worker always fails would get turns for ever. */
static void
abandon_turn(int code, Datum unused)
{
	if (attached == NULL)
		return;
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	discard(attached);
	if (next_in_turn() != NULL)
		shared->launched_at = 0;
	pass_turn_and_unlock();
}

Oid
settle_queue_begin_turn(void *leftover, Size *size)
{
	before_shmem_exit(abandon_turn, 0);
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	if (shared->worker == 0)
		attached = next_in_turn();
	if (attached != NULL)
	{
		shared->worker = MyProcPid;
		shared->turn = (int) (attached - shared->queues);
		*size = attached->leftover_size;
		memcpy(leftover, attached->leftover, *size);
		attached->leftover_size = 0;
	}
	else
		shared->launched_at = 0;
	LWLockRelease(area.lock);
	return attached != NULL ? attached->database : InvalidOid;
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
	shared->launched_at = 0;
	LWLockRelease(area.lock);
	return count;
}

bool
settle_queue_others_wait(void)
{
	Queue *next;

	LWLockAcquire(area.lock, LW_SHARED);
	next = next_in_turn();
	LWLockRelease(area.lock);
	return next != NULL && next != attached;
}

void
settle_queue_end_turn(const void *leftover, Size size)
{
	Assert(attached != NULL && size <= SETTLE_LEFTOVER_BYTES);

	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	memcpy(attached->leftover, leftover, size);
	attached->leftover_size = size;
	pass_turn_and_unlock();
}
