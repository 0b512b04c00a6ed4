/*
 * The shared memory through which inserters hand pages to settle workers.
 */
#ifndef THERMOS_SETTLE_QUEUE_H
#define THERMOS_SETTLE_QUEUE_H

#include "storage/block.h"

#define SETTLE_QUEUE_RANGES 1024

typedef struct PageRange
{
	Oid table;
	BlockNumber first;
	BlockNumber last;
	bool in_toast; /* the pages are those of the table's TOAST table */
} PageRange;

/*
 * Widen one of the latest ranges to take this one in, or else append it if there
 * is room.  Returns the new count.
 */
extern int page_ranges_add(PageRange *ranges, int count, int capacity, PageRange range);

/* Ask for the memory.  Returns false unless the library is being preloaded. */
extern bool settle_queue_init(void);

/*
 * Queue ranges of this database, and start its worker if need be.  What does not
 * fit is left to vacuum.  Raises no error.
 */
extern void settle_queue_put(const PageRange *ranges, int count);

/* The rest is for the worker.  It keeps its queue until it exits. */
extern bool settle_queue_attach(Oid database);
extern int settle_queue_take(PageRange *ranges);

/* Gives the queue up, unless ranges have come. */
extern bool settle_queue_detach_if_empty(void);

/* The pid of the database's worker, or 0. */
extern int settle_queue_worker(Oid database);

#endif
