/*
 * Choosing the tables of a database, and foreseeing which must be left.  The server has
 * the last word on privileges; they are tested here for the sake of a dry run.
 */
#include <stdlib.h>
#include <string.h>

#include "../../common/remote_sql.h"
#include "options.h"
#include "tables.h"
#include "text.h"

/*
 * $1 to $4 are arrays of OIDs, in the order of Selector, and $5 is the access method to
 * arrive at.  $6 has the tables to leave out.  The four gaps take what is asked of
 * TimescaleDB and Citus.
 *
 * A table that is named brings all its descendants.  A schema brings its tables'
 * partitions and chunks, wherever they are, but not inheritance children elsewhere.
 * For a check, a chunk brings the table of its compressed rows.
 *
 * A table is an extension's if it is a member, or has no parent and lies in a schema that
 * is one.  So are its descendants.  The chunks of a user's hypertable are the user's.
 */
#define TABLES_SQL                                                                     \
	"WITH RECURSIVE hypertables (oid) AS (%s),"                                        \
	" links (parent, child, is_compressed) AS (SELECT *, true FROM (%s) pairs"         \
	"  UNION ALL SELECT inhparent, inhrelid, false FROM pg_inherits),"                 \
	" sharded (oid) AS (%s),"                                                          \
	" selected (oid, is_named, is_excluded) AS ("                                      \
	"  SELECT c.oid, is_named, is_excluded FROM pg_class c, LATERAL (VALUES"           \
	"   (false, false, relnamespace = ANY ($1) OR $1 || $2::oid[] = '{}'),"            \
	"   (true, false, c.oid = ANY ($2)),"                                              \
	"   (false, true, relnamespace = ANY ($3)),"                                       \
	"   (true, true, c.oid = ANY ($4))) selector (is_named, is_excluded, applies)"     \
	"  WHERE applies AND (is_named OR relkind IN ('r', 'm', 'p', 'f')"                 \
	"   AND c.oid >= 16384 AND relnamespace <> 'pg_catalog'::regnamespace"             \
	"   AND relnamespace NOT IN (SELECT oid FROM pg_namespace"                         \
	"                            WHERE nspname = 'information_schema'))"               \
	"  UNION SELECT c.oid, is_named, is_excluded FROM selected s"                      \
	"  JOIN links ON parent = s.oid JOIN pg_class c ON c.oid = child"                  \
	"  WHERE is_named OR relispartition OR is_compressed"                              \
	"   OR s.oid IN (TABLE hypertables)),"                                             \
	" members AS (SELECT classid, objid, extname FROM pg_depend JOIN pg_extension e"   \
	"  ON e.oid = refobjid AND deptype = 'e'),"                                        \
	" extensions (oid, extname) AS ("                                                  \
	"  SELECT objid, extname FROM members WHERE classid = 'pg_class'::regclass"        \
	"  UNION SELECT c.oid, extname FROM pg_class c JOIN members"                       \
	"   ON (classid, objid) = ('pg_namespace'::regclass, relnamespace)"                \
	"   WHERE NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)"             \
	"  UNION SELECT inhrelid, extname FROM extensions e"                               \
	"   JOIN pg_inherits ON inhparent = e.oid)"                                        \
	"SELECT c.oid, format('%%I.%%I', nspname, relname) AS name, relkind,"              \
	" relpersistence, amname, is_named, extname, has_shards,"                          \
	" c.oid IN (TABLE hypertables) AS is_hypertable,"                                  \
	" CASE WHEN has_shards AND $5::text <> '' THEN %s END AS shards_differ,"           \
	" pg_has_role(relowner, 'USAGE') AS is_owner,"                                     \
	" has_schema_privilege(n.oid, 'USAGE') AS may_use_schema,"                         \
	" has_table_privilege(c.oid, 'SELECT') AS may_read,"                               \
	" row_security_active(c.oid) AS has_row_security"                                  \
	" FROM (SELECT oid, bool_or(is_named) AS is_named FROM selected"                   \
	"       WHERE oid NOT IN (SELECT unnest($6::oid[]))"                               \
	"       GROUP BY oid HAVING NOT bool_or(is_excluded)) s"                           \
	" JOIN pg_class c ON c.oid = s.oid JOIN pg_namespace n ON n.oid = relnamespace"    \
	" LEFT JOIN pg_am a ON a.oid = relam"                                              \
	" LEFT JOIN (SELECT oid, min(extname::text) AS extname FROM extensions"            \
	"            GROUP BY oid) e ON e.oid = c.oid,"                                    \
	" LATERAL (SELECT relkind = 'r' AND c.oid IN (TABLE sharded)) citus (has_shards)"  \
	" ORDER BY relhassubclass DESC, nspname, relname"

#define NO_TABLES "SELECT 0::oid WHERE false"
#define NO_PAIRS "SELECT 0::oid, 0::oid WHERE false"

#define HYPERTABLES                                                                    \
	"SELECT c.oid FROM _timescaledb_catalog.hypertable, pg_class c, pg_namespace n"    \
	" WHERE n.oid = relnamespace AND (schema_name, table_name) = (nspname, relname)"

#define SHARDED "SELECT logicalrelid::oid FROM pg_dist_partition"

/* A run that was stopped can leave a table's shards with both access methods. */
#define SHARDS_DIFFER                                                                  \
	"EXISTS (SELECT FROM run_command_on_placements(c.oid, " ASK_SHARDS_METHOD          \
	", false)"                                                                         \
	" WHERE result <> $5)"

/* One row of TABLES_SQL. */
typedef struct Row
{
	const PGresult *result;
	int number;
} Row;

static bool
is(Row row, const char *column)
{
	return field_is_true(row.result, row.number, column);
}

static const char *
text_of(Row row, const char *column)
{
	return field(row.result, row.number, column);
}

static bool
equals(Row row, const char *column, const char *value)
{
	return strcmp(text_of(row, column), value) == 0;
}

void
set_outcome(Table *table, Outcome outcome, char *reason)
{
	free(table->reason);
	table->outcome = outcome;
	table->reason = reason;
}

/*
 * Look up the names of one selector, and return their OIDs as an array's text.  A name
 * that matches nothing is an error, since a mistyped exclusion would go unnoticed.  But
 * under --all it may be another database's.
 */
static char *
find_oids(Session *session, Selector selector)
{
	const Names *list = &options.selected[selector];
	bool is_schema = selector == SCHEMA || selector == EXCLUDE_SCHEMA;
	const char *sql = is_schema ?
						  "SELECT pg_catalog.to_regnamespace($1)::pg_catalog.oid" :
						  "SELECT pg_catalog.to_regclass($1)::pg_catalog.oid";
	char *array = format("{}");

	for (int i = 0; i < list->count && array != NULL; i++)
	{
		PGresult *found = session_query_on_own_path(session, sql, list->names[i]);
		char *before = array;

		if (found == NULL)
			array = NULL;
		else if (!PQgetisnull(found, 0, 0))
			array = format("{%s%s%s", PQgetvalue(found, 0, 0),
						   before[1] == '}' ? "" : ",", before + 1);
		else if (options.all_databases)
			array = format("%s", before);
		else
		{
			session_fail(session,
						 format("%s \"%s\" does not exist",
								is_schema ? "schema" : "table", list->names[i]));
			array = NULL;
		}
		free(before);
		PQclear(found);
	}
	return array;
}

/* Only --table can select anything else. */
static bool
is_table(Row row)
{
	return strpbrk(text_of(row, "relkind"), "rmpf") != NULL;
}

/* Has the command nothing to say of this relation? */
static bool
is_beside_the_point(const Session *session, Row row)
{
	bool is_partitioned = equals(row, "relkind", "p");

	switch (options.command)
	{
		case CONVERT:
			/* From 17 on, it names the access method of its future partitions. */
			return is_partitioned && PQserverVersion(session->connection) < 170000;
		case REVERT:
			return !equals(row, "amname", "thermos") && !equals(row, "amname", "heap");
		case CHECK:
			break;
	}
	return is_partitioned || is(row, "is_hypertable");
}

/* Why no run could do anything about the relation, or NULL. */
static char *
reason_to_pass_over(const Session *session, Row row)
{
	if (equals(row, "relkind", "f"))
		return format("a foreign table; %s it on its own server", options.verb);
	if (equals(row, "relpersistence", "t"))
		return format("a temporary table of another session");
	if (!equals(row, "amname", "") && !equals(row, "amname", "heap") &&
		!equals(row, "amname", "thermos"))
		return format("uses access method %s", text_of(row, "amname"));
	if (options.command == CHECK && session->is_standby &&
		equals(row, "relpersistence", "u"))
		return format("an unlogged table, of which a standby has no copy");

	/* Its C code may read the table with heap's own functions, which would refuse. */
	if (options.command == CONVERT && !equals(row, "extname", "") &&
		!is(row, "is_named"))
		return format("belongs to extension %s; --table converts it all the same",
					  text_of(row, "extname"));
	return NULL;
}

static const char *
missing_privilege(Row row)
{
	if (options.command == CHECK)
	{
		if (!is(row, "may_read"))
			return "you may not read it";
		return is(row, "has_row_security") ? "row-level security applies to you" : NULL;
	}
	if (!is(row, "is_owner"))
		return "you are not its owner";
	return is(row, "may_use_schema") ? NULL : "you may not use its schema";
}

static void
foresee_outcome(const Session *session, Row row, Table *table)
{
	char *reason;

	if (!is_table(row))
		set_outcome(table, REFUSED, format("not a table or materialized view"));
	else if (options.command != CHECK && equals(row, "amname", options.method) &&
			 !is(row, "shards_differ"))
		set_outcome(table, UNCHANGED, NULL);
	else if ((reason = reason_to_pass_over(session, row)) != NULL)
		set_outcome(table, PASSED_OVER, reason);
	else if (missing_privilege(row) != NULL)
		set_outcome(table, REFUSED, format("%s", missing_privilege(row)));
}

bool
begin_selection(Session *session, Selection *selection)
{
	*selection = (Selection){.listed = format("{}")};
	for (int i = 0; i < SELECTOR_COUNT; i++)
	{
		if ((selection->named[i] = find_oids(session, i)) == NULL)
		{
			end_selection(selection);
			return false;
		}
	}
	return true;
}

void
end_selection(Selection *selection)
{
	for (int i = 0; i < SELECTOR_COUNT; i++)
		free(selection->named[i]);
	free(selection->listed);
}

/* TimescaleDB's own code reads compressed rows, so only a check goes there. */
static const char *
compressed_tables_sql(const Session *session)
{
	if (!session->has_timescaledb || options.command != CHECK)
		return NO_PAIRS;
	return session->has_compress_relid ? COMPRESSED_BY_RELID : COMPRESSED_BY_CHUNK_ID;
}

static PGresult *
query_tables(Session *session, const Selection *selection)
{
	char *const *oids = selection->named;
	char *sql =
		format(TABLES_SQL, session->has_timescaledb ? HYPERTABLES : NO_TABLES,
			   compressed_tables_sql(session), session->has_citus ? SHARDED : NO_TABLES,
			   session->has_citus ? SHARDS_DIFFER : "false");
	PGresult *result =
		session_query(session, sql, oids[SCHEMA], oids[TABLE], oids[EXCLUDE_SCHEMA],
					  oids[EXCLUDE_TABLE], options.method != NULL ? options.method : "",
					  selection->listed, NULL);

	free(sql);
	return result;
}

static void
remember_as_listed(Selection *selection, const Tables *list)
{
	size_t end = strlen(selection->listed) - 1;
	size_t size = end + list->count * strlen(",4294967295") + sizeof("}");
	char *array = must_have(realloc(selection->listed, size));

	for (int i = 0; i < list->count; i++)
		end += snprintf(array + end, size - end, "%s%s", end > 1 ? "," : "",
						list->tables[i].oid);
	snprintf(array + end, size - end, "}");
	selection->listed = array;
}

bool
list_tables(Session *session, Selection *selection, Tables *list)
{
	PGresult *result = query_tables(session, selection);

	if (result == NULL)
		return false;

	*list = (Tables){must_have(calloc(PQntuples(result) + 1, sizeof(Table))), 0};
	for (Row row = {result, 0}; row.number < PQntuples(result); row.number++)
	{
		Table *table = &list->tables[list->count];

		if (is_table(row) && is_beside_the_point(session, row))
			continue;
		table->oid = format("%s", text_of(row, "oid"));
		table->name = options.all_databases ?
						  format("%s.%s", session->database, text_of(row, "name")) :
						  format("%s", text_of(row, "name"));
		table->has_shards = is(row, "has_shards");
		foresee_outcome(session, row, table);
		list->count++;
	}
	PQclear(result);
	remember_as_listed(selection, list);
	return true;
}
