/*
 * Do the bytes of a page or a tuple add up?  These serve tables and indexes alike.
 * Each returns what is wrong, as a sentence, or NULL.
 */
#ifndef THERMOS_CHECK_LAYOUT_H
#define THERMOS_CHECK_LAYOUT_H

#include "access/tupdesc.h"
#include "storage/bufpage.h"

/* The data area of a heap tuple or an index tuple. */
typedef struct StoredColumns
{
	TupleDesc descriptor;
	int count;
	const bits8 *null_bitmap; /* NULL if none is null */
	const char *data;
	Size length;
	bool may_vary_in_width;
	bool may_be_external;
	bool toasted; /* result: some value is compressed or external */
} StoredColumns;

extern const char *page_header_flaw(Page page, Size special_size);
extern const char *item_flaw(Page page, ItemId item, Size minimum_length);
extern const char *columns_flaw(StoredColumns *columns);

#endif
