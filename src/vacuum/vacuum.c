/*
 * One table's vacuum, from beginning to end.  See README.md.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"

#include "common/stop_event.h"
#include "freeze/stamp.h"
#include "room/figures.h"
#include "stats/counters.h"
#include "stats/savings.h"
#include "vacuum/first_pass.h"
#include "vacuum/report.h"
#include "vacuum/toast.h"
#include "vacuum/truncate.h"
#include "vacuum/vacuum.h"

/*
 * The number of dead rows for the statistics, which decides when autovacuum returns.
 *
 * Suspects that were too young to certify count as dead, so that it comes back for
 * them (W15).  Candidates do not: if they were too little work, or failed, they would
 * be so again.  And as on heap, what changed behind the first pass is left for
 * ANALYZE to count, or a busy table would be vacuumed without a pause.
 */
static int64
dead_rows_to_report(const VacuumRun *vacuum)
{
	const Tally *tally = &vacuum->tally;
	int64 suspects = Max(tally->suspects - tally->candidates, 0);
	int64 items = tally->dead_items_left;

	if (vacuum_is_automatic() && vacuum->params->index_cleanup == VACOPTVALUE_DISABLED)
		suspects = 0;
	/* Beside candidates that keep failing, the next vacuum would leave them again. */
	if (vacuum->tally.certified == 0)
		items = 0;
	return tally->recently_dead + tally->missed + items + suspects;
}

/* Update pg_class and the statistics.  Returns the frozen ids that have advanced. */
static IdPair
store_totals(const VacuumRun *vacuum, double live_rows, TimestampTz started)
{
	TableTotals totals = {.pages = vacuum->pages - vacuum->tally.truncated_pages,
						  .live_rows = live_rows,
						  .dead_rows = dead_rows_to_report(vacuum),
						  .has_indexes = vacuum->index_count > 0};

	/* A page that was skipped unfrozen can hold any id since the table's. */
	if (!vacuum->tally.skipped_unfrozen)
		totals.oldest = vacuum->remains.oldest;
	return compat_store_table_totals(vacuum->table, &totals, started);
}

/*
 * Run the three passes (W13).
 *
 * The first gathers work for the other two in a round.  They run whenever the round
 * has filled its memory, and at the end of the table.
 */
static void
run_passes(VacuumRun *vacuum, Round *round, SkippedPages *skipped)
{
	FirstPass *first_pass = first_pass_begin(vacuum, round, skipped);
	BlockNumber next = 0;
	BlockNumber round_start = 0;

	pgstat_progress_update_param(PROGRESS_VACUUM_TOTAL_HEAP_BLKS, vacuum->pages);
	while (next < vacuum->pages)
	{
		next = first_pass_scan(first_pass, next);
		if (next < vacuum->pages && !run_check_failsafe(vacuum) &&
			!round_is_full(round) && vacuum->index_count > 0)
			continue;

		STOP_EVENT("vacuum-after-scan");
		round_finish(round, round_start == 0, next == vacuum->pages);
		FreeSpaceMapVacuumRange(vacuum->table, round_start, next);
		round_start = next;
	}
	first_pass_end(first_pass);
	pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_VACUUMED, vacuum->pages);
}

/*
 * Tell the statistics what was frozen, and what was skipped.  While a snapshot still needs
 * the load's stamp, heap's vacuum could have done nothing with the skipped pages either.
 */
static void
count_freezing(const VacuumRun *vacuum, XLogRecPtr redo)
{
	Relation table = vacuum->table;
	BlockNumber scanned = vacuum->tally.scanned_pages;
	BlockNumber skipped = vacuum->pages - Min(scanned, vacuum->pages);

	counters_add(table, COUNT_PAGES_FROZEN_BY_VACUUM, vacuum->tally.frozen_pages);
	savings_note_vacuum(table, redo, scanned,
						TransactionIdIsValid(stamp_of(table)) ? 0 : skipped,
						vacuum_freezes_all(vacuum));
}

/* The caller holds ShareUpdateExclusiveLock, which also keeps the settle worker out. */
void
thermos_vacuum(Relation table, VacuumParams *params, BufferAccessStrategy strategy)
{
	VacuumRun vacuum;
	ErrorContextCallback context = {
		.callback = run_error_context, .arg = &vacuum, .previous = error_context_stack};
	XLogRecPtr redo = GetRedoRecPtr();
	Certification *certification;
	IndexPass *indexes;
	SkippedPages *skipped;
	IndexBulkDeleteResult **index_stats;
	Usage start;
	IdPair stored;
	double live_rows;
	double rows;

	Assert(CheckRelationLockedByMe(table, ShareUpdateExclusiveLock, true));

	compat_announce_failsafe(false);
	pgstat_progress_start_command(PROGRESS_COMMAND_VACUUM, RelationGetRelid(table));
	run_begin(&vacuum, table, params, strategy);
	stamp_expire(table, vacuum.cutoffs.running.xid);
	report_begin(&vacuum, &start);
	error_context_stack = &context;

	(void) run_check_failsafe(&vacuum);
	certification =
		certification_begin(table, vacuum.index_relations, vacuum.index_count,
							vacuum.cutoffs.running.xid, vacuum.strategy);
	indexes = indexes_begin(&vacuum, certification);
	skipped = skipped_pages_begin(&vacuum);
	run_passes(&vacuum, round_create(&vacuum, certification, indexes), skipped);
	vacuum.tally.certified = certification_counts(certification)->certified;
	vacuum.tally.stale_removed = certification_counts(certification)->stale_removed;
	certification_end(certification, vacuum.vacuums_indexes);

	live_rows = skipped_pages_estimate_live_rows(&vacuum, skipped);
	rows =
		Max(live_rows, 0) + (double) (vacuum.tally.recently_dead + vacuum.tally.missed);
	index_stats = indexes_close(indexes, rows);
	truncate_empty_tail(&vacuum);

	error_context_stack = context.previous;
	run_enter_phase(&vacuum, PROGRESS_VACUUM_PHASE_FINAL_CLEANUP);
	count_freezing(&vacuum, redo);
	room_after_vacuum(table);
	stored = store_totals(&vacuum, live_rows, start.time);
	report_end(&vacuum, &start, index_stats, rows, stored);
	toast_freeze_early(&vacuum);
	pgstat_progress_end_command();
}
