/*
 * Asking for shared memory, and attaching to it; see shared_area.h.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "common/shared_area.h"

/* The lock lies in the area: a process that was not forked cannot look one up by name. */
typedef struct AreaLayout
{
	LWLockPadded lock;
	char memory[FLEXIBLE_ARRAY_MEMBER];
} AreaLayout;

static slist_head areas = SLIST_STATIC_INIT(areas);

static shmem_request_hook_type next_request_hook = NULL;
static shmem_startup_hook_type next_startup_hook = NULL;

static Size
whole_size(const SharedArea *area)
{
	return offsetof(AreaLayout, memory) + area->size();
}

static void
request_areas(void)
{
	slist_iter each;

	if (next_request_hook != NULL)
		next_request_hook();
	slist_foreach(each, &areas)
	{
		RequestAddinShmemSpace(whole_size(slist_container(SharedArea, link, each.cur)));
	}
}

static void
attach_area(SharedArea *area)
{
	bool found;
	AreaLayout *layout = ShmemInitStruct(area->name, whole_size(area), &found);

	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));

	area->lock = &layout->lock.lock;
	if (!found)
	{
		memset(layout, 0, whole_size(area));
		LWLockInitialize(area->lock, LWLockNewTrancheId());
	}
	LWLockRegisterTranche(area->lock->tranche, area->name);
	area->attach(layout->memory, !found);
}

static void
attach_areas(void)
{
	slist_iter each;

	if (next_startup_hook != NULL)
		next_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	slist_foreach(each, &areas)
	{
		attach_area(slist_container(SharedArea, link, each.cur));
	}
	LWLockRelease(AddinShmemInitLock);
}

bool
shared_area_request(SharedArea *area)
{
	if (!process_shared_preload_libraries_in_progress)
		return false;
	if (slist_is_empty(&areas))
	{
		next_request_hook = shmem_request_hook;
		shmem_request_hook = request_areas;
		next_startup_hook = shmem_startup_hook;
		shmem_startup_hook = attach_areas;
	}
	slist_push_head(&areas, &area->link);
	return true;
}
