/*
 * Asking TimescaleDB and Citus about a table; see remote_rows.h.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "common/remote_rows.h"
#include "common/remote_sql.h"

#define OF_TABLE(pairs)                                                                \
	"SELECT compressed FROM (" pairs ") pairs (chunk, compressed) WHERE chunk = $1"    \
	" OR chunk IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = $1) ORDER BY 1"

/*
 * The query sees the table as $1 and the text as $2, and none of the caller's schemas.
 * If "oids" is given, it receives the first column of every row.
 */
static bool
run_query(const char *query, Oid table, const char *text, List **oids)
{
	MemoryContext outer = CurrentMemoryContext;
	Oid types[] = {REGCLASSOID, TEXTOID};
	Datum values[] = {ObjectIdGetDatum(table), CStringGetTextDatum(text)};
	int settings_level = NewGUCNestLevel();
	bool found;

	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	SPI_connect();
	if (SPI_execute_with_args(query, lengthof(types), types, values, NULL, true, 0) !=
		SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", query);
	found = SPI_processed > 0;
	for (uint64 row = 0; oids != NULL && row < SPI_processed; row++)
	{
		bool is_null;
		Datum oid =
			SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1, &is_null);
		MemoryContext inner = MemoryContextSwitchTo(outer);

		*oids = lappend_oid(*oids, DatumGetObjectId(oid));
		MemoryContextSwitchTo(inner);
	}
	SPI_finish();
	AtEOXact_GUC(false, settings_level);
	return found;
}

static bool
finds_a_row(const char *query, Oid table, const char *text)
{
	return run_query(query, table, text, NULL);
}

bool
table_is_hypertable(Oid table)
{
	return OidIsValid(get_extension_oid("timescaledb", true)) &&
		   finds_a_row(
			   "SELECT FROM _timescaledb_catalog.hypertable, pg_class c, pg_namespace n"
			   " WHERE c.oid = $1 AND n.oid = c.relnamespace"
			   " AND (schema_name, table_name) = (nspname, relname)",
			   table, "");
}

List *
compressed_tables_of(Oid table)
{
	List *tables = NIL;

	if (!OidIsValid(get_extension_oid("timescaledb", true)))
		return NIL;
	if (finds_a_row("SELECT WHERE " HAS_COMPRESS_RELID, table, ""))
		run_query(OF_TABLE(COMPRESSED_BY_RELID), table, "", &tables);
	else
		run_query(OF_TABLE(COMPRESSED_BY_CHUNK_ID), table, "", &tables);
	return tables;
}

bool
table_has_shards(Oid table)
{
	return OidIsValid(get_extension_oid("citus", true)) &&
		   finds_a_row("SELECT FROM pg_dist_partition WHERE logicalrelid = $1", table,
					   "");
}

bool
shards_all_use(Oid table, const char *access_method)
{
	return !finds_a_row("SELECT FROM run_command_on_placements($1, " ASK_SHARDS_METHOD
						", false)"
						" WHERE result <> $2",
						table, access_method);
}
