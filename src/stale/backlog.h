/*
 * How much vacuum would remove from a table's btrees, going by a sample (W15).
 *
 * Nothing is stored, so the answer is the same after a crash and without
 * preloading.  No buffer lock may be held.
 */
#ifndef THERMOS_STALE_BACKLOG_H
#define THERMOS_STALE_BACKLOG_H

#include "storage/buf.h"
#include "utils/rel.h"

/* Estimates for one index. */
typedef struct WarmBacklog
{
	double entries;
	double stale_entries; /* those of dead rows too */

	/* Scans delete stale entries, but only vacuum frees the leaves that they empty. */
	double empty_leaves;
	double room_on_empty_leaves; /* in entries */

	int findings; /* how many of the sampled entries those figures rest on */
} WarmBacklog;

/* Is the index valid, and can it hold stale entries? */
extern bool warm_backlog_applies(Relation index);

/* For such an index.  Runs its expressions as the table's owner. */
extern WarmBacklog warm_backlog_of_index(Relation table, Relation index,
										 BufferAccessStrategy strategy);

/*
 * The number of dead rows that would give a heap table's indexes as much to remove as
 * the worst of these, which are OIDs, has.  An index whose expressions fail is passed over.
 */
extern double warm_backlog_in_rows(Relation table, const List *indexes,
								   BufferAccessStrategy strategy);

#endif
