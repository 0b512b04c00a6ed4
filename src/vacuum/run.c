/*
 * One run of vacuum: its cutoffs, its failsafe, and where it has got to.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "commands/progress.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "utils/lsyscache.h"

#include "freeze/refreeze.h"
#include "vacuum/run.h"

/*
 * Open the table's indexes, and fix the cutoffs and the pages to be vacuumed.
 *
 * The size is read after the cutoffs, so that a page added later can hold no id older
 * than they are.
 */
void
run_begin(VacuumRun *vacuum, Relation table, VacuumParams *params,
		  BufferAccessStrategy strategy)
{
	*vacuum = (VacuumRun){.table = table, .params = params, .strategy = strategy};

	vac_open_indexes(table, RowExclusiveLock, &vacuum->index_count,
					 &vacuum->index_relations);
	vacuum->index_names = palloc(vacuum->index_count * sizeof(char *));
	for (int i = 0; i < vacuum->index_count; i++)
		vacuum->index_names[i] =
			pstrdup(RelationGetRelationName(vacuum->index_relations[i]));

	vacuum->aggressive = compat_vacuum_cutoffs(table, params, &vacuum->cutoffs) ||
						 (params->options & VACOPT_DISABLE_PAGE_SKIPPING) != 0;
	vacuum->pages = RelationGetNumberOfBlocks(table);
	vacuum->visibility = GlobalVisTestFor(table);
	vacuum->needs_refreeze = refreeze_is_needed(table);
	vacuum->remains.oldest = vacuum->cutoffs.running;
	vacuum->vacuums_indexes = params->index_cleanup != VACOPTVALUE_DISABLED;
	vacuum->kilobytes = vacuum_is_automatic() && autovacuum_work_mem >= 0 ?
							autovacuum_work_mem :
							maintenance_work_mem;

	vacuum->name = psprintf("%s.%s", get_namespace_name(RelationGetNamespace(table)),
							RelationGetRelationName(table));
	vacuum->full_name =
		psprintf("%s.%s", get_database_name(MyDatabaseId), vacuum->name);
	vacuum->log_level = (params->options & VACOPT_VERBOSE) != 0 ? INFO : DEBUG2;
}

/*
 * Turn the failsafe on if the table is near wraparound, and return whether it is on.
 * From then on, vacuum does nothing but prune and freeze.
 */
bool
run_check_failsafe(VacuumRun *vacuum)
{
	if (vacuum->failsafe || !compat_wraparound_is_near(&vacuum->cutoffs))
		return vacuum->failsafe;

	vacuum->failsafe = true;
	vacuum->vacuums_indexes = false;
	compat_announce_failsafe(true);

	/* Full speed: all of shared buffers, and no cost delay. */
	vacuum->strategy = NULL;
	VacuumCostActive = false;
	VacuumCostBalance = 0;

	/* Monitoring looks for this message as heap words it. */
	ereport(
		WARNING,
		(errmsg(
			 "bypassing nonessential maintenance of table \"%s\" as a failsafe after %d index scans",
			 vacuum->full_name, vacuum->tally.index_scans),
		 errdetail(
			 "The table is close to wraparound, so this vacuum leaves its indexes and suspect chains for the next."),
		 errhint("Give vacuum more memory or less cost delay, so that it keeps up.")));
	return true;
}

void
run_enter_phase(VacuumRun *vacuum, int phase)
{
	vacuum->position =
		(Position){.phase = phase, .block = InvalidBlockNumber, .index = -1};
	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, phase);
}

static void
page_context(const VacuumRun *vacuum, const char *doing)
{
	const Position *at = &vacuum->position;

	if (at->block == InvalidBlockNumber)
		errcontext("while %s relation \"%s\"", doing, vacuum->name);
	else if (at->offset == InvalidOffsetNumber)
		errcontext("while %s block %u of relation \"%s\"", doing, at->block,
				   vacuum->name);
	else
		errcontext("while %s block %u offset %u of relation \"%s\"", doing, at->block,
				   at->offset, vacuum->name);
}

/* An error context callback, whose state is the run. */
void
run_error_context(void *state)
{
	const VacuumRun *vacuum = state;
	const Position *at = &vacuum->position;

	if (at->phase == PROGRESS_VACUUM_PHASE_SCAN_HEAP)
		page_context(vacuum, "scanning");
	else if (at->phase == PROGRESS_VACUUM_PHASE_VACUUM_HEAP)
		page_context(vacuum, "vacuuming");
	else if (at->phase == PROGRESS_VACUUM_PHASE_TRUNCATE)
		errcontext("while truncating relation \"%s\"", vacuum->name);
	else if (at->phase != 0 && at->index >= 0)
		errcontext("while %s index \"%s\" of relation \"%s\"",
				   at->phase == PROGRESS_VACUUM_PHASE_VACUUM_INDEX ? "vacuuming" :
																	 "cleaning up",
				   vacuum->index_names[at->index], vacuum->name);
}
