/*
 * One try at one table.  Each statement is a transaction of its own, and a call of the
 * extension with nothing else in it, as thermos_revert needs on a busy table.
 */
#include <stdlib.h>
#include <string.h>

#include "../../common/remote_sql.h"
#include "attempt.h"
#include "options.h"
#include "text.h"

#define FAULTS_SHOWN "20"

/* Locks not available, deadlocks, old snapshots, and conflicts with recovery. */
static const char busy_codes[] = "55P03 40P01 55006 40001";

/* Corrupt data, a corrupt index, and a missing file. */
static const char damage_codes[] = "XX001 XX002 58P01";

static bool
error_is_among(const Session *session, const char *codes)
{
	return session->sqlstate[0] != '\0' && strstr(codes, session->sqlstate) != NULL;
}

/* A DROP that we waited for can show as any of several errors, so ask the catalog. */
static bool
was_dropped(Session *session, const Table *table)
{
	PGresult *found =
		session_query(session, "SELECT FROM pg_class WHERE oid = $1", table->oid, NULL);
	bool is_gone = found != NULL && PQntuples(found) == 0;

	PQclear(found);
	return is_gone;
}

static void
set_outcome_from_error(Session *session, Table *table)
{
	Outcome outcome = REFUSED;

	if (stop_was_requested())
		return;
	if (error_is_among(session, busy_codes))
		outcome = BUSY;
	else if (options.command == CHECK && error_is_among(session, damage_codes))
		outcome = DAMAGED;
	set_outcome(table, outcome, format("%s", session->error));

	if (was_dropped(session, table))
		set_outcome(table, PASSED_OVER, format("dropped meanwhile"));
}

/* Runs a statement on the table, which is $1, and frees its text. */
static PGresult *
query_table(Session *session, Table *table, char *sql)
{
	PGresult *result = session_query(session, sql, table->oid, NULL);

	free(sql);
	if (result == NULL)
		set_outcome_from_error(session, table);
	return result;
}

/*
 * Have Citus call the extension on each shard in turn, each in a transaction of its own.
 * The call is "before", the function with the shard as its first argument, and "after".
 * Both must qualify every name; see remote_sql.h.  Returns the shards that failed or had
 * something to say, the latter first.
 *
 * A SET would not reach the shard's session, and a second statement is not allowed there.
 * So the timeout is set on the way to the function's argument.  Citus passes the command
 * through format(), hence the doubling of any percent sign in the schema's name.
 */
static PGresult *
query_shards(Session *session, Table *table, const char *before, const char *after)
{
	char *timeout = format("%d", session->lock_timeout_ms);
	PGresult *result = session_query(
		session,
		"SELECT success, format('shard %s on %s:%s', shardid, nodename, nodeport) AS shard,"
		" result"
		" FROM run_command_on_placements($1::oid, format("
		"  '%s %s.thermos_%s(CASE WHEN pg_catalog.set_config(%L, %L, true) IS NOT NULL"
		" THEN %s END%s',"
		"  $2::text, replace($3, '%', '%%'), $4::text, 'lock_timeout', $5::text,"
		"  $6::text, $7::text),"
		"  false)"
		" WHERE NOT success OR result <> '' ORDER BY success DESC, shardid",
		table->oid, before, session->thermos_schema, options.verb, timeout, THE_SHARD,
		after, NULL);

	free(timeout);
	if (result == NULL)
		set_outcome_from_error(session, table);
	return result;
}

/* Citus does not pass on an error's code, so any may be a passing one. */
static bool
change_shards(Session *session, Table *table)
{
	PGresult *failed = query_shards(session, table, "SELECT", ", false)");
	bool all_changed = failed != NULL && PQntuples(failed) == 0;

	if (failed != NULL && !all_changed)
		set_outcome(
			table, BUSY,
			format("%s: %s", field(failed, 0, "shard"), field(failed, 0, "result")));
	PQclear(failed);
	return all_changed;
}

/* Descendants have turns of their own, so that no transaction locks more than one table. */
static void
change_table(Session *session, Table *table)
{
	if (table->has_shards && !change_shards(session, table))
		return;
	if (succeeded(query_table(session, table,
							  format("SELECT %s.thermos_%s($1::oid::regclass, false)",
									 session->thermos_schema, options.verb))))
		set_outcome(table, DONE, NULL);
}

/*
 * Shows one fault of each damaged shard, and the error of each whose check failed.  With
 * no code to go by, that may be a lock timeout or damage.
 */
static void
check_shards(Session *session, Table *table)
{
	PGresult *shards = query_shards(
		session, table,
		"SELECT pg_catalog.min(pg_catalog.concat_ws(', ', index, tid, fault, detail)) FROM",
		")");
	int damaged = 0;
	int failed = 0;

	if (shards == NULL)
		return;
	for (int row = 0; row < PQntuples(shards); row++)
	{
		bool was_checked = field_is_true(shards, row, "success");

		print_line(stdout, "%s: %s%s: %s", table->name, field(shards, row, "shard"),
				   was_checked ? "" : " was not checked", field(shards, row, "result"));
		damaged += was_checked;
		failed += !was_checked;
	}

	if (damaged > 0 && failed > 0)
		set_outcome(
			table, DAMAGED,
			format("shards with faults: %d, shards not checked: %d", damaged, failed));
	else if (damaged > 0)
		set_outcome(table, DAMAGED, format("shards with faults: %d", damaged));
	else if (failed > 0)
		set_outcome(table, UNCHECKED, format("shards not checked: %d", failed));
	else
		set_outcome(table, DONE, NULL);
	PQclear(shards);
}

/* thermos_check reads a btree's leaves.  amcheck knows the pages above them too. */
static bool
inner_pages_are_sound(Session *session, Table *table)
{
	return succeeded(query_table(
		session, table,
		format("SELECT %s.bt_index_check(indexrelid::regclass)"
			   " FROM pg_class t JOIN pg_index ON indrelid IN (t.oid, t.reltoastrelid)"
			   " JOIN pg_class i ON i.oid = indexrelid JOIN pg_am a ON a.oid = i.relam"
			   " WHERE t.oid = $1 AND amname = 'btree' AND indisvalid AND indisready",
			   session->amcheck_schema)));
}

static void
check_table(Session *session, Table *table)
{
	PGresult *faults = query_table(
		session, table,
		format("SELECT concat_ws(', ', 'index ' || index, 'row ' || tid, fault)"
			   " || ': ' || detail, count(*) OVER ()"
			   " FROM %s.thermos_check($1::oid::regclass) LIMIT " FAULTS_SHOWN,
			   session->thermos_schema));

	if (faults == NULL)
		return;
	for (int row = 0; row < PQntuples(faults); row++)
		print_line(stdout, "%s: %s", table->name, PQgetvalue(faults, row, 0));

	if (PQntuples(faults) > 0)
		set_outcome(table, DAMAGED, format("faults: %s", PQgetvalue(faults, 0, 1)));
	else if (session->amcheck_schema == NULL || inner_pages_are_sound(session, table))
		set_outcome(table, DONE, NULL);
	PQclear(faults);
}

void
attempt_table(Session *session, Table *table)
{
	set_outcome(table, PENDING, NULL);
	if (options.command != CHECK)
		change_table(session, table);
	else if (table->has_shards)
		check_shards(session, table);
	else
		check_table(session, table);
}
