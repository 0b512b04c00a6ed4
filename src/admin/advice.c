/*
 * What thermos_advise cannot work out in SQL.
 */
#include "postgres.h"

#include "access/relation.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "warm/vetting.h"
#include "warm/warm.h"

PG_FUNCTION_INFO_V1(thermos_index_is_trusted);

/* May a WARM update rely on the index's functions?  Null if it is no index. */
Datum
thermos_index_is_trusted(PG_FUNCTION_ARGS)
{
	Relation index = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	bool is_index;
	bool is_trusted;

	if (index == NULL)
		PG_RETURN_NULL();
	is_index = index->rd_rel->relkind == RELKIND_INDEX;
	is_trusted =
		is_index && (warm_trust_index_functions || warm_index_is_vetted(index));
	relation_close(index, AccessShareLock);

	if (!is_index)
		PG_RETURN_NULL();
	PG_RETURN_BOOL(is_trusted);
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
