/*
 * The connection to one database; see session.h.
 *
 * A superuser runs this program among other roles' objects.  So the search path is
 * empty, and names reach the server only as parameters or as it has quoted them.
 */
#include <assert.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../common/remote_sql.h"
#include "options.h"
#include "session.h"
#include "text.h"

#define MAX_PARAMETERS 8
#define EMPTY_SEARCH_PATH "SELECT pg_catalog.set_config('search_path', '', false)"

/*
 * A revert needs READ COMMITTED, and a large table's vacuum or check takes as long as it
 * takes.  The join drops the settings that this version lacks.
 */
static const char settings_sql[] =
	"SELECT set_config(name, value, false) FROM pg_settings JOIN (VALUES"
	" ('lock_timeout', $1), ('statement_timeout', '0'), ('transaction_timeout', '0'),"
	" ('idle_session_timeout', '0'), ('default_transaction_isolation', 'read committed'),"
	" ('client_min_messages', 'warning'), ('jit', 'off')) wanted (name, value) USING (name)";

static const char facts_sql[] =
	"SELECT quote_ident(current_database()) AS database, pg_is_in_recovery() AS is_standby,"
	" current_setting('transaction_read_only')::bool AS is_read_only,"
	" (SELECT setting FROM pg_settings WHERE name = 'lock_timeout') AS lock_timeout,"
	" max(schema) FILTER (WHERE extname = 'thermos') AS thermos_schema,"
	" bool_or(extname = 'thermos' AND extversion = '0.1') AS is_outdated,"
	" bool_or(extname = 'timescaledb') AS has_timescaledb,"
	" " HAS_COMPRESS_RELID " AS has_compress_relid,"
	" bool_or(extname = 'citus') AS has_citus,"
	" max(schema) FILTER (WHERE extname = 'amcheck'"
	"  AND has_schema_privilege(extnamespace, 'USAGE') AND EXISTS (SELECT FROM pg_proc p"
	"   WHERE pronamespace = extnamespace AND proname = 'bt_index_check'"
	"   AND proargtypes = '2205' AND has_function_privilege(p.oid, 'EXECUTE')))"
	"  AS amcheck_schema"
	" FROM pg_extension, LATERAL (SELECT extnamespace::regnamespace::text) named (schema)";

static volatile sig_atomic_t stop_requested;
static PGcancel *volatile cancel_key;

/* Asked for once, for all databases. */
static char *password;

static void
on_stop_signal(int number)
{
	char ignored[256];

	stop_requested = true;
	if (cancel_key != NULL)
		(void) PQcancel(cancel_key, ignored, sizeof(ignored));
}

/* A second signal ends the program at once, which is as safe but gives no summary. */
void
catch_stop_signals(void)
{
	struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESETHAND};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

bool
stop_was_requested(void)
{
	return stop_requested;
}

bool
session_fail(Session *session, char *reason)
{
	free(session->error);
	session->error = reason;
	session->sqlstate[0] = '\0';
	return false;
}

static bool
fail_as_libpq_says(Session *session)
{
	const char *message = PQerrorMessage(session->connection);

	return session_fail(session, format("%.*s", (int) strcspn(message, "\n"), message));
}

static void
fail_as_server_says(Session *session, const PGresult *result)
{
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
	const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);

	if (sqlstate == NULL)
	{
		fail_as_libpq_says(session);
		return;
	}
	session_fail(session,
				 format("%s%s%s%s%s%s",
						PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY),
						detail || hint ? "." : "", detail ? " " : "",
						detail ? detail : "", hint ? " " : "", hint ? hint : ""));
	snprintf(session->sqlstate, sizeof(session->sqlstate), "%s", sqlstate);
}

/*
 * libpq reads the first dbname that is not empty as a connection string if it looks like
 * one.  The second is a name from the catalog, which must stay a name, so it never comes
 * without a first.
 */
static PGconn *
connect_to(const char *database)
{
	const char *given = options.dbname;
	const char *keywords[] = {"host",
							  "port",
							  "user",
							  "password",
							  "dbname",
							  "dbname",
							  "fallback_application_name",
							  NULL};
	const char *first = options.all_databases && (given == NULL || given[0] == '\0') ?
							"postgres" :
							given;
	const char *values[] = {options.host, options.port, options.username, password,
							first,		  database,		"thermos",		  NULL};

	assert(database == NULL || options.all_databases);
	return must_have(PQconnectdbParams(keywords, values, true));
}

bool
session_open(Session *session, const char *database)
{
	*session = (Session){.connection = connect_to(database)};
	if (PQconnectionNeedsPassword(session->connection) && !options.no_password &&
		password == NULL && (password = getpass("Password: ")) != NULL)
	{
		PQfinish(session->connection);
		session->connection = connect_to(database);
	}
	if (PQstatus(session->connection) != CONNECTION_OK)
		return fail_as_libpq_says(session);

	cancel_key = PQgetCancel(session->connection);
	return succeeded(session_query(session, EMPTY_SEARCH_PATH, NULL)) &&
		   succeeded(session_query(session, settings_sql, options.lock_timeout, NULL));
}

static char *
copy_unless_empty(const char *text)
{
	return text[0] == '\0' ? NULL : format("%s", text);
}

/* A standby refuses CREATE EXTENSION even where it has nothing to do, so look first. */
static PGresult *
install_and_query_facts(Session *session)
{
	PGresult *facts = session_query(session, facts_sql, NULL);

	if (facts == NULL || !options.install_missing || options.dry_run ||
		field(facts, 0, "thermos_schema")[0] != '\0')
		return facts;
	PQclear(facts);
	if (!succeeded(session_query_on_own_path(
			session, "CREATE EXTENSION IF NOT EXISTS thermos", NULL)))
		return NULL;
	return session_query(session, facts_sql, NULL);
}

bool
session_prepare(Session *session)
{
	PGresult *facts = install_and_query_facts(session);
	bool is_ready = true;

	if (facts == NULL)
		return false;

	session->database = copy_unless_empty(field(facts, 0, "database"));
	session->thermos_schema = copy_unless_empty(field(facts, 0, "thermos_schema"));
	session->amcheck_schema = copy_unless_empty(field(facts, 0, "amcheck_schema"));
	session->has_timescaledb = field_is_true(facts, 0, "has_timescaledb");
	session->has_compress_relid = field_is_true(facts, 0, "has_compress_relid");
	session->has_citus = field_is_true(facts, 0, "has_citus");
	session->is_standby = field_is_true(facts, 0, "is_standby");
	session->lock_timeout_ms = atoi(field(facts, 0, "lock_timeout"));

	if (options.command != CHECK && !options.dry_run)
	{
		if (field_is_true(facts, 0, "is_read_only"))
			is_ready = session_fail(session, format("the database is read-only"));
		else if (field_is_true(facts, 0, "is_outdated"))
			is_ready = session_fail(session,
									format("first run ALTER EXTENSION thermos UPDATE"));
	}
	PQclear(facts);
	return is_ready;
}

void
session_close(Session *session)
{
	PGcancel *key = cancel_key;

	cancel_key = NULL;
	PQfreeCancel(key);
	PQfinish(session->connection);
	free(session->error);
	free(session->database);
	free(session->thermos_schema);
	free(session->amcheck_schema);
}

bool
session_is_lost(const Session *session)
{
	return PQstatus(session->connection) != CONNECTION_OK;
}

PGresult *
session_query(Session *session, const char *sql, ...)
{
	const char *values[MAX_PARAMETERS];
	int count = 0;
	va_list arguments;
	PGresult *result;

	va_start(arguments, sql);
	while ((values[count] = va_arg(arguments, const char *)) != NULL)
	{
		count++;
		assert(count < MAX_PARAMETERS);
	}
	va_end(arguments);

	result = PQexecParams(session->connection, sql, count, NULL, values, NULL, NULL, 0);
	if (PQresultStatus(result) == PGRES_TUPLES_OK ||
		PQresultStatus(result) == PGRES_COMMAND_OK)
		return result;
	fail_as_server_says(session, result);
	PQclear(result);
	return NULL;
}

PGresult *
session_query_on_own_path(Session *session, const char *sql, const char *parameter)
{
	PGresult *result = NULL;

	if (succeeded(session_query(session, "RESET search_path", NULL)))
		result = session_query(session, sql, parameter, NULL);
	if (succeeded(session_query(session, EMPTY_SEARCH_PATH, NULL)))
		return result;
	PQclear(result);
	return NULL;
}

bool
succeeded(PGresult *result)
{
	bool exists = result != NULL;

	PQclear(result);
	return exists;
}

const char *
field(const PGresult *result, int row, const char *column)
{
	assert(PQfnumber(result, column) >= 0);
	return PQgetvalue(result, row, PQfnumber(result, column));
}

bool
field_is_true(const PGresult *result, int row, const char *column)
{
	return field(result, row, column)[0] == 't';
}
