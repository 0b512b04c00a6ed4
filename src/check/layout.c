/*
 * Bounds checks on pages and tuples; see check/layout.h.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/toast_compression.h"

#include "check/layout.h"

static const char *const overrun = "A column runs past the end of the tuple.";

const char *
page_header_flaw(Page page, Size special_size)
{
	PageHeader header = (PageHeader) page;

	if (PageGetPageSize(page) != BLCKSZ ||
		PageGetPageLayoutVersion(page) != PG_PAGE_LAYOUT_VERSION)
		return "The page header has the wrong size or version.";
	if (header->pd_special != BLCKSZ - special_size)
		return "The page's special space has the wrong size.";
	if (header->pd_lower < SizeOfPageHeaderData ||
		header->pd_lower > header->pd_upper || header->pd_upper > header->pd_special)
		return "The bounds of the page's free space are impossible.";
	return NULL;
}

/* For a line pointer with storage, on a page with a sound header. */
const char *
item_flaw(Page page, ItemId item, Size minimum_length)
{
	PageHeader header = (PageHeader) page;
	Size start = ItemIdGetOffset(item);
	Size length = ItemIdGetLength(item);

	if (start < header->pd_upper || start + length > header->pd_special)
		return "The line pointer leads outside the page's tuples.";
	if (start != MAXALIGN(start))
		return "The line pointer is misaligned.";
	if (length < minimum_length)
		return "The tuple is shorter than its header.";
	return NULL;
}

static const char *
external_flaw(const StoredColumns *columns, const char *value, Size room)
{
	struct varatt_external pointer;

	if (!columns->may_be_external)
		return "A value is out of line in a tuple that can have none such.";
	if (room < VARHDRSZ_EXTERNAL + sizeof(pointer))
		return overrun;
	if (VARTAG_EXTERNAL(value) != VARTAG_ONDISK)
		return "A TOAST pointer does not lead to disk.";

	memcpy(&pointer, VARDATA_EXTERNAL(value), sizeof(pointer));
	if (pointer.va_rawsize < VARHDRSZ ||
		VARATT_EXTERNAL_GET_EXTSIZE(pointer) > (uint32) (pointer.va_rawsize - VARHDRSZ))
		return "A TOAST pointer's sizes are impossible.";
	return NULL;
}

/* At least one byte of the value lies within the tuple. */
static const char *
varlena_flaw(StoredColumns *columns, const char *value, Size room)
{
	Size header_size = VARHDRSZ;

	if (VARATT_IS_EXTERNAL(value))
	{
		columns->toasted = true;
		return external_flaw(columns, value, room);
	}
	if (VARATT_IS_SHORT(value))
		return NULL;
	if (VARATT_IS_COMPRESSED(value))
	{
		columns->toasted = true;
		header_size = VARHDRSZ_COMPRESSED;
	}
	if (room < header_size || (uintptr_t) value != INTALIGN(value))
		return overrun;
	return VARSIZE(value) < header_size ? "A value is shorter than its header." : NULL;
}

const char *
columns_flaw(StoredColumns *columns)
{
	Size position = 0;

	for (int i = 0; i < columns->count; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns->descriptor, i);
		const char *value = columns->data + position;
		const char *flaw = NULL;
		Size room;

		if (columns->null_bitmap != NULL && att_isnull(i, columns->null_bitmap))
			continue;
		if (position >= columns->length)
			return overrun;
		position = att_align_pointer(position, column->attalign, column->attlen, value);
		if (position >= columns->length)
			return overrun;

		value = columns->data + position;
		room = columns->length - position;
		if (column->attlen < 0 && !columns->may_vary_in_width)
			flaw = "The tuple denies having a value of variable width, but has one.";
		else if (column->attlen == -1)
			flaw = varlena_flaw(columns, value, room);
		else if (column->attlen == -2 && memchr(value, '\0', room) == NULL)
			flaw = overrun;
		if (flaw != NULL)
			return flaw;

		position = att_addlength_pointer(position, column->attlen, value);
		if (position > columns->length)
			return overrun;
	}
	return NULL;
}
