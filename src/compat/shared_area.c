/*
 * Asking for shared memory, and attaching to it; see shared_area.h.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "compat/shared_area.h"

static slist_head areas = SLIST_STATIC_INIT(areas);

static shmem_request_hook_type next_request_hook = NULL;
static shmem_startup_hook_type next_startup_hook = NULL;

static void
request_areas(void)
{
	slist_iter each;

	if (next_request_hook != NULL)
		next_request_hook();

	slist_foreach(each, &areas)
	{
		SharedArea *area = slist_container(SharedArea, link, each.cur);

		RequestAddinShmemSpace(area->size());
		if (area->lock_name != NULL)
			RequestNamedLWLockTranche(area->lock_name, 1);
	}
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
		SharedArea *area = slist_container(SharedArea, link, each.cur);
		bool found;
		void *memory = ShmemInitStruct(area->name, area->size(), &found);

		if (!found)
			memset(memory, 0, area->size());
		if (area->lock_name != NULL)
			area->lock = &GetNamedLWLockTranche(area->lock_name)->lock;
		area->attach(memory, !found);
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
