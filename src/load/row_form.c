/*
 * Forming a row from its values; see row_form.h.
 *
 * Columns are aligned by their offset in the tuple.  The row itself lies at any
 * even address, so every store goes through memcpy().
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"

#include "load/row_form.h"

struct ColumnLayout
{
	int16 length; /* -1 for a varlena */
	uint8 alignment;
	bool by_value;
	bool may_be_short; /* may have a one-byte varlena header */
};

/* The columns that have been written so far. */
typedef struct RowData
{
	char *start;
	Size length;
	Size limit;
} RowData;

ColumnLayout *
row_form_plan(TupleDesc columns, MemoryContext memory)
{
	ColumnLayout *layout =
		MemoryContextAlloc(memory, columns->natts * sizeof(ColumnLayout));

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		layout[i] = (ColumnLayout){
			.length = column->attlen,
			.alignment = att_align_nominal(1, column->attalign),
			.by_value = column->attbyval,
			.may_be_short = column->attstorage != TYPSTORAGE_PLAIN,
		};
	}
	return layout;
}

/* Returns where the next value goes, or NULL if the row would be too long. */
static inline char *
reserve(RowData *data, Size alignment, Size length)
{
	Size offset = TYPEALIGN(alignment, data->length);

	if (unlikely(offset + length > data->limit))
		return NULL;

	/* Readers tell padding from a short varlena header by its being zero. */
	memset(data->start + data->length, 0, MAXIMUM_ALIGNOF);
	data->length = offset + length;
	return data->start + offset;
}

static inline bool
append_bytes(RowData *data, Size alignment, const void *bytes, Size length)
{
	char *place = reserve(data, alignment, length);

	if (place != NULL)
		memcpy(place, bytes, length);
	return place != NULL;
}

static inline bool
append_by_value(RowData *data, const ColumnLayout *column, Datum value)
{
	Size alignment = column->alignment;

	if (column->length == sizeof(int32))
		return append_bytes(data, alignment, &(int32){DatumGetInt32(value)},
							sizeof(int32));
	if (column->length == sizeof(Datum))
		return append_bytes(data, alignment, &value, sizeof(Datum));
	if (column->length == sizeof(int16))
		return append_bytes(data, alignment, &(int16){DatumGetInt16(value)},
							sizeof(int16));
	return append_bytes(data, alignment, &(char){DatumGetChar(value)}, sizeof(char));
}

static inline bool
append_shortened(RowData *data, struct varlena *value)
{
	Size length = VARATT_CONVERTED_SHORT_SIZE(value);
	char *place = reserve(data, 1, length);

	if (place == NULL)
		return false;
	SET_VARSIZE_SHORT(place, length);
	memcpy(place + VARHDRSZ_SHORT, VARDATA(value), length - VARHDRSZ_SHORT);
	return true;
}

static inline bool
append_flat(RowData *data, const ColumnLayout *column, struct varlena *value)
{
	if (VARATT_IS_SHORT(value))
		return append_bytes(data, 1, value, VARSIZE_SHORT(value));
	if (column->may_be_short && VARATT_CAN_MAKE_SHORT(value))
		return append_shortened(data, value);
	return append_bytes(data, column->alignment, value, VARSIZE(value));
}

/* A pointer to a value that lies elsewhere is for the toaster. */
static inline bool
append_varlena(RowData *data, const ColumnLayout *column, struct varlena *value)
{
	bool is_pointer = VARATT_IS_EXTERNAL(value);
	bool fits;

	if (unlikely(is_pointer))
	{
		if (!VARATT_IS_EXTERNAL_EXPANDED(value))
			return false;
		value = detoast_external_attr(value);
	}
	fits = append_flat(data, column, value);
	if (unlikely(is_pointer))
		pfree(value);
	return fits;
}

/* Returns the length of the tuple's header. */
static Size
form_null_bitmap(const bool *is_null, int columns, bits8 *bitmap)
{
	Size header_length = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(columns));

	memset(bitmap, 0, header_length - SizeofHeapTupleHeader);
	for (int i = 0; i < columns; i++)
		bitmap[i / BITS_PER_BYTE] |= (bits8) (!is_null[i] << (i % BITS_PER_BYTE));
	return header_length;
}

/*
 * Form the slot's values at row.  Returns false if the tuple would be longer than
 * longest, or would hold a TOAST pointer.  There must be space for a tuple of that
 * length at row.
 */
bool
row_form(const ColumnLayout *layout, TupleTableSlot *slot, Size longest,
		 xl_multi_insert_tuple *row)
{
	int columns = slot->tts_tupleDescriptor->natts;
	const Datum *values = slot->tts_values;
	const bool *is_null = slot->tts_isnull;
	char *after_header = (char *) row + SizeOfMultiInsertTuple;
	Size header_length = MAXALIGN(SizeofHeapTupleHeader);
	uint16 infomask = 0;
	RowData data;

	slot_getallattrs(slot);
	memset(after_header, 0, header_length - SizeofHeapTupleHeader);
	if (memchr(is_null, true, columns) != NULL)
	{
		header_length = form_null_bitmap(is_null, columns, (bits8 *) after_header);
		infomask |= HEAP_HASNULL;
	}

	data = (RowData){.start = after_header + header_length - SizeofHeapTupleHeader,
					 .limit = longest - header_length};
	for (int i = 0; i < columns; i++)
	{
		const ColumnLayout *column = &layout[i];
		bool fits;

		if (is_null[i])
			continue;
		if (column->by_value)
			fits = append_by_value(&data, column, values[i]);
		else if (column->length > 0)
			fits = append_bytes(&data, column->alignment, DatumGetPointer(values[i]),
								column->length);
		else
		{
			/* No table has a cstring column. */
			Assert(column->length == -1);
			fits = append_varlena(&data, column,
								  (struct varlena *) DatumGetPointer(values[i]));
			infomask |= HEAP_HASVARWIDTH;
		}
		if (unlikely(!fits))
			return false;
	}

	row->datalen = header_length + data.length - SizeofHeapTupleHeader;
	row->t_infomask2 = columns;
	row->t_infomask = infomask;
	row->t_hoff = header_length;
	return true;
}
