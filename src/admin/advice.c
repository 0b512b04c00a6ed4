/*
 * What thermos_advise cannot work out in SQL.
 */
#include "postgres.h"

#include "access/relation.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "admin/optional_source.h"
#include "compat/admin.h"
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
	is_trusted = is_index && !warm_index_follows_settings(index) &&
				 (warm_trust_index_functions || warm_index_is_vetted(index));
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

#define READ_WIDTH                                                                     \
	"SELECT sum(avg_width * (1 - null_frac))::float8 FROM pg_stats"                    \
	" WHERE schemaname = %s AND tablename = %s AND NOT inherited HAVING count(*) > 0"

PG_FUNCTION_INFO_V1(thermos_row_width);

/*
 * The average bytes of a row's values, or null if pg_stats does not tell this user.
 * Its definition sets search_path, on which the query relies.
 *
 * Were thermos_advise to name pg_stats itself, the extension would depend on that view,
 * and could be dropped with it.
 */
Datum
thermos_row_width(PG_FUNCTION_ARGS)
{
	char *query = psprintf(READ_WIDTH, quote_literal_cstr(NameStr(*PG_GETARG_NAME(0))),
						   quote_literal_cstr(NameStr(*PG_GETARG_NAME(1))));
	SPITupleTable *rows;
	bool isnull = true;
	float8 width = 0;

	SPI_connect();
	rows = optional_source_read(query);
	if (rows != NULL)
		width = DatumGetFloat8(SPI_getbinval(rows->vals[0], rows->tupdesc, 1, &isnull));
	SPI_finish();

	if (isnull)
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(width);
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
