/*
 * Areas of the server's shared memory, which only a preloaded library can have.
 */
#ifndef THERMOS_COMMON_SHARED_AREA_H
#define THERMOS_COMMON_SHARED_AREA_H

#include "lib/ilist.h"
#include "storage/lwlock.h"

typedef struct SharedArea
{
	const char *name; /* also that of the wait event of its lock */
	Size (*size)(void);

	/* Called at each start of the server, also after a crash.  A new area is zeroed. */
	void (*attach)(void *memory, bool is_new);

	LWLock *lock; /* for the owner to use as it likes */
	slist_node link;
} SharedArea;

/* As the library loads.  False unless it is being preloaded; area must be static. */
extern bool shared_area_request(SharedArea *area);

#endif
