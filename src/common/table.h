/*
 * Recognising a thermos table, and the tuple in a slot.
 */
#ifndef THERMOS_COMMON_TABLE_H
#define THERMOS_COMMON_TABLE_H

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/tableam.h"
#include "utils/rel.h"

/* Both are filled in when the library loads. */
extern TableAmRoutine thermos_routine;
extern const TableAmRoutine *heap_routine;

static inline bool
is_thermos_table(Relation relation)
{
	return relation->rd_tableam == &thermos_routine;
}

/* Perhaps on a page.  NULL if the slot holds only values. */
static inline HeapTuple
slot_stored_tuple(TupleTableSlot *slot)
{
	if (TTS_IS_BUFFERTUPLE(slot) || TTS_IS_HEAPTUPLE(slot))
		return ((HeapTupleTableSlot *) slot)->tuple;
	if (TTS_IS_MINIMALTUPLE(slot) && ((MinimalTupleTableSlot *) slot)->mintuple != NULL)
		return ((MinimalTupleTableSlot *) slot)->tuple;
	return NULL;
}

/* Would heap look for something to compress, or to move out of this new row? */
static inline bool
row_has_large_values(HeapTuple row)
{
	return row->t_len > TOAST_TUPLE_THRESHOLD || HeapTupleHasExternal(row);
}

/* Is this value of variable length a pointer into that TOAST table? */
static inline bool
value_points_into(Datum value, Oid toast_id)
{
	struct varatt_external pointer;

	if (!VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)))
		return false;
	VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(value));
	return pointer.va_toastrelid == toast_id;
}

#endif
