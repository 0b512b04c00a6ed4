/*
 * The functions that thermos--0.1.sql names.  Every installation runs that script, and a
 * database that awaits ALTER EXTENSION thermos UPDATE still advises with them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type_d.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "advise/statements.h"
#include "warm/index_rules.h"

PG_FUNCTION_INFO_V1(thermos_statement_updates);

/* Which columns each statement assigns. */
Datum
thermos_statement_updates(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *writes;
	ListCell *write_cell;

	InitMaterializedSRF(fcinfo, 0);
	writes = statements_read();
	foreach(write_cell, writes)
	{
		const SeenWrite *write = lfirst(write_cell);
		ArrayBuildState *columns =
			initArrayResult(TEXTOID, CurrentMemoryContext, false);
		bool isnull[] = {write->schema == NULL, false, false, false, false};
		Datum values[lengthof(isnull)];
		ListCell *cell;

		if (write->assigned == NIL || write->rows == 0)
			continue;
		foreach(cell, write->assigned)
			accumArrayResult(columns, CStringGetTextDatum(strVal(lfirst(cell))), false,
							 TEXTOID, CurrentMemoryContext);
		values[0] = CStringGetTextDatum(isnull[0] ? "" : write->schema);
		values[1] = CStringGetTextDatum(write->table);
		values[2] = makeArrayResult(columns, CurrentMemoryContext);
		values[3] = Int64GetDatum((int64) write->calls);
		values[4] = Int64GetDatum((int64) write->rows);
		tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(thermos_index_is_trusted);

/* May a WARM update rely on the index's functions?  Null if it is no index. */
Datum
thermos_index_is_trusted(PG_FUNCTION_ARGS)
{
	HeapTuple class_row = SearchSysCacheCopy1(RELOID, PG_GETARG_DATUM(0));
	HeapTuple index_row = SearchSysCacheCopy1(INDEXRELID, PG_GETARG_DATUM(0));
	WarmIndexRules rules;

	if (class_row == NULL || index_row == NULL)
		PG_RETURN_NULL();
	rules = warm_index_rules(((Form_pg_class) GETSTRUCT(class_row))->relam, index_row);
	PG_RETURN_BOOL(warm_functions_are_trusted(rules.vetted) && !rules.follows_settings);
}

PG_FUNCTION_INFO_V1(thermos_option_as_integer);

/* A storage parameter as the server reads it.  Null if it is no integer. */
Datum
thermos_option_as_integer(PG_FUNCTION_ARGS)
{
	int value;

	if (!parse_int(text_to_cstring(PG_GETARG_TEXT_PP(0)), &value, 0, NULL))
		PG_RETURN_NULL();
	PG_RETURN_INT32(value);
}
