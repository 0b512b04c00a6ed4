/*
 * Forming a row from its values in one pass, in the format of a MULTI_INSERT
 * record.  The bytes are those that heap would store.
 *
 * heap_fill_tuple() would need a pass to measure the row first, and a copy afterwards.
 */
#ifndef THERMOS_LOAD_ROW_FORM_H
#define THERMOS_LOAD_ROW_FORM_H

#include "access/heapam_xlog.h"
#include "executor/tuptable.h"

typedef struct ColumnLayout ColumnLayout;

extern ColumnLayout *row_form_plan(TupleDesc columns, MemoryContext memory);
extern bool row_form(const ColumnLayout *layout, TupleTableSlot *slot, Size longest,
					 xl_multi_insert_tuple *row);

#endif
