/*
 * Progress, the summary, and the exit status.
 */
#include <stdlib.h>

#include "options.h"
#include "report.h"
#include "text.h"

/* The first three are pg_amcheck's. */
typedef enum ExitStatus
{
	EXIT_DONE = 0,
	EXIT_UNFINISHED = 1,
	EXIT_DAMAGE = 2,
	EXIT_TABLES_LEFT = 3
} ExitStatus;

/* The tables of all databases so far, and the databases that were left whole. */
static Tables seen;
static int counts[OUTCOME_COUNT];
static bool amcheck_was_missed;

static const char *
word_for(Outcome outcome)
{
	static const char *const done[][2] = {[CONVERT] = {"converted", "would convert"},
										  [REVERT] = {"reverted", "would revert"},
										  [CHECK] = {"sound", "would check"}};
	static const char *const others[] = {
		[PENDING] = "not reached",	 [BUSY] = "busy",
		[UNCHECKED] = "not checked", [PASSED_OVER] = "passed over",
		[REFUSED] = "refused",		 [DAMAGED] = "damaged"};

	if (outcome == DONE)
		return done[options.command][options.dry_run];
	if (outcome == UNCHANGED)
		return options.command == CONVERT ? "already thermos" : "already heap";
	return others[outcome];
}

void
report_progress(const Table *table, int position, int total)
{
	if (!options.quiet)
		print_line(stdout, "[%d/%d] %s: %s", position, total, table->name,
				   word_for(table->outcome));
}

static void
keep(Table table)
{
	seen.tables = must_have(realloc(seen.tables, (seen.count + 1) * sizeof(Table)));
	seen.tables[seen.count++] = table;
	counts[table.outcome]++;
}

void
report_tables(Tables list)
{
	for (int i = 0; i < list.count; i++)
		keep(list.tables[i]);
	free(list.tables);
}

void
report_database(const char *name, Outcome outcome, const char *reason)
{
	keep((Table){.name = format("database %s", name),
				 .outcome = outcome,
				 .reason = format("%s", reason)});
}

void
report_no_amcheck(void)
{
	amcheck_was_missed = true;
}

static void
print_group(Outcome outcome)
{
	if (counts[outcome] == 0 && outcome != DONE)
		return;
	print_line(stdout, "%s: %d", word_for(outcome), counts[outcome]);
	for (int i = 0; i < seen.count; i++)
	{
		const Table *table = &seen.tables[i];

		if (table->outcome == outcome && table->reason != NULL)
			print_line(stdout, "  %s: %s", table->name, table->reason);
	}
}

static void
print_notes(void)
{
	if (options.command == CONVERT && counts[DONE] + counts[UNCHANGED] > 0)
		puts(
			"pg_amcheck silently skips thermos tables and their indexes: run \"thermos check\" too.\n"
			"New tables follow default_table_access_method.");
	if (amcheck_was_missed)
		puts(
			"The inner pages of btrees were not checked: that takes amcheck's bt_index_check.");
	if (options.command != CHECK && counts[PENDING] + counts[BUSY] > 0)
		puts("Run the same command again to go on.");
}

int
report_summary(void)
{
	static const Outcome order[] = {DONE,	   UNCHANGED, PASSED_OVER, BUSY,
									UNCHECKED, REFUSED,	  PENDING,	   DAMAGED};

	for (size_t i = 0; i < sizeof(order) / sizeof(order[0]); i++)
		print_group(order[i]);
	print_notes();

	if (counts[DAMAGED] > 0)
		return EXIT_DAMAGE;
	if (counts[PENDING] > 0)
		return EXIT_UNFINISHED;
	if (counts[UNCHECKED] > 0)
		return EXIT_TABLES_LEFT;
	return counts[BUSY] + counts[REFUSED] > 0 ? EXIT_TABLES_LEFT : EXIT_DONE;
}
