/*
 * The shared memory through which inserters hand pages to the settle worker.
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
 * Queue ranges of this database, and start the worker if need be.  What does not
 * fit is left to vacuum.  Raises no error.
 */
extern void settle_queue_put(const PageRange *ranges, int count);

/* Forget the database's pages.  Returns the worker's pid if it is there, or else 0. */
extern int settle_queue_discard(Oid database);

/* The rest is for the worker, which serves one database and then exits. */

/* What it can leave to the database's next turn. */
#define SETTLE_LEFTOVER_BYTES 16384

/*
 * Returns the database whose turn it is, and what its last turn left over.  Returns
 * InvalidOid if there is no work, or another worker.
 */
extern Oid settle_queue_begin_turn(void *leftover, Size *size);
extern int settle_queue_take(PageRange *ranges);
extern bool settle_queue_others_wait(void);

/*
 * Starts the next worker, if any database has work.  A worker that exits without
 * calling this leaves all its database's pages to vacuum.
 */
extern void settle_queue_end_turn(const void *leftover, Size size);

#endif
