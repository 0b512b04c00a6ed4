/*
 * What differs between versions in PostgreSQL's counts of this process's updates, and
 * in the dshash table that holds thermos's own.
 */
#ifndef THERMOS_COMPAT_STATS_H
#define THERMOS_COMPAT_STATS_H

#include "lib/dshash.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/pgstat_internal.h"

#if PG_VERSION_NUM >= 160000
#define compat_counted_table(status) ((status)->id)
#define compat_hot_updates(status) ((status)->counts.tuples_hot_updated)
#else
#define compat_counted_table(status) ((status)->t_id)
#define compat_hot_updates(status) ((status)->t_counts.t_tuples_hot_updated)
#endif

/* NULL if this process has nothing to report on the table. */
static inline PgStat_TableStatus *
compat_table_counts(Oid table)
{
	PgStat_EntryRef *entry =
		pgstat_fetch_pending_entry(PGSTAT_KIND_RELATION, MyDatabaseId, table);

	return entry != NULL ? entry->pending : NULL;
}

/* For a table whose keys are plain bytes. */
static inline dshash_parameters
compat_dshash_parameters(Size key_size, Size entry_size, int tranche)
{
	dshash_parameters parameters = {.key_size = key_size,
									.entry_size = entry_size,
									.compare_function = dshash_memcmp,
									.hash_function = dshash_memhash,
									.tranche_id = tranche};

#if PG_VERSION_NUM >= 170000
	parameters.copy_function = dshash_memcpy;
#endif
	return parameters;
}

#endif
