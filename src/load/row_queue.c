/*
 * Forming rows in the queue; see row_queue.h.
 */
#include "postgres.h"

#include "access/heaptoast.h"

#include "load/row_queue.h"

/* A queued row's header is this much shorter than a tuple's. */
#define HEADER_SAVING (SizeofHeapTupleHeader - SizeOfMultiInsertTuple)
#define BARE_HEADER MAXALIGN(SizeofHeapTupleHeader)

StaticAssertDecl(HEADER_SAVING % MAXIMUM_ALIGNOF == 0,
				 "a queued row that is aligned must have aligned columns");

static void
plan_fixed_columns(RowQueue *queue, TupleDesc columns)
{
	Size offset = 0;

	for (int i = 0; i < columns->natts; i++)
		if (!TupleDescAttr(columns, i)->attbyval ||
			TupleDescAttr(columns, i)->attisdropped)
			return;

	queue->fixed = palloc(columns->natts * sizeof(FixedColumn));
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		offset = att_align_nominal(offset, column->attalign);
		queue->fixed[i] = (FixedColumn){(int16) offset, column->attlen};
		offset += column->attlen;
	}
	queue->fixed_length = BARE_HEADER + offset;
}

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
	plan_fixed_columns(queue, columns);
}

void
row_queue_free(RowQueue *queue)
{
	pfree(queue->memory);
	if (queue->fixed != NULL)
		pfree(queue->fixed);
}

/* Complete the row whose null bitmap and columns are already at the tail. */
static inline void
push_row(RowQueue *queue, Size length, int columns, uint16 infomask, Size header_length)
{
	QueuedRow *row = (QueuedRow *) queue->tail;

	row->datalen = length - SizeofHeapTupleHeader;
	row->t_infomask2 = columns;
	row->t_infomask = (infomask & ~HEAP_XACT_MASK) | HEAP_XMAX_INVALID;
	row->t_hoff = header_length;
	*queued_row_end(row) = 0; /* padding is logged too */

	queue->room_needed += row_queue_room_for(queue, row);
	queue->tail = (char *) queued_row_next(row);
}

/* Only the column count is kept of t_infomask2, which drops the WARM marks. */
static inline void
copy_tuple(RowQueue *queue, HeapTuple tuple)
{
	HeapTupleHeader header = tuple->t_data;

	memcpy(queue->tail + SizeOfMultiInsertTuple,
		   (char *) header + SizeofHeapTupleHeader,
		   tuple->t_len - SizeofHeapTupleHeader);
	push_row(queue, tuple->t_len, HeapTupleHeaderGetNatts(header), header->t_infomask,
			 header->t_hoff);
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

/* Unlike store_att_byval(), this needs no alignment. */
static inline void
store_fixed_column(char *place, Datum value, int length)
{
	if (length == sizeof(int32))
		memcpy(place, &(int32){DatumGetInt32(value)}, sizeof(int32));
	else if (length == sizeof(Datum))
		memcpy(place, &value, sizeof(Datum));
	else if (length == sizeof(int16))
		memcpy(place, &(int16){DatumGetInt16(value)}, sizeof(int16));
	else
		*place = DatumGetChar(value);
}

static void
form_fixed_row(RowQueue *queue, const Datum *values, int columns)
{
	char *data = queue->tail + BARE_HEADER - HEADER_SAVING;

	memset(queue->tail, 0, queue->fixed_length - HEADER_SAVING);
	for (int i = 0; i < columns; i++)
		store_fixed_column(data + queue->fixed[i].offset, values[i],
						   queue->fixed[i].length);
	push_row(queue, queue->fixed_length, columns, 0, BARE_HEADER);
}

static bool
form_any_row(RowQueue *queue, TupleTableSlot *slot, bool has_null)
{
	TupleDesc columns = slot->tts_tupleDescriptor;
	Size header_length =
		MAXALIGN(SizeofHeapTupleHeader + (has_null ? BITMAPLEN(columns->natts) : 0));
	Size data_length =
		heap_compute_data_size(columns, slot->tts_values, slot->tts_isnull);
	Size length = header_length + data_length;
	uint16 infomask = 0;

	/* heap_fill_tuple() aligns columns by their address. */
	char *aligned = queue->memory + MAXALIGN(queue->tail - queue->memory);

	if (length > queue->longest_plain)
		return false;

	memset(aligned, 0, length - HEADER_SAVING);
	heap_fill_tuple(columns, slot->tts_values, slot->tts_isnull,
					aligned + header_length - HEADER_SAVING, data_length, &infomask,
					has_null ? (bits8 *) aligned + SizeOfMultiInsertTuple : NULL);
	if (infomask & HEAP_HASEXTERNAL)
		return false;

	if (aligned != queue->tail)
		memmove(queue->tail, aligned, length - HEADER_SAVING);
	push_row(queue, length, columns->natts, infomask, header_length);
	return true;
}

static pg_noinline bool
form_row(RowQueue *queue, TupleTableSlot *slot)
{
	int columns = slot->tts_tupleDescriptor->natts;
	bool has_null;

	slot_getallattrs(slot);
	has_null = memchr(slot->tts_isnull, true, columns) != NULL;
	if (has_null || queue->fixed == NULL || queue->fixed_length > queue->longest_plain)
		return form_any_row(queue, slot, has_null);

	form_fixed_row(queue, slot->tts_values, columns);
	return true;
}

/* The tuple that a slot holds, perhaps on a page; NULL if it has only values. */
HeapTuple
slot_stored_tuple(TupleTableSlot *slot)
{
	if (TTS_IS_BUFFERTUPLE(slot) || TTS_IS_HEAPTUPLE(slot))
		return ((HeapTupleTableSlot *) slot)->tuple;
	if (TTS_IS_MINIMALTUPLE(slot) && ((MinimalTupleTableSlot *) slot)->mintuple != NULL)
		return ((MinimalTupleTableSlot *) slot)->tuple;
	return NULL;
}

/* Returns false, and adds nothing, if the row needs the toaster. */
bool
row_queue_add_slot(RowQueue *queue, TupleTableSlot *slot)
{
	HeapTuple tuple = slot_stored_tuple(slot);

	Assert(!row_queue_is_full(queue));

	/* Columns that a tuple lacks would take on this table's defaults. */
	if (tuple == NULL ||
		HeapTupleHeaderGetNatts(tuple->t_data) != slot->tts_tupleDescriptor->natts)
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
