/*
 * The second pass, and the indexes' own clean-up at the end.
 *
 * The server's parallel workers know only index_bulk_delete().  So the first
 * round that has to sweep for stale entries runs in this process alone, and so
 * does all that follows it.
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
	return !warm_conversion_needs_subtransactions(vacuum->conversion);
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

/* Leave parallel mode, and add what was done there to what was done since. */
static void
dismiss_workers(Vacuum *vacuum)
{
	IndexBulkDeleteResult **earlier =
		palloc(vacuum->index_count * sizeof(IndexBulkDeleteResult *));

	parallel_vacuum_end(vacuum->parallel, earlier);
	vacuum->parallel = NULL;
	vacuum->round.dead = NULL;

	for (int i = 0; i < vacuum->index_count; i++)
	{
		IndexBulkDeleteResult *later = vacuum->indexes[i].stats;

		if (later == NULL)
			vacuum->indexes[i].stats = earlier[i];
		else if (earlier[i] != NULL)
		{
			later->tuples_removed += earlier[i]->tuples_removed;
			later->pages_newly_deleted += earlier[i]->pages_newly_deleted;
		}
	}
	pfree(earlier);
}

static bool
any_needs_sweep(const Vacuum *vacuum)
{
	for (int i = 0; i < vacuum->index_count; i++)
		if (warm_conversion_sweeps(vacuum->conversion, i))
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
	IndexBulkDeleteResult **stats = &vacuum->indexes[index].stats;
	DeadSet *dead = vacuum->round.dead;
	IndexBulkDeleteCallback is_dead =
		dead_set_count(dead) > 0 ? dead_set_contains : NULL;

	if (warm_conversion_sweeps(vacuum->conversion, index))
		*stats = warm_conversion_sweep(vacuum->conversion, index, &info, *stats,
									   is_dead, dead, round_spare_bytes(vacuum));
	else if (is_dead != NULL)
		*stats = index_bulk_delete(&info, *stats, is_dead, dead);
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
		parallel_vacuum_bulkdel_all_indexes(vacuum->parallel,
											(long) vacuum->table->rd_rel->reltuples,
											vacuum->parallel_scans++);
	else
		for (int i = 0; i < vacuum->index_count && !failsafe_check(vacuum); i++)
			remove_from_index(vacuum, i);

	compat_report_index_progress(0, 0);
	pgstat_progress_update_param(PROGRESS_VACUUM_NUM_INDEX_VACUUMS,
								 ++vacuum->tally.index_scans);
	return !failsafe_check(vacuum);
}

/* Empties the set of dead items. */
void
indexes_end_round(Vacuum *vacuum)
{
	if (vacuum->parallel != NULL && vacuum->tally.index_scans > vacuum->parallel_scans)
	{
		dismiss_workers(vacuum);
		vacuum->round.dead = create_private_set(vacuum);
	}
	else
		dead_set_clear(vacuum->round.dead);
}

static void
clean_up(Vacuum *vacuum, double rows)
{
	bool is_estimate = vacuum->tally.scanned_pages < vacuum->pages;

	report_phase(vacuum, PROGRESS_VACUUM_PHASE_INDEX_CLEANUP);
	compat_report_index_progress(0, vacuum->index_count);
	if (vacuum->parallel != NULL)
		parallel_vacuum_cleanup_all_indexes(vacuum->parallel, (long) rows,
											vacuum->parallel_scans, is_estimate);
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
