/*
 * Rows that wait for a page, in private memory.
 *
 * They lie end to end in the format of a MULTI_INSERT record, so that any run
 * of them can be logged from where it is.  They name no transaction yet.
 */
#ifndef THERMOS_LOAD_ROW_QUEUE_H
#define THERMOS_LOAD_ROW_QUEUE_H

#include "access/heapam_xlog.h"
#include "access/htup_details.h"
#include "executor/tuptable.h"
#include "utils/rel.h"

#include "load/row_form.h"

typedef xl_multi_insert_tuple QueuedRow;

typedef struct RowQueue
{
	char *memory;
	char *head; /* the first row that has no page yet */
	char *tail; /* where the next row goes */
	Size capacity;
	Size page_room;		  /* what fillfactor leaves of an empty page */
	Size room_needed;	  /* by the rows from head on; see row_queue_room_for() */
	Size longest_plain;	  /* a longer row needs the toaster */
	ColumnLayout *layout; /* NULL until a row comes as values */
} RowQueue;

extern void row_queue_init(RowQueue *queue, Relation table, Size capacity);
extern void row_queue_free(RowQueue *queue);
extern bool row_queue_add_slot(RowQueue *queue, TupleTableSlot *slot);
extern void row_queue_add_tuple(RowQueue *queue, HeapTuple tuple);
extern void row_queue_compact(RowQueue *queue);
extern void queued_row_to_tuple(const QueuedRow *row, PGAlignedBlock *space,
								HeapTuple tuple);

static inline bool
row_queue_is_empty(const RowQueue *queue)
{
	return queue->head == queue->tail;
}

/* A queue that is not full has space for any one row. */
static inline bool
row_queue_is_full(const RowQueue *queue)
{
	return queue->room_needed >= queue->capacity ||
		   queue->tail >= queue->memory + queue->capacity;
}

static inline Size
queued_row_length(const QueuedRow *row)
{
	return SizeofHeapTupleHeader + row->datalen;
}

static inline char *
queued_row_end(const QueuedRow *row)
{
	return (char *) row + SizeOfMultiInsertTuple + row->datalen;
}

static inline QueuedRow *
queued_row_next(const QueuedRow *row)
{
	return (QueuedRow *) ((char *) row +
						  SHORTALIGN(SizeOfMultiInsertTuple + row->datalen));
}

/*
 * How much of page_room a row uses.  No page takes rows worth more than
 * page_room, so room_needed gives a lower bound on the pages to come.
 */
static inline Size
row_queue_room_for(const RowQueue *queue, const QueuedRow *row)
{
	return Min(MAXALIGN(queued_row_length(row)) + sizeof(ItemIdData), queue->page_room);
}

/* Write all of the row but its transaction fields and t_ctid. */
static inline void
queued_row_unpack(const QueuedRow *row, HeapTupleHeader header)
{
	header->t_infomask2 = row->t_infomask2;
	header->t_infomask = row->t_infomask;
	header->t_hoff = row->t_hoff;
	memcpy((char *) header + SizeofHeapTupleHeader,
		   (const char *) row + SizeOfMultiInsertTuple, row->datalen);
}

#endif
