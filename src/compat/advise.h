/*
 * What the advice needs of each version's statistics and parse trees.
 */
#ifndef THERMOS_COMPAT_ADVISE_H
#define THERMOS_COMPAT_ADVISE_H

#include "nodes/parsenodes.h"
#include "pgstat.h"
#include "utils/fmgrprotos.h"

/* n_tup_newpage_upd, or -1 if this version does not count it. */
static inline int64
compat_newpage_updates(Oid table)
{
#if PG_VERSION_NUM >= 160000
	return DatumGetInt64(DirectFunctionCall1(pg_stat_get_tuples_newpage_updated,
											 ObjectIdGetDatum(table)));
#else
	return -1;
#endif
}

/* The checkpoints that the server has counted, and since when. */
static inline int64
compat_checkpoints(TimestampTz *since)
{
	const PgStat_CheckpointerStats *counts = pgstat_fetch_stat_checkpointer();

#if PG_VERSION_NUM >= 180000
	*since = counts->stat_reset_timestamp;
	return counts->num_performed;
#elif PG_VERSION_NUM >= 170000
	*since = counts->stat_reset_timestamp;
	return counts->num_timed + counts->num_requested;
#else
	int64 count = counts->timed_checkpoints + counts->requested_checkpoints;

	*since = pgstat_fetch_stat_bgwriter()->stat_reset_timestamp;
	return count;
#endif
}

static inline bool
compat_insert_returns(const InsertStmt *insert)
{
#if PG_VERSION_NUM >= 180000
	return insert->returningClause != NULL;
#else
	return insert->returningList != NIL;
#endif
}

#endif
