/*
 * What thermos_advise cannot work out in SQL.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "catalog/pg_type_d.h"
#include "commands/defrem.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "compat/admin.h"
#include "compat/heap.h"
#include "warm/columns.h"
#include "warm/index_rules.h"

/*
 * Returns a copy of the index's row in pg_index, and its access method, or NULL if there
 * is no such index.  Opening the index would wait for REINDEX and other DDL.  As we hold
 * no lock, it can vanish between any two lookups.
 */
static HeapTuple
look_up_index(Oid index, Oid *method)
{
	HeapTuple class_row;

	/* Taking a lock would have brought the caches up to date. */
	AcceptInvalidationMessages();
	class_row = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
	if (class_row == NULL)
		return NULL;
	*method = ((Form_pg_class) GETSTRUCT(class_row))->relam;
	ReleaseSysCache(class_row);
	return SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
}

/* Is it one of the indexes that decide whether an update is HOT or WARM? */
static bool
concerns_updates(const FormData_pg_index *index, Oid method)
{
	const IndexAmRoutine *routine = GetIndexAmRoutineByAmId(method, true);

	return index->indislive && routine != NULL && !compat_method_summarizes(routine);
}

/* The word that goes before "index" in the advice, or NULL. */
static const char *
name_of_obstacle(WarmObstacle obstacle, Oid method)
{
	switch (obstacle)
	{
		case WARM_OBSTACLE_NONE:
			break;
		case WARM_OBSTACLE_INVALID:
			return "invalid";
		case WARM_OBSTACLE_WHOLE_ROW:
			return "whole-row";
		case WARM_OBSTACLE_SETTINGS:
			return "setting-dependent";
		case WARM_OBSTACLE_METHOD:
			return get_am_name(method);
		case WARM_OBSTACLE_EXCLUSION:
			return "exclusion";
		case WARM_OBSTACLE_UNIQUE:
			return "unique";
	}
	return NULL;
}

static Datum
column_numbers(const Bitmapset *columns)
{
	ArrayBuildState *numbers = initArrayResult(INT2OID, CurrentMemoryContext, false);
	int member = -1;

	while ((member = bms_next_member(columns, member)) >= 0)
		accumArrayResult(numbers, Int16GetDatum((int16) MEMBER_COLUMN(member)), false,
						 INT2OID, CurrentMemoryContext);
	return makeArrayResult(numbers, CurrentMemoryContext);
}

PG_FUNCTION_INFO_V1(thermos_index_rules);

/*
 * What the writer would let a WARM update do to an index.  No row if the index is gone,
 * or has no bearing on updates.  The columns are:
 *
 * reads: the table's columns that concern it. 0 stands for any update. keys: those that
 * can move its entry, rather than change only an included value. obstacle: why it takes
 * no WARM entry, or null if it does. allows_same_entry: may its columns change if its
 * entry stays as it was?
 */
Datum
thermos_index_rules(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Oid method = InvalidOid;
	HeapTuple row = look_up_index(PG_GETARG_OID(0), &method);
	Form_pg_index index = row != NULL ? (Form_pg_index) GETSTRUCT(row) : NULL;
	WarmIndexRules rules;
	const char *obstacle;
	bool is_trusted;
	Datum values[4];
	bool isnull[lengthof(values)] = {0};

	InitMaterializedSRF(fcinfo, 0);
	if (index == NULL || !concerns_updates(index, method))
		return (Datum) 0;

	rules = warm_index_rules(method, row);
	is_trusted = warm_functions_are_trusted(rules.vetted);
	obstacle = name_of_obstacle(rules.obstacle, method);
	if (obstacle == NULL && !is_trusted)
		obstacle = "unvetted";

	values[0] = column_numbers(rules.columns);
	values[1] = column_numbers(warm_definition_columns(row, index->indnkeyatts));
	isnull[2] = obstacle == NULL;
	values[2] = CStringGetTextDatum(isnull[2] ? "" : obstacle);
	values[3] = BoolGetDatum(rules.tolerance != WARM_NOTHING && is_trusted);
	tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(thermos_index_is_trusted);

/*
 * May a WARM update rely on the index's functions?  Null if it is no index.
 * thermos--0.1.sql names this, and its thermos_advise calls it.
 */
Datum
thermos_index_is_trusted(PG_FUNCTION_ARGS)
{
	Oid method = InvalidOid;
	HeapTuple row = look_up_index(PG_GETARG_OID(0), &method);
	WarmIndexRules rules;

	if (row == NULL)
		PG_RETURN_NULL();
	rules = warm_index_rules(method, row);
	PG_RETURN_BOOL(warm_functions_are_trusted(rules.vetted) && !rules.follows_settings);
}

PG_FUNCTION_INFO_V1(thermos_option_as_integer);

/*
 * A storage parameter is kept as it was typed, and no cast reads it as the server
 * does: 70.4, 0x46 and 0106 all mean 70.  Null if it is no integer.
 */
Datum
thermos_option_as_integer(PG_FUNCTION_ARGS)
{
	int value;

	if (!parse_int(text_to_cstring(PG_GETARG_TEXT_PP(0)), &value, 0, NULL))
		PG_RETURN_NULL();
	PG_RETURN_INT32(value);
}

PG_FUNCTION_INFO_V1(thermos_newpage_updates);

/*
 * The updates whose new version went to another page, or null if the server does not
 * count them.  thermos_advise has one definition for all versions, so it cannot ask itself.
 */
Datum
thermos_newpage_updates(PG_FUNCTION_ARGS)
{
	int64 count = compat_newpage_updates(PG_GETARG_OID(0));

	if (count < 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(count);
}
