/*
 * One table's vacuum, from beginning to end.  See README.md.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"

#include "freeze/stamp.h"
#include "stats/counters.h"
#include "vacuum/state.h"
#include "vacuum/vacuum.h"

/*
 * The size is read after the cutoffs, so that a page added later can hold no
 * id older than they are.
 */
static void
fix_bounds(Vacuum *vacuum, VacuumParams *params)
{
	vacuum->aggressive =
		compat_vacuum_cutoffs(vacuum->table, params, &vacuum->cutoffs) ||
		(params->options & VACOPT_DISABLE_PAGE_SKIPPING) != 0;
	vacuum->pages = RelationGetNumberOfBlocks(vacuum->table);
	vacuum->next_xid = ReadNextTransactionId();
	vacuum->visibility = GlobalVisTestFor(vacuum->table);
	vacuum->remains.oldest = vacuum->cutoffs.running;
	vacuum->gathers = params->index_cleanup != VACOPTVALUE_DISABLED;
	vacuum->kilobytes = vacuum_is_automatic() && autovacuum_work_mem >= 0 ?
							autovacuum_work_mem :
							maintenance_work_mem;
}

/*
 * Suspects count as dead so that autovacuum comes back for them (W15).  A candidate that
 * was too little work, or failed, would be so again.  And as on heap, what changed
 * behind the first pass is left for ANALYZE to count, or a busy table would be vacuumed
 * without a pause.
 */
static int64
dead_rows_to_report(const Vacuum *vacuum)
{
	const Tally *tally = &vacuum->tally;
	int64 suspects = Max(tally->suspects - tally->candidates, 0);
	int64 items = tally->dead_items_left;

	if (vacuum_is_automatic() && vacuum->params->index_cleanup == VACOPTVALUE_DISABLED)
		suspects = 0;
	/* Beside candidates that keep failing, the next vacuum would leave them again. */
	if (vacuum->certification_counts.certified == 0)
		items = 0;
	return tally->recently_dead + tally->missed + items + suspects;
}

static IdPair
store_totals(const Vacuum *vacuum, double live_rows)
{
	TableTotals totals = {.pages = vacuum->pages - vacuum->tally.truncated_pages,
						  .live_rows = live_rows,
						  .dead_rows = dead_rows_to_report(vacuum),
						  .has_indexes = vacuum->index_count > 0};

	/* A page that was skipped unfrozen can hold any id since the table's. */
	if (!vacuum->skipper.skipped_unfrozen)
		totals.oldest = vacuum->remains.oldest;
	return compat_store_table_totals(vacuum->table, &totals, vacuum->start.time);
}

void
thermos_vacuum(Relation table, VacuumParams *params, BufferAccessStrategy strategy)
{
	Vacuum vacuum = {.table = table, .params = params, .strategy = strategy};
	ErrorContextCallback context = {.callback = report_error_context,
									.arg = &vacuum,
									.previous = error_context_stack};
	double live_rows;
	double rows;

	compat_announce_failsafe(false);
	pgstat_progress_start_command(PROGRESS_COMMAND_VACUUM, RelationGetRelid(table));
	indexes_open(&vacuum);
	fix_bounds(&vacuum, params);
	stamp_expire(table, vacuum.cutoffs.running.xid);
	report_begin(&vacuum);
	error_context_stack = &context;

	(void) failsafe_check(&vacuum);
	vacuum.certification =
		certification_begin(table, vacuum.index_relations, vacuum.index_count,
							vacuum.cutoffs.running.xid, vacuum.strategy);
	indexes_plan_workers(&vacuum);
	first_pass_run(&vacuum);
	vacuum.certification_counts = *certification_counts(vacuum.certification);
	certification_end(vacuum.certification, vacuum.gathers);

	live_rows = skipped_pages_estimate_live_rows(&vacuum);
	rows =
		Max(live_rows, 0) + (double) (vacuum.tally.recently_dead + vacuum.tally.missed);
	indexes_close(&vacuum, rows);
	truncate_empty_tail(&vacuum);

	error_context_stack = context.previous;
	report_phase(&vacuum, PROGRESS_VACUUM_PHASE_FINAL_CLEANUP);
	counters_add(table, COUNT_PAGES_FROZEN_BY_VACUUM, vacuum.tally.frozen_pages);
	report_end(&vacuum, rows, store_totals(&vacuum, live_rows));
	pgstat_progress_end_command();
}
