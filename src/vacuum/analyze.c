/*
 * Counting stale entries among ANALYZE's dead rows.
 */
#include "postgres.h"

#include <math.h>

#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "common/table.h"
#include "stale/backlog.h"
#include "vacuum/analyze.h"
#include "warm/marks.h"

/* The backlog is an estimate, so it replaces only a count that it exceeds by this much. */
#define CLEAR_EXCESS 1.25

/* What is added to the dead rows that ANALYZE finds in its sample of a table's pages. */
typedef struct SampledBacklog
{
	Oid table;
	double per_page;
	BlockNumber pages; /* sampled so far */
	double added;
	MemoryContextCallback forget;
} SampledBacklog;

/* It lives in the memory of the ANALYZE that is running. */
static SampledBacklog *sampled_backlog = NULL;

static void
forget_backlog(void *backlog)
{
	if (sampled_backlog == backlog)
		sampled_backlog = NULL;
}

/* Measures the backlog at an ANALYZE's first call.  No buffer lock may be held. */
static SampledBacklog *
backlog_of(TableScanDesc scan)
{
	Relation table = scan->rs_rd;
	MemoryContext memory = GetMemoryChunkContext(scan);
	SampledBacklog *backlog = sampled_backlog;

	if (backlog != NULL && backlog->table == RelationGetRelid(table))
		return backlog;

	backlog = MemoryContextAllocZero(memory, sizeof(SampledBacklog));
	backlog->table = RelationGetRelid(table);
	backlog->forget = (MemoryContextCallback){.func = forget_backlog, .arg = backlog};
	MemoryContextRegisterResetCallback(memory, &backlog->forget);

	/* A child is sampled for its parent under a weaker lock, and nothing is reported. */
	if (CheckRelationLockedByMe(table, ShareUpdateExclusiveLock, true))
		backlog->per_page =
			warm_backlog_in_rows(table, RelationGetIndexList(table), NULL) /
			RelationGetNumberOfBlocks(table);
	sampled_backlog = backlog;
	return backlog;
}

/*
 * After each sampled page, bring the count of dead rows up to those pages' share of the
 * backlog.  ANALYZE then scales it to the whole table.  The two are not added, because
 * the backlog includes the entries of dead rows and suspects.
 */
static void
count_backlog(TableScanDesc scan, double *dead_rows)
{
	SampledBacklog *backlog = backlog_of(scan);
	double found = *dead_rows - backlog->added;
	double share = backlog->per_page * ++backlog->pages;

	backlog->added = share > CLEAR_EXCESS * found ? rint(share) - found : 0;
	*dead_rows = found + backlog->added;
}

/*
 * ANALYZE replaces the count of dead rows, which is what brings autovacuum.  Pruning
 * leaves no trace of a WARM update in the table but the row's mark, however many stale
 * entries it has.  So suspects count as dead, and the indexes are sampled too (W15).
 */
bool
warm_analyze_next_tuple(TableScanDesc scan, TransactionId oldest_xmin,
						double *live_rows, double *dead_rows, TupleTableSlot *slot)
{
	if (!heap_routine->scan_analyze_next_tuple(scan, oldest_xmin, live_rows, dead_rows,
											   slot))
	{
		/* Heap has finished with the page, and unlocked it. */
		count_backlog(scan, dead_rows);
		return false;
	}
	if (warm_is_suspect(((HeapTupleTableSlot *) slot)->tuple->t_data))
		*dead_rows += 1;
	return true;
}
