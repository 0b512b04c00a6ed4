/*
 * Telling the settle worker of the TOAST pages that a row has filled (T4).
 */
#ifndef THERMOS_SETTLE_TOAST_H
#define THERMOS_SETTLE_TOAST_H

#include "common/table.h"

extern void settle_note_toast(Relation table, Size bytes);
extern void settle_note_toast_of_update(Relation table, HeapTuple version);
extern Size toast_bytes_at_most(Relation table, HeapTuple row);

/* Heap has just stored this new row's large values, if it has any. */
static inline void
settle_note_toast_of_row(Relation table, HeapTuple row)
{
	if (unlikely(row_has_large_values(row)))
		settle_note_toast(table, toast_bytes_at_most(table, row));
}

/*
 * Is this the first page that the TOAST table has gained since its last vacuum?  Neither the
 * worker nor our vacuum sets that one all-visible.
 *
 * Heap's vacuum scales the row count up to the table's new size only if it reads two pages,
 * and it always reads the last.  A count that stayed too low would bring autovacuum back
 * for every few deleted chunks.
 */
static inline bool
toast_page_is_left_to_heap(Relation toast, BlockNumber block)
{
	return block == (BlockNumber) toast->rd_rel->relpages;
}

#endif
