/*
 * Vacuum's messages for VERBOSE and for autovacuum's log.
 *
 * Log analysers parse the summary, so the lines that heap also has keep heap's
 * format.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/timestamp.h"

#include "vacuum/report.h"

static bool
is_verbose(const VacuumRun *vacuum)
{
	return (vacuum->params->options & VACOPT_VERBOSE) != 0;
}

void
report_begin(const VacuumRun *vacuum, Usage *start)
{
	*start = (Usage){.time = GetCurrentTimestamp(),
					 .wal = pgWalUsage,
					 .buffers = pgBufferUsage,
					 .read_microseconds = pgStatBlockReadTime,
					 .write_microseconds = pgStatBlockWriteTime};
	pg_rusage_init(&start->cpu);

	if (is_verbose(vacuum))
		ereport(INFO,
				(errmsg("%svacuuming \"%s\"", vacuum->aggressive ? "aggressively " : "",
						vacuum->full_name)));
}

static double
percent_of_table(const VacuumRun *vacuum, BlockNumber pages)
{
	return vacuum->pages > 0 ? 100.0 * pages / vacuum->pages : 100.0;
}

static void
add_heading(StringInfo text, const VacuumRun *vacuum)
{
	if (is_verbose(vacuum))
		appendStringInfoString(text, "finished vacuuming");
	else
		appendStringInfo(text, "automatic %svacuum %sof table",
						 vacuum->aggressive ? "aggressive " : "",
						 vacuum->params->is_wraparound ? "to prevent wraparound " : "");
	appendStringInfo(text, " \"%s\": index scans: %d\n", vacuum->full_name,
					 vacuum->tally.index_scans);
}

static void
add_rows(StringInfo text, const VacuumRun *vacuum, double rows)
{
	const Tally *tally = &vacuum->tally;

	appendStringInfo(
		text, "pages: %u removed, %u remain, %u scanned (%.2f%% of total)\n",
		tally->truncated_pages, vacuum->pages - tally->truncated_pages,
		tally->scanned_pages, percent_of_table(vacuum, tally->scanned_pages));
	appendStringInfo(
		text,
		"tuples: %lld removed, %lld remain, %lld are dead but not yet removable\n",
		(long long) tally->removed, (long long) rows, (long long) tally->recently_dead);
	if (tally->missed > 0)
		appendStringInfo(
			text,
			"tuples missed: %lld dead from %u pages not removed due to cleanup lock contention\n",
			(long long) tally->missed, tally->missed_pages);
	appendStringInfo(
		text,
		"chains: %lld certified, %lld still suspect, %lld stale index entries removed\n",
		(long long) tally->certified, (long long) vacuum->remains.suspects,
		(long long) tally->stale_removed);
}

static void
add_freezing(StringInfo text, const VacuumRun *vacuum, IdPair stored)
{
	const Tally *tally = &vacuum->tally;
	const Cutoffs *cutoffs = &vacuum->cutoffs;

	appendStringInfo(
		text, "removable cutoff: %u, which was %d XIDs old when operation ended\n",
		cutoffs->running.xid, (int32) (ReadNextTransactionId() - cutoffs->running.xid));
	if (TransactionIdIsValid(stored.xid))
		appendStringInfo(
			text, "new relfrozenxid: %u, which is %d XIDs ahead of previous value\n",
			stored.xid, (int32) (stored.xid - cutoffs->table.xid));
	if (MultiXactIdIsValid(stored.multi))
		appendStringInfo(
			text, "new relminmxid: %u, which is %d MXIDs ahead of previous value\n",
			stored.multi, (int32) (stored.multi - cutoffs->table.multi));
	appendStringInfo(
		text, "frozen: %u pages from table (%.2f%% of total) had %lld tuples frozen\n",
		tally->frozen_pages, percent_of_table(vacuum, tally->frozen_pages),
		(long long) tally->frozen);
	appendStringInfo(
		text, "visibility map: %u pages set all-visible, %u pages set all-frozen\n",
		tally->newly_visible_pages, tally->newly_frozen_pages);
}

static void
add_indexes(StringInfo text, const VacuumRun *vacuum, IndexBulkDeleteResult **stats)
{
	const Tally *tally = &vacuum->tally;
	bool removed = vacuum->vacuums_indexes && !vacuum->tally.bypassed;
	const char *outcome = tally->index_scans > 0 ? "needed" : "not needed";

	if (!removed)
		outcome = vacuum->failsafe ? "bypassed by failsafe" : "bypassed";
	else if (tally->dead_items_left > 0)
	{
		outcome = "for stale entries only";
		removed = false;
	}
	appendStringInfo(
		text,
		"index scan %s: %u pages from table (%.2f%% of total) %s %lld dead item identifiers%s\n",
		outcome, tally->dead_item_pages,
		percent_of_table(vacuum, tally->dead_item_pages), removed ? "had" : "have",
		(long long) tally->dead_items, removed ? " removed" : "");

	for (int i = 0; i < vacuum->index_count; i++)
		if (stats[i] != NULL)
			appendStringInfo(
				text,
				"index \"%s\": pages: %u in total, %u newly deleted, %u currently deleted, %u reusable\n",
				vacuum->index_names[i], stats[i]->num_pages,
				stats[i]->pages_newly_deleted, stats[i]->pages_deleted,
				stats[i]->pages_free);
}

static void
add_usage(StringInfo text, const Usage *start)
{
	double seconds =
		(double) Max(GetCurrentTimestamp() - start->time, 1) / USECS_PER_SEC;
	double rate_per_page = BLCKSZ / (1024.0 * 1024.0) / seconds;
	BufferUsage buffers = {0};
	WalUsage wal = {0};
	long long reads;
	long long dirtied;

	BufferUsageAccumDiff(&buffers, &pgBufferUsage, &start->buffers);
	WalUsageAccumDiff(&wal, &pgWalUsage, &start->wal);
	reads = buffers.shared_blks_read + buffers.local_blks_read;
	dirtied = buffers.shared_blks_dirtied + buffers.local_blks_dirtied;

	if (compat_vacuum_delay_time() >= 0)
		appendStringInfo(text, "delay time: %.3f ms\n", compat_vacuum_delay_time());
	if (track_io_timing)
		appendStringInfo(
			text, "I/O timings: read: %.3f ms, write: %.3f ms\n",
			(double) (pgStatBlockReadTime - start->read_microseconds) / 1000,
			(double) (pgStatBlockWriteTime - start->write_microseconds) / 1000);
	appendStringInfo(text, "avg read rate: %.3f MB/s, avg write rate: %.3f MB/s\n",
					 rate_per_page * (double) reads, rate_per_page * (double) dirtied);
	appendStringInfo(text, "buffer usage: %lld hits, %lld reads, %lld dirtied\n",
					 (long long) buffers.shared_blks_hit + buffers.local_blks_hit,
					 reads, dirtied);
	appendStringInfo(text,
					 "WAL usage: %lld records, %lld full page images, %llu bytes\n",
					 (long long) wal.wal_records, (long long) wal.wal_fpi,
					 (unsigned long long) wal.wal_bytes);
	appendStringInfo(text, "system usage: %s", pg_rusage_show(&start->cpu));
}

static bool
is_logged(const VacuumRun *vacuum, const Usage *start)
{
	int threshold = vacuum->params->log_min_duration;

	return vacuum_is_automatic() && threshold >= 0 &&
		   TimestampDifferenceExceeds(start->time, GetCurrentTimestamp(), threshold);
}

/* stored holds the table's new relfrozenxid and relminmxid, where they moved. */
void
report_end(const VacuumRun *vacuum, const Usage *start,
		   IndexBulkDeleteResult **index_stats, double rows, IdPair stored)
{
	StringInfoData text;

	if (!is_verbose(vacuum) && !is_logged(vacuum, start))
		return;

	initStringInfo(&text);
	add_heading(&text, vacuum);
	add_rows(&text, vacuum, rows);
	add_freezing(&text, vacuum, stored);
	add_indexes(&text, vacuum, index_stats);
	add_usage(&text, start);
	ereport(is_verbose(vacuum) ? INFO : LOG, (errmsg_internal("%s", text.data)));
	pfree(text.data);
}
