/*
 * The second pass, and the indexes' own clean-up at the end.
 *
 * GIN moves its pending list into the index proper only in a vacuum's first
 * index_bulk_delete(), which it knows by the absence of statistics.  In a later
 * round it would miss the entries of rows that came and died meanwhile, and
 * their line pointers would be freed and used again.  So each round is presented
 * to the indexes as a first one.  Any index must accept that, because it cannot
 * tell it from a vacuum that follows a cancelled one.
 *
 * The server's parallel workers keep the statistics themselves, so each round
 * has a parallel context of its own.  They know only index_bulk_delete(): a round
 * that has to sweep for stale entries runs in this process alone.
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "commands/progress.h"
#include "pgstat.h"

#include "common/asserts.h"
#include "vacuum/indexes.h"

struct IndexPass
{
	VacuumRun *vacuum;
	Certification *certification;
	DeadSet *dead; /* in shared memory if there are workers */
	ParallelVacuumState *parallel;
	bool workers_have_scanned;	   /* in this parallel context */
	IndexBulkDeleteResult **stats; /* for each index, or NULL until it is scanned */
};

/* Parallel mode allows no subtransaction, so it is ruled out if a sweep needs one. */
static bool
may_use_workers(const IndexPass *pass)
{
	const VacuumRun *vacuum = pass->vacuum;
	int requested = vacuum->params->nworkers;

	if (requested < 0 || vacuum->index_count < 2 || !vacuum->vacuums_indexes)
		return false;
	if (RelationUsesLocalBuffers(vacuum->table))
	{
		if (requested > 0)
			ereport(
				WARNING,
				(errmsg("temporary table \"%s\" is vacuumed without parallel workers",
						RelationGetRelationName(vacuum->table))));
		return false;
	}
	return !certification_needs_subtransactions(pass->certification);
}

/* Enter parallel mode if workers would help, and make an empty set of dead items. */
static void
plan_workers(IndexPass *pass)
{
	VacuumRun *vacuum = pass->vacuum;
	bool is_used = vacuum->vacuums_indexes && vacuum->index_count > 0;

	if (may_use_workers(pass))
		pass->dead = dead_set_create_shared(
			vacuum->kilobytes, vacuum->pages, vacuum->table, vacuum->index_relations,
			vacuum->index_count, vacuum->params->nworkers, vacuum->log_level,
			vacuum->strategy, &pass->parallel);
	if (pass->parallel == NULL)
		pass->dead = dead_set_create(vacuum->kilobytes, is_used ? vacuum->pages : 0);
}

/* May enter parallel mode, which lasts until indexes_close(). */
IndexPass *
indexes_begin(VacuumRun *vacuum, Certification *certification)
{
	IndexPass *pass = palloc0(sizeof(IndexPass));

	pass->vacuum = vacuum;
	pass->certification = certification;
	pass->stats = palloc0(vacuum->index_count * sizeof(IndexBulkDeleteResult *));
	plan_workers(pass);
	return pass;
}

/* The dead items whose entries are to go.  indexes_end_round() may replace the set. */
DeadSet *
indexes_dead_items(const IndexPass *pass)
{
	return pass->dead;
}

/*
 * Keep the statistics of an index's latest scan, if there are any.  Most describe
 * the index as it is now, and only what was removed adds up over the rounds.
 */
static void
keep_statistics(IndexBulkDeleteResult **kept, IndexBulkDeleteResult *latest)
{
	IndexBulkDeleteResult *earlier = *kept;

	if (latest == NULL)
		return;
	*kept = latest;
	if (earlier == NULL)
		return;

	/* SP-GiST calls all its empty pages newly deleted, in each scan. */
	latest->pages_newly_deleted =
		Min(latest->pages_newly_deleted + earlier->pages_newly_deleted,
			latest->pages_deleted);
	latest->tuples_removed += earlier->tuples_removed;
	pfree(earlier);
}

/* Leave parallel mode, which frees the shared set of dead items. */
static void
dismiss_workers(IndexPass *pass)
{
	VacuumRun *vacuum = pass->vacuum;
	IndexBulkDeleteResult **stats =
		palloc(vacuum->index_count * sizeof(IndexBulkDeleteResult *));

	Assert(pass->parallel != NULL);

	parallel_vacuum_end(pass->parallel, stats);
	pass->parallel = NULL;
	pass->workers_have_scanned = false;
	pfree(pass->dead);
	pass->dead = NULL;

	for (int i = 0; i < vacuum->index_count; i++)
		keep_statistics(&pass->stats[i], stats[i]);
	pfree(stats);
}

static bool
any_needs_sweep(const IndexPass *pass)
{
	for (int i = 0; i < pass->vacuum->index_count; i++)
		if (certification_sweeps(pass->certification, i))
			return true;
	return false;
}

/*
 * Is there an index from which removing a few entries costs more than from a btree?
 * GIN, for one, would log most of its pages.  BRIN has no entries to remove.
 */
bool
indexes_any_costly(const VacuumRun *vacuum)
{
	for (int i = 0; i < vacuum->index_count; i++)
	{
		Oid method = vacuum->index_relations[i]->rd_rel->relam;

		if (method != BTREE_AM_OID && method != BRIN_AM_OID)
			return true;
	}
	return false;
}

bool
indexes_have_work(const IndexPass *pass)
{
	return dead_set_count(pass->dead) > 0 || any_needs_sweep(pass);
}

/* Turn to an index, and describe the job to its access method. */
static IndexVacuumInfo
turn_to(VacuumRun *vacuum, int index, double rows, bool is_estimate)
{
	IndexVacuumInfo info = {.index = vacuum->index_relations[index],
							.estimated_count = is_estimate,
							.message_level = DEBUG2,
							.num_heap_tuples = rows,
							.strategy = vacuum->strategy};

	compat_set_vacuumed_table(&info, vacuum->table);
	compat_report_index_progress(index, vacuum->index_count);
	vacuum->position.index = index;
	return info;
}

static void
remove_from_index(IndexPass *pass, int index, Size spare_bytes)
{
	VacuumRun *vacuum = pass->vacuum;
	IndexVacuumInfo info =
		turn_to(vacuum, index, vacuum->table->rd_rel->reltuples, true);
	IndexBulkDeleteResult *stats = NULL;
	DeadSet *dead = pass->dead;
	IndexBulkDeleteCallback is_dead =
		dead_set_count(dead) > 0 ? dead_set_contains : NULL;

	if (certification_sweeps(pass->certification, index))
		stats = certification_sweep(pass->certification, index, &info, is_dead, dead,
									spare_bytes);
	else if (is_dead != NULL)
		stats = index_bulk_delete(&info, NULL, is_dead, dead);
	keep_statistics(&pass->stats[index], stats);
}

/*
 * Run the second pass, and return false if the failsafe cut it short.  A sweep may
 * use spare_bytes of memory.  The caller holds no buffer lock.
 */
bool
indexes_remove_entries(IndexPass *pass, Size spare_bytes)
{
	VacuumRun *vacuum = pass->vacuum;

	Assert(no_buffer_is_locked());
	Assert(vacuum->vacuums_indexes);

	if (!indexes_have_work(pass))
		return true;
	if (run_check_failsafe(vacuum))
		return false;

	run_enter_phase(vacuum, PROGRESS_VACUUM_PHASE_VACUUM_INDEX);
	compat_report_index_progress(0, vacuum->index_count);
	if (pass->parallel != NULL && !any_needs_sweep(pass))
	{
		parallel_vacuum_bulkdel_all_indexes(pass->parallel,
											(long) vacuum->table->rd_rel->reltuples, 0);
		pass->workers_have_scanned = true;
	}
	else
		for (int i = 0; i < vacuum->index_count && !run_check_failsafe(vacuum); i++)
			remove_from_index(pass, i, spare_bytes);

	compat_report_index_progress(0, 0);
	pgstat_progress_update_param(PROGRESS_VACUUM_NUM_INDEX_VACUUMS,
								 ++vacuum->tally.index_scans);
	return !run_check_failsafe(vacuum);
}

/* Empties the set of dead items.  The last round's workers stay for the clean-up. */
void
indexes_end_round(IndexPass *pass, bool is_last_round)
{
	if (pass->workers_have_scanned && !is_last_round)
	{
		dismiss_workers(pass);
		plan_workers(pass);
	}
	else
		dead_set_clear(pass->dead);
}

/* Call each index's amvacuumcleanup, in workers if there are any. */
static void
clean_up(IndexPass *pass, double rows)
{
	VacuumRun *vacuum = pass->vacuum;
	bool is_estimate = vacuum->tally.scanned_pages < vacuum->pages;

	/* An index's clean-up needs the statistics of its last scan. */
	if (pass->parallel != NULL && vacuum->tally.index_scans > 0 &&
		!pass->workers_have_scanned)
		dismiss_workers(pass);

	run_enter_phase(vacuum, PROGRESS_VACUUM_PHASE_INDEX_CLEANUP);
	compat_report_index_progress(0, vacuum->index_count);
	if (pass->parallel != NULL)
		parallel_vacuum_cleanup_all_indexes(pass->parallel, (long) rows,
											pass->workers_have_scanned ? 1 : 0,
											is_estimate);
	else
		for (int i = 0; i < vacuum->index_count; i++)
		{
			IndexVacuumInfo info = turn_to(vacuum, i, rows, is_estimate);

			pass->stats[i] = vac_cleanup_one_index(&info, pass->stats[i]);
		}
	compat_report_index_progress(0, 0);
	vacuum->position.index = -1;
}

/*
 * Let the indexes clean up, leave parallel mode, update pg_class and close them.
 * rows is how many versions the table still has.  Returns each index's statistics, or
 * NULL for one that has none.
 */
IndexBulkDeleteResult **
indexes_close(IndexPass *pass, double rows)
{
	VacuumRun *vacuum = pass->vacuum;

	if (vacuum->vacuums_indexes && vacuum->index_count > 0)
		clean_up(pass, rows);

	/* pg_class cannot be written in parallel mode. */
	if (pass->parallel != NULL)
		dismiss_workers(pass);

	for (int i = 0; i < vacuum->index_count && vacuum->vacuums_indexes; i++)
	{
		const IndexBulkDeleteResult *stats = pass->stats[i];

		if (stats != NULL && !stats->estimated_count)
			compat_store_index_totals(vacuum->index_relations[i], stats);
	}
	vac_close_indexes(vacuum->index_count, vacuum->index_relations, NoLock);
	return pass->stats;
}
