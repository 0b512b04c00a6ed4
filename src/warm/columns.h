/*
 * Comparing versions column by column, without detoasting.
 */
#ifndef THERMOS_WARM_COLUMNS_H
#define THERMOS_WARM_COLUMNS_H

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "nodes/bitmapset.h"
#include "utils/datum.h"
#include "utils/rel.h"

/* Sets of columns are offset as the relcache's are, to hold system columns. */
#define COLUMN_MEMBER(attnum) ((attnum) - (FirstLowInvalidHeapAttributeNumber))
#define MEMBER_COLUMN(member) ((member) + (FirstLowInvalidHeapAttributeNumber))

/* Heap's own test for HOT.  The whole row, column 0, always counts as changed. */
static inline bool
warm_same_column(TupleDesc desc, HeapTuple a, HeapTuple b, int attnum)
{
	Form_pg_attribute column;
	Datum a_value;
	Datum b_value;
	bool a_null;
	bool b_null;

	if (attnum <= 0)
		return false;
	a_value = heap_getattr(a, attnum, desc, &a_null);
	b_value = heap_getattr(b, attnum, desc, &b_null);
	if (a_null || b_null)
		return a_null == b_null;
	column = TupleDescAttr(desc, attnum - 1);
	if (column->attbyval)
		return a_value == b_value;
	return datumIsEqual(a_value, b_value, false, column->attlen);
}

extern bool warm_same_columns(TupleDesc desc, HeapTuple a, HeapTuple b,
							  const Bitmapset *columns);
extern bool warm_any_column_toasted(TupleDesc desc, HeapTuple version,
									const Bitmapset *columns);
extern Bitmapset *warm_index_columns(Relation index);

#endif
