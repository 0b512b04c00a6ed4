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

#include "vacuum/state.h"

void
indexes_open(Vacuum *vacuum)
{
	vac_open_indexes(vacuum->table, RowExclusiveLock, &vacuum->index_count,
					 &vacuum->index_relations);
	vacuum->indexes = palloc0(vacuum->index_count * sizeof(VacuumIndex));
	for (int i = 0; i < vacuum->index_count; i++)
		vacuum->indexes[i].name =
			pstrdup(RelationGetRelationName(vacuum->index_relations[i]));
}

static bool
may_use_workers(const Vacuum *vacuum)
{
	int requested = vacuum->params->nworkers;

	if (requested < 0 || vacuum->index_count < 2 || !vacuum->gathers)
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
	return !certification_needs_subtransactions(vacuum->certification);
}

static DeadSet *
create_private_set(const Vacuum *vacuum)
{
	bool is_used = vacuum->gathers && vacuum->index_count > 0;

	return dead_set_create(vacuum->kilobytes, is_used ? vacuum->pages : 0);
}

/* Also makes the set of dead items, which workers have to share. */
void
indexes_plan_workers(Vacuum *vacuum)
{
	if (may_use_workers(vacuum))
		vacuum->round.dead = dead_set_create_shared(
			vacuum->kilobytes, vacuum->pages, vacuum->table, vacuum->index_relations,
			vacuum->index_count, vacuum->params->nworkers, vacuum->log_level,
			vacuum->strategy, &vacuum->parallel);
	if (vacuum->parallel == NULL)
		vacuum->round.dead = create_private_set(vacuum);
}

/*
 * Keep the statistics of an index's latest scan, if there are any.  Most describe
 * the index as it is now, and only what was removed adds up over the rounds.
 */
static void
keep_statistics(VacuumIndex *index, IndexBulkDeleteResult *latest)
{
	IndexBulkDeleteResult *earlier = index->stats;

	if (latest == NULL)
		return;
	index->stats = latest;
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
dismiss_workers(Vacuum *vacuum)
{
	IndexBulkDeleteResult **stats =
		palloc(vacuum->index_count * sizeof(IndexBulkDeleteResult *));

	parallel_vacuum_end(vacuum->parallel, stats);
	vacuum->parallel = NULL;
	vacuum->workers_have_scanned = false;
	pfree(vacuum->round.dead);
	vacuum->round.dead = NULL;

	for (int i = 0; i < vacuum->index_count; i++)
		keep_statistics(&vacuum->indexes[i], stats[i]);
	pfree(stats);
}

static bool
any_needs_sweep(const Vacuum *vacuum)
{
	for (int i = 0; i < vacuum->index_count; i++)
		if (certification_sweeps(vacuum->certification, i))
			return true;
	return false;
}

/* To remove entries from.  BRIN has none. */
bool
indexes_any_costly(const Vacuum *vacuum)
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
indexes_have_work(const Vacuum *vacuum)
{
	return dead_set_count(vacuum->round.dead) > 0 || any_needs_sweep(vacuum);
}

/* Turn to an index, and describe the job to its access method. */
static IndexVacuumInfo
turn_to(Vacuum *vacuum, int index, double rows, bool is_estimate)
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
remove_from_index(Vacuum *vacuum, int index)
{
	IndexVacuumInfo info =
		turn_to(vacuum, index, vacuum->table->rd_rel->reltuples, true);
	IndexBulkDeleteResult *stats = NULL;
	DeadSet *dead = vacuum->round.dead;
	IndexBulkDeleteCallback is_dead =
		dead_set_count(dead) > 0 ? dead_set_contains : NULL;

	if (certification_sweeps(vacuum->certification, index))
		stats = certification_sweep(vacuum->certification, index, &info, is_dead, dead,
									round_spare_bytes(vacuum));
	else if (is_dead != NULL)
		stats = index_bulk_delete(&info, NULL, is_dead, dead);
	keep_statistics(&vacuum->indexes[index], stats);
}

/* Returns false if the failsafe cut it short. */
bool
indexes_remove_entries(Vacuum *vacuum)
{
	if (!indexes_have_work(vacuum))
		return true;
	if (failsafe_check(vacuum))
		return false;

	report_phase(vacuum, PROGRESS_VACUUM_PHASE_VACUUM_INDEX);
	compat_report_index_progress(0, vacuum->index_count);
	if (vacuum->parallel != NULL && !any_needs_sweep(vacuum))
	{
		parallel_vacuum_bulkdel_all_indexes(vacuum->parallel,
											(long) vacuum->table->rd_rel->reltuples, 0);
		vacuum->workers_have_scanned = true;
	}
	else
		for (int i = 0; i < vacuum->index_count && !failsafe_check(vacuum); i++)
			remove_from_index(vacuum, i);

	compat_report_index_progress(0, 0);
	pgstat_progress_update_param(PROGRESS_VACUUM_NUM_INDEX_VACUUMS,
								 ++vacuum->tally.index_scans);
	return !failsafe_check(vacuum);
}

/* Empties the set of dead items.  The last round's workers stay for the clean-up. */
void
indexes_end_round(Vacuum *vacuum, bool is_last_round)
{
	if (vacuum->workers_have_scanned && !is_last_round)
	{
		dismiss_workers(vacuum);
		indexes_plan_workers(vacuum);
	}
	else
		dead_set_clear(vacuum->round.dead);
}

static void
clean_up(Vacuum *vacuum, double rows)
{
	bool is_estimate = vacuum->tally.scanned_pages < vacuum->pages;

	/* An index's clean-up needs the statistics of its last scan. */
	if (vacuum->parallel != NULL && vacuum->tally.index_scans > 0 &&
		!vacuum->workers_have_scanned)
		dismiss_workers(vacuum);

	report_phase(vacuum, PROGRESS_VACUUM_PHASE_INDEX_CLEANUP);
	compat_report_index_progress(0, vacuum->index_count);
	if (vacuum->parallel != NULL)
		parallel_vacuum_cleanup_all_indexes(vacuum->parallel, (long) rows,
											vacuum->workers_have_scanned ? 1 : 0,
											is_estimate);
	else
		for (int i = 0; i < vacuum->index_count; i++)
		{
			IndexVacuumInfo info = turn_to(vacuum, i, rows, is_estimate);

			vacuum->indexes[i].stats =
				vac_cleanup_one_index(&info, vacuum->indexes[i].stats);
		}
	compat_report_index_progress(0, 0);
	vacuum->position.index = -1;
}

/* rows is how many versions the table still has. */
void
indexes_close(Vacuum *vacuum, double rows)
{
	if (vacuum->gathers && vacuum->index_count > 0)
		clean_up(vacuum, rows);

	/* pg_class cannot be written in parallel mode. */
	if (vacuum->parallel != NULL)
		dismiss_workers(vacuum);

	for (int i = 0; i < vacuum->index_count && vacuum->gathers; i++)
	{
		const IndexBulkDeleteResult *stats = vacuum->indexes[i].stats;

		if (stats != NULL && !stats->estimated_count)
			compat_store_index_totals(vacuum->index_relations[i], stats);
	}
	vac_close_indexes(vacuum->index_count, vacuum->index_relations, NoLock);
}
