/*
 * The connection to one database, and stopping at a signal.
 */
#ifndef THERMOS_BIN_SESSION_H
#define THERMOS_BIN_SESSION_H

#include <stdbool.h>

#include "libpq-fe.h"

typedef struct Session
{
	PGconn *connection;
	char *error;	  /* why the last step failed, in one line */
	char sqlstate[6]; /* its code, or "" */

	/* Known after session_prepare().  The schemas are quoted, and NULL if absent. */
	char *database;
	char *thermos_schema;
	char *amcheck_schema; /* NULL too if this role may not call amcheck */
	bool has_timescaledb;
	bool has_compress_relid; /* see remote_sql.h */
	bool has_citus;
	bool is_standby;
	int lock_timeout_ms;
} Session;

/* From now on SIGINT and SIGTERM cancel the running statement, and ask us to stop. */
extern void catch_stop_signals(void);
extern bool stop_was_requested(void);

/*
 * The functions that return bool or a result leave the reason in the session when they
 * fail.  A database of NULL means the one on the command line.
 */
extern bool session_open(Session *session, const char *database);
extern bool session_prepare(Session *session);
extern void session_close(Session *session);
extern bool session_is_lost(const Session *session);

/* Runs one statement as a transaction.  NULL ends its parameters. */
extern PGresult *session_query(Session *session, const char *sql, ...)
	__attribute__((sentinel));

/* The same with the role's own search path, which gives a user's names their meaning. */
extern PGresult *session_query_on_own_path(Session *session, const char *sql,
										   const char *parameter);

/* Takes over the reason, and returns false. */
extern bool session_fail(Session *session, char *reason);

/* Frees a result, and says whether there was one. */
extern bool succeeded(PGresult *result);

extern const char *field(const PGresult *result, int row, const char *column);
extern bool field_is_true(const PGresult *result, int row, const char *column);

#endif
