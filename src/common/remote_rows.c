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

/* The query sees the table as $1 and the text as $2, and none of the caller's schemas. */
static bool
finds_a_row(const char *query, Oid table, const char *text)
{
	Oid types[] = {REGCLASSOID, TEXTOID};
	Datum values[] = {ObjectIdGetDatum(table), CStringGetTextDatum(text)};
	int settings_level = NewGUCNestLevel();
	bool found;

	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	SPI_connect();
	if (SPI_execute_with_args(query, lengthof(types), types, values, NULL, true, 1) !=
		SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", query);
	found = SPI_processed > 0;
	SPI_finish();
	AtEOXact_GUC(false, settings_level);
	return found;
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
	return !finds_a_row(
		"SELECT FROM run_command_on_placements($1,"
		" 'SELECT amname FROM pg_catalog.pg_class c, pg_catalog.pg_am a"
		" WHERE a.oid = relam AND c.oid = %L::pg_catalog.regclass', false)"
		" WHERE result <> $2",
		table, access_method);
}
