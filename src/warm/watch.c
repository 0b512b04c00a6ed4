/*
 * The shared counts of disturbed entries; see watch.h.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "warm/watch.h"

#define COUNTS (128 * 1024)
#define COUNTS_SIZE ((Size) COUNTS * sizeof(pg_atomic_uint32))

/* Every process of a server has these, or none has. */
static pg_atomic_uint32 *counts = NULL;

static shmem_request_hook_type next_request_hook = NULL;
static shmem_startup_hook_type next_startup_hook = NULL;

static void
request_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(COUNTS_SIZE);
}

static void
attach_memory(void)
{
	bool found;

	if (next_startup_hook != NULL)
		next_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	counts = ShmemInitStruct("thermos disturbed entries", COUNTS_SIZE, &found);
	for (int i = 0; !found && i < COUNTS; i++)
		pg_atomic_init_u32(&counts[i], 0);
	LWLockRelease(AddinShmemInitLock);
}

void
warm_watch_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

bool
warm_watch_is_available(void)
{
	return counts != NULL;
}

/* The chains of one table page have neighbouring counts. */
static pg_atomic_uint32 *
count_of(Relation index, const ItemPointerData *root)
{
	uint32 page = murmurhash32(
		hash_combine(RelationGetRelid(index), ItemPointerGetBlockNumberNoCheck(root)));

	return &counts[(page + root->ip_posid) % COUNTS];
}

uint32
warm_watch_count(Relation index, const ItemPointerData *root)
{
	return counts != NULL ? pg_atomic_read_u32(count_of(index, root)) : 0;
}

/* A sweep has a cycle id throughout.  Counting for other indexes would only blur it. */
void
warm_watch_disturb(Relation index, const ItemPointerData *root)
{
	if (counts != NULL && _bt_vacuum_cycleid(index) != 0)
		(void) pg_atomic_fetch_add_u32(count_of(index, root), 1);
}
