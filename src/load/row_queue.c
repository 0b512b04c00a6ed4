/*
 * Forming rows in the queue; see row_queue.h.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "utils/memutils.h"

#include "common/table.h"
#include "load/row_queue.h"

static bool
has_varlena_column(TupleDesc columns)
{
	for (int i = 0; i < columns->natts; i++)
		if (TupleDescAttr(columns, i)->attlen == -1)
			return true;
	return false;
}

void
row_queue_init(RowQueue *queue, Relation table, Size capacity)
{
	TupleDesc columns = RelationGetDescr(table);

	*queue = (RowQueue){.capacity = capacity};
	queue->memory = queue->head = queue->tail = palloc(capacity + BLCKSZ);
	queue->page_room = BLCKSZ - SizeOfPageHeaderData -
					   RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR);
	queue->longest_plain =
		has_varlena_column(columns) ? TOAST_TUPLE_THRESHOLD : MaxHeapTupleSize;
}

void
row_queue_free(RowQueue *queue)
{
	pfree(queue->memory);
	if (queue->layout != NULL)
		pfree(queue->layout);
}

/* Take in the row that has been written at the tail. */
static inline void
push_row(RowQueue *queue)
{
	QueuedRow *row = (QueuedRow *) queue->tail;

	row->t_infomask = (row->t_infomask & ~HEAP_XACT_MASK) | HEAP_XMAX_INVALID;
	*queued_row_end(row) = 0; /* padding is logged too */

	queue->room_needed += row_queue_room_for(queue, row);
	queue->tail = (char *) queued_row_next(row);
}

/* Only the column count is kept of t_infomask2, which drops the WARM marks. */
static inline void
copy_tuple(RowQueue *queue, HeapTuple tuple)
{
	HeapTupleHeader header = tuple->t_data;
	QueuedRow *row = (QueuedRow *) queue->tail;

	row->datalen = tuple->t_len - SizeofHeapTupleHeader;
	row->t_infomask2 = HeapTupleHeaderGetNatts(header);
	row->t_infomask = header->t_infomask;
	row->t_hoff = header->t_hoff;
	memcpy(queue->tail + SizeOfMultiInsertTuple,
		   (char *) header + SizeofHeapTupleHeader, row->datalen);
	push_row(queue);
}

/* For a tuple that has been through the toaster. */
void
row_queue_add_tuple(RowQueue *queue, HeapTuple tuple)
{
	Assert(!row_queue_is_full(queue));

	if (MAXALIGN(tuple->t_len) > MaxHeapTupleSize)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("row is too big: size %zu, maximum size %zu",
						(Size) MAXALIGN(tuple->t_len), (Size) MaxHeapTupleSize)));
	copy_tuple(queue, tuple);
}

/*
 * Form a row from the slot's values.  Like heap, this goes by the slot's descriptor,
 * which may be a query's and not the table's.
 */
static pg_noinline bool
form_row(RowQueue *queue, TupleTableSlot *slot)
{
	if (unlikely(queue->layout == NULL))
		queue->layout = row_form_plan(slot->tts_tupleDescriptor,
									  GetMemoryChunkContext(queue->memory));
	if (!row_form(queue->layout, slot, queue->longest_plain, (QueuedRow *) queue->tail))
		return false;
	push_row(queue);
	return true;
}

/* Returns false, and adds nothing, if the row needs the toaster. */
bool
row_queue_add_slot(RowQueue *queue, TupleTableSlot *slot)
{
	HeapTuple tuple = slot_stored_tuple(slot);

	Assert(!row_queue_is_full(queue));

	if (tuple == NULL)
		return form_row(queue, slot);

	if (tuple->t_len > queue->longest_plain || HeapTupleHasExternal(tuple))
		return false;
	copy_tuple(queue, tuple);
	return true;
}

/* Forget the rows before head. */
void
row_queue_compact(RowQueue *queue)
{
	Size length = queue->tail - queue->head;

	memmove(queue->memory, queue->head, length);
	queue->head = queue->memory;
	queue->tail = queue->memory + length;
}

void
queued_row_to_tuple(const QueuedRow *row, PGAlignedBlock *space, HeapTuple tuple)
{
	*tuple = (HeapTupleData){.t_len = queued_row_length(row),
							 .t_data = (HeapTupleHeader) space->data};
	memset(tuple->t_data, 0, SizeofHeapTupleHeader);
	queued_row_unpack(row, tuple->t_data);
}
