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

/* An application that never stops making tables must not keep us for ever. */
#define MAX_LATER_LISTINGS 5

static bool
must_stop(const Session *session)
{
	return stop_was_requested() || session_is_lost(session);
}

static bool
is_due(const Table *table, bool is_retry)
{
	if (is_retry)
		return table->outcome == BUSY || table->outcome == UNCHECKED;
	return table->outcome == PENDING;
}

static int
count_due(const Tables *list, bool is_retry)
{
	int count = 0;

	for (int i = 0; i < list->count; i++)
		count += is_due(&list->tables[i], is_retry);
	return count;
}

/* Gives one try to each table that is due. */
static void
run_round(Session *session, Tables *list, bool is_retry)
{
	int total = count_due(list, is_retry);
	int position = 0;

	for (int i = 0; i < list->count && !must_stop(session); i++)
	{
		Table *table = &list->tables[i];

		if (!is_due(table, is_retry))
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
	run_round(session, list, false);
	for (int retry = 1;
		 retry <= options.retries && count_due(list, true) > 0 && !must_stop(session);
		 retry++)
	{
		if (!options.quiet)
			print_line(stdout, "retry %d of %d", retry, options.retries);
		rest(session);
		run_round(session, list, true);
	}
	if (options.command == CHECK && !options.dry_run && session->amcheck_schema == NULL)
		report_no_amcheck();
}

/*
 * A partition or chunk that was made while its parent waited has the old access method.
 * One of those may be a parent too, so go on until a listing brings nothing to do.
 */
static void
run_new_tables(Session *session, Selection *selection)
{
	bool had_work = true;

	for (int i = 0; i < MAX_LATER_LISTINGS && had_work && !must_stop(session); i++)
	{
		Tables list;

		if (!list_tables(session, selection, &list))
		{
			report_database(session->database, must_stop(session) ? PENDING : REFUSED,
							session->error);
			return;
		}
		had_work = count_due(&list, false) > 0;
		run_rounds(session, &list);
		report_tables(list);
	}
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
	Selection selection;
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
	if (!begin_selection(session, &selection))
		return REFUSED;
	if (!list_tables(session, &selection, &list))
	{
		end_selection(&selection);
		return REFUSED;
	}

	run_rounds(session, &list);
	report_tables(list);
	if (options.command != CHECK && !options.dry_run)
		run_new_tables(session, &selection);
	end_selection(&selection);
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
