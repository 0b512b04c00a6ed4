/*
 * What thermos did to each table.
 */
#ifndef THERMOS_STATS_COUNTERS_H
#define THERMOS_STATS_COUNTERS_H

#include "utils/rel.h"

/* In the order of pg_stat_get_thermos()'s columns. */
typedef enum ThermosCounter
{
	COUNT_HOT_UPDATES,		/* same page, no index entry changed */
	COUNT_WARM_UPDATES,		/* same page, some entries changed */
	COUNT_ORDINARY_UPDATES, /* heap's path; at most one reason follows */
	COUNT_NOT_WARM_INDEX,	/* an index forbade it, or every index changed */
	COUNT_NOT_WARM_PAGE_FULL,
	COUNT_NOT_WARM_OLD_SNAPSHOT, /* versions that cannot be pruned yet */
	COUNT_ENTRIES_AVOIDED,
	COUNT_STALE_ENTRIES_MET,
	COUNT_STALE_ENTRIES_REMOVED,
	COUNT_CHAINS_CERTIFIED,
	COUNT_PAGES_BORN_FROZEN,
	COUNT_PAGES_SETTLED,
	COUNT_PAGES_FROZEN_BY_VACUUM,
	THERMOS_COUNTERS
} ThermosCounter;

extern void counters_init(void);

/*
 * Cheap enough for each row.  Reads no catalog, but may allocate, so not for
 * critical sections.
 */
extern void counters_add(Relation table, ThermosCounter counter, int64 amount);

/* Shows this process's counts to all, without waiting for its transaction's end. */
extern void counters_publish(void);

#endif
