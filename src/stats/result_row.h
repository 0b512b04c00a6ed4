/*
 * Returning one row from a function with OUT parameters.
 */
#ifndef THERMOS_STATS_RESULT_ROW_H
#define THERMOS_STATS_RESULT_ROW_H

#include "access/htup_details.h"
#include "funcapi.h"

static inline Datum
result_row_of(FunctionCallInfo call, Datum *values, bool *isnull, int count)
{
	TupleDesc columns;

	if (get_call_result_type(call, NULL, &columns) != TYPEFUNC_COMPOSITE ||
		columns->natts != count)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the thermos extension and its library do not match"),
						errhint("Run ALTER EXTENSION thermos UPDATE.")));
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, isnull));
}

#endif
