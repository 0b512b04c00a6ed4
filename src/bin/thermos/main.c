/*
 * The program thermos: converts, reverts or checks many tables, one at a time.
 *
 * It keeps no state.  The catalog says what is left to do, so a run can be stopped at
 * any point and begun again.
 */
#include <time.h>

#include "attempt.h"
#include "options.h"
#include "report.h"
#include "text.h"

static bool
must_stop(const Session *session)
{
	return stop_was_requested() || session_is_lost(session);
}

static int
count_with(const Tables *list, Outcome outcome)
{
	int count = 0;

	for (int i = 0; i < list->count; i++)
		count += list->tables[i].outcome == outcome;
	return count;
}

/* Gives one try to each table that has the outcome so far. */
static void
run_round(Session *session, Tables *list, Outcome so_far)
{
	int total = count_with(list, so_far);
	int position = 0;

	for (int i = 0; i < list->count && !must_stop(session); i++)
	{
		Table *table = &list->tables[i];

		if (table->outcome != so_far)
			continue;
		if (options.dry_run)
			set_outcome(table, DONE, NULL);
		else
			attempt_table(session, table);
		if (session_is_lost(session) && table->outcome != DAMAGED)
			table->outcome = PENDING;
		report_progress(table, ++position, total);
	}
}

/*
 * Other sessions queue behind our wait for a lock.  Resting as long as one wait lets them
 * catch up.  A signal ends the rest.
 */
static void
rest(const Session *session)
{
	struct timespec length = {session->lock_timeout_ms / 1000,
							  session->lock_timeout_ms % 1000 * 1000000L};

	nanosleep(&length, NULL);
}

/* A busy table waits until the others have had their turn. */
static void
run_rounds(Session *session, Tables *list)
{
	run_round(session, list, PENDING);
	for (int retry = 1;
		 retry <= options.retries && count_with(list, BUSY) > 0 && !must_stop(session);
		 retry++)
	{
		if (!options.quiet)
			print_line(stdout, "retry %d of %d", retry, options.retries);
		rest(session);
		run_round(session, list, BUSY);
	}
	if (options.command == CHECK && !options.dry_run && session->amcheck_schema == NULL)
		report_no_amcheck();
}

/* Without the extension there is nothing to revert, and a dry run needs none. */
static bool
lacks_extension(const Session *session)
{
	return session->thermos_schema == NULL && options.command != REVERT &&
		   !(options.dry_run && (options.install_missing || !options.all_databases));
}

/* If the outcome is not DONE, no table was tried, and the session has the reason. */
static Outcome
run_database(Session *session, const char *database)
{
	Tables list;

	if (!session_open(session, database) || !session_prepare(session))
		return REFUSED;
	if (lacks_extension(session))
	{
		session_fail(
			session,
			format("the extension thermos is missing; --install-missing creates it"));
		return PASSED_OVER;
	}
	if (!list_tables(session, &list))
		return REFUSED;

	run_rounds(session, &list);
	report_tables(list);
	return DONE;
}

/* A connection limit of -2 marks a database whose DROP was cut short. */
static void
run_all_databases(void)
{
	Session session;
	PGresult *names;

	if (!session_open(&session, NULL) ||
		(names = session_query(&session,
							   "SELECT datname, quote_ident(datname) FROM pg_database"
							   " WHERE datallowconn AND datconnlimit <> -2 ORDER BY 1",
							   NULL)) == NULL)
		fatal("%s", session.error);
	session_close(&session);

	for (int row = 0; row < PQntuples(names); row++)
	{
		const char *quoted = PQgetvalue(names, row, 1);
		Outcome outcome;

		if (stop_was_requested())
		{
			report_database(quoted, PENDING, "stopped before it");
			continue;
		}
		outcome = run_database(&session, PQgetvalue(names, row, 0));
		if (outcome != DONE)
			report_database(quoted, stop_was_requested() ? PENDING : outcome,
							session.error);
		session_close(&session);
	}
	PQclear(names);
}

int
main(int argc, char **argv)
{
	Session session;

	parse_options(argc, argv);
	catch_stop_signals();

	if (options.all_databases)
		run_all_databases();
	else if (run_database(&session, NULL) == DONE)
		session_close(&session);
	else
		fatal("%s", session.error);
	return report_summary();
}
