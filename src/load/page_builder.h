/*
 * The page builder: queues rows, finds pages for them, and fills those (L1).
 *
 * It holds no pin or lock between calls.
 */
#ifndef THERMOS_LOAD_PAGE_BUILDER_H
#define THERMOS_LOAD_PAGE_BUILDER_H

#include "access/heapam.h"

#include "load/page_fill.h"
#include "room/figures.h"

/* The most pages that are added to a table at once. */
#define PAGE_BUILDER_MAX_PAGES 64

/* Hears of each row in turn, once it is on a page.  No buffer is locked. */
typedef void (*RowWritten)(const QueuedRow *row, ItemPointer tid, void *listener);

typedef struct PageBuilder
{
	Relation table;
	RowOrigin origin;
	bool reuse_space;	/* ask the free space map */
	RoomFigure *figure; /* NULL unless the table keeps room */
	Size room;			/* to leave on the next page */
	BufferAccessStrategy strategy;
	RowQueue queue;
	int64 uncounted_rows; /* written, and not yet in the statistics */
	bool skips_settling;
	List *undecoded; /* UndecodedRows that another subtransaction wrote */

	RowWritten row_written;
	void *listener;
	ItemPointerData *tids; /* of the rows that the listener has yet to hear of */
	int tid_count;
} PageBuilder;

extern bool thermos_batch_loads;

extern bool page_builder_can_write(Relation table, int options);
extern void page_builder_init(PageBuilder *builder, Relation table, CommandId command,
							  int options, BufferAccessStrategy strategy, int pages);
extern void page_builder_listen(PageBuilder *builder, RowWritten row_written,
								void *listener);
extern void page_builder_add_toasted(PageBuilder *builder, TupleTableSlot *slot);
extern void page_builder_write_full_pages(PageBuilder *builder);
extern void page_builder_flush(PageBuilder *builder);
extern void page_builder_finish(PageBuilder *builder);

/* Returns false, and takes nothing, if the row needs the toaster. */
static inline bool
page_builder_add(PageBuilder *builder, TupleTableSlot *slot)
{
	if (!row_queue_add_slot(&builder->queue, slot))
		return false;
	if (row_queue_is_full(&builder->queue))
		page_builder_write_full_pages(builder);
	return true;
}

#endif
