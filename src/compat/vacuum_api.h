/*
 * The server's services to a table's vacuum.
 */
#ifndef THERMOS_COMPAT_VACUUM_API_H
#define THERMOS_COMPAT_VACUUM_API_H

#include "access/genam.h"
#include "commands/vacuum.h"
#include "datatype/timestamp.h"

/* A transaction id and a multixact id, which age side by side. */
typedef struct IdPair
{
	TransactionId xid;
	MultiXactId multi;
} IdPair;

typedef struct Cutoffs
{
	IdPair table;	/* relfrozenxid and relminmxid: nothing is older */
	IdPair overdue; /* what precedes these must be frozen */
	IdPair running; /* what precedes these is over for everybody */
} Cutoffs;

/* What vacuum leaves in pg_class and the statistics. */
typedef struct TableTotals
{
	BlockNumber pages;
	double live_rows;
	int64 dead_rows;
	bool has_indexes;
	IdPair oldest; /* invalid to leave the table's as they are */
} TableTotals;

/* Returns whether the vacuum has to be aggressive. */
extern bool compat_vacuum_cutoffs(Relation table, VacuumParams *params,
								  Cutoffs *cutoffs);
extern bool compat_wraparound_is_near(const Cutoffs *cutoffs);
extern void compat_announce_failsafe(bool active);
extern bool compat_truncation_is_allowed(void);

/* The share of pages that vacuum may read in vain, hoping to freeze them early. */
extern double compat_early_freeze_failure_rate(const VacuumParams *params);

extern void compat_vacuum_delay(void);

/* Milliseconds of cost delay so far, or a negative number if that is not timed. */
extern double compat_vacuum_delay_time(void);

extern void compat_report_index_progress(int done, int total);
extern void compat_set_vacuumed_table(IndexVacuumInfo *info, Relation table);
extern void compat_store_index_totals(Relation index,
									  const IndexBulkDeleteResult *stats);

/* Returns the ids that it stored; one that did not advance is invalid. */
extern IdPair compat_store_table_totals(Relation table, const TableTotals *totals,
										TimestampTz started);

#endif
