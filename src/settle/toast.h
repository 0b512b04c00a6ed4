/*
 * Telling the settle worker of the TOAST pages that a row has filled (T4).
 */
#ifndef THERMOS_SETTLE_TOAST_H
#define THERMOS_SETTLE_TOAST_H

#include "common/table.h"

extern void settle_note_toast(Relation table, Size bytes);
extern Size toast_bytes_at_most(Relation table, HeapTuple row);

/* Heap has just stored this new row's large values, if it has any. */
static inline void
settle_note_toast_of_row(Relation table, HeapTuple row)
{
	if (unlikely(row_has_large_values(row)))
		settle_note_toast(table, toast_bytes_at_most(table, row));
}

#endif
