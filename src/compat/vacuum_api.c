/*
 * The server's services to a table's vacuum.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/visibilitymap.h"
#include "commands/progress.h"
#include "pgstat.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat/vacuum_api.h"

bool
compat_vacuum_cutoffs(Relation table, VacuumParams *params, Cutoffs *cutoffs)
{
#if PG_VERSION_NUM >= 160000
	struct VacuumCutoffs theirs;
	bool aggressive = vacuum_get_cutoffs(table, params, &theirs);

	cutoffs->overdue = (IdPair){theirs.FreezeLimit, theirs.MultiXactCutoff};
	cutoffs->running = (IdPair){theirs.OldestXmin, theirs.OldestMxact};
#else
	bool aggressive = vacuum_set_xid_limits(
		table, params->freeze_min_age, params->freeze_table_age,
		params->multixact_freeze_min_age, params->multixact_freeze_table_age,
		&cutoffs->running.xid, &cutoffs->running.multi, &cutoffs->overdue.xid,
		&cutoffs->overdue.multi);
#endif

	cutoffs->table = (IdPair){table->rd_rel->relfrozenxid, table->rd_rel->relminmxid};
	return aggressive;
}

bool
compat_wraparound_is_near(const Cutoffs *cutoffs)
{
#if PG_VERSION_NUM >= 160000
	struct VacuumCutoffs theirs = {.relfrozenxid = cutoffs->table.xid,
								   .relminmxid = cutoffs->table.multi};

	return vacuum_xid_failsafe_check(&theirs);
#else
	return vacuum_xid_failsafe_check(cutoffs->table.xid, cutoffs->table.multi);
#endif
}

/* Keeps a reload of the configuration from turning the cost delay back on. */
void
compat_announce_failsafe(bool active)
{
#if PG_VERSION_NUM >= 160000
	VacuumFailsafeActive = active;
#endif
}

/* "Snapshot too old" is detected from the LSNs of pages, so they must stay. */
bool
compat_truncation_is_allowed(void)
{
#if PG_VERSION_NUM >= 170000
	return true;
#else
	return old_snapshot_threshold < 0;
#endif
}

double
compat_early_freeze_failure_rate(const VacuumParams *params)
{
#if PG_VERSION_NUM >= 180000
	return params->max_eager_freeze_failure_rate;
#else
	return 0;
#endif
}

void
compat_vacuum_delay(void)
{
#if PG_VERSION_NUM >= 180000
	vacuum_delay_point(false);
#else
	vacuum_delay_point();
#endif
}

double
compat_vacuum_delay_time(void)
{
#if PG_VERSION_NUM >= 180000
	if (track_cost_delay_timing)
		return (double) MyBEEntry->st_progress_param[PROGRESS_VACUUM_DELAY_TIME] / 1e6;
#endif
	return -1;
}

void
compat_report_index_progress(int done, int total)
{
#if PG_VERSION_NUM >= 170000
	const int columns[] = {PROGRESS_VACUUM_INDEXES_PROCESSED,
						   PROGRESS_VACUUM_INDEXES_TOTAL};
	const int64 values[] = {done, total};

	pgstat_progress_update_multi_param(lengthof(columns), columns, values);
#endif
}

void
compat_set_vacuumed_table(IndexVacuumInfo *info, Relation table)
{
#if PG_VERSION_NUM >= 160000
	info->heaprel = table;
#endif
}

static IdPair
update_pg_class(Relation relation, const TableTotals *totals, BlockNumber visible,
				BlockNumber frozen)
{
	bool xid_stored;
	bool multi_stored;

	vac_update_relstats(relation, totals->pages, totals->live_rows, visible,
#if PG_VERSION_NUM >= 180000
						frozen,
#endif
						totals->has_indexes, totals->oldest.xid, totals->oldest.multi,
						&xid_stored, &multi_stored, false);
	return (IdPair){xid_stored ? totals->oldest.xid : InvalidTransactionId,
					multi_stored ? totals->oldest.multi : InvalidMultiXactId};
}

void
compat_store_index_totals(Relation index, const IndexBulkDeleteResult *stats)
{
	TableTotals totals = {.pages = stats->num_pages,
						  .live_rows = stats->num_index_tuples};

	(void) update_pg_class(index, &totals, 0, 0);
}

IdPair
compat_store_table_totals(Relation table, const TableTotals *totals,
						  TimestampTz started)
{
	PgStat_Counter live_rows = (PgStat_Counter) Max(totals->live_rows, 0);
	BlockNumber visible;
	BlockNumber frozen;
	IdPair stored;

	visibilitymap_count(table, &visible, &frozen);
	visible = Min(visible, totals->pages);
	stored = update_pg_class(table, totals, visible, Min(frozen, visible));

#if PG_VERSION_NUM >= 180000
	pgstat_report_vacuum(RelationGetRelid(table), false, live_rows, totals->dead_rows,
						 started);
#else
	pgstat_report_vacuum(RelationGetRelid(table), false, live_rows, totals->dead_rows);
#endif
	return stored;
}
