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

/* The test that heap_update makes for HOT: the same stored bytes. */
static inline bool
warm_same_value(Form_pg_attribute column, Datum a, Datum b)
{
	return column->attbyval ? a == b : datumIsEqual(a, b, false, column->attlen);
}

extern bool warm_same_columns(TupleDesc desc, HeapTuple a, HeapTuple b,
							  const Bitmapset *columns);
extern bool warm_any_column_toasted(TupleDesc desc, HeapTuple version,
									const Bitmapset *columns);
extern Bitmapset *warm_definition_columns(HeapTuple pg_index_row, int attribute_count);
extern Bitmapset *warm_index_columns(Relation index);
extern Bitmapset *warm_index_inputs(Relation index);
extern Bitmapset *warm_detoasted_columns(HeapTuple pg_index_row);

#endif
