/*
 * Keeping a rebuild from running in parallel where it may have to survive an error (W11).
 *
 * REINDEX computes the entries of replaced versions in suspect chains, and needs a
 * subtransaction for that if they can fail.  Before PostgreSQL 17, a parallel build can
 * have none.  So if the table has such a version, the planner is told that the table
 * allows no workers.  The rebuild's lock keeps anyone from making another.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/visibilitymap.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "storage/procarray.h"

#include "build/replaced.h"
#include "build/workers.h"
#include "common/asserts.h"
#include "common/table.h"
#include "compat/attempt.h"
#include "warm/chain.h"
#include "warm/entry.h"
#include "warm/marks.h"

static get_relation_info_hook_type next_hook;

static bool
is_rebuilding_index_that_can_fail(Relation table)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		if (ReindexIsProcessingIndex(lfirst_oid(cell)))
		{
			/* Those that await their turn in REINDEX TABLE may not be locked yet. */
			Relation index = RelationIdGetRelation(lfirst_oid(cell));
			bool can_fail = warm_index_allows_stale(index) &&
							RelationGetNumberOfBlocks(index) == 0 &&
							replaced_versions_can_fail(index);

			RelationClose(index);
			if (can_fail)
				return true;
		}
	}
	return false;
}

/*
 * Is there a replaced suspect version here that is not dead?  The caller has locked the
 * buffer.
 */
static bool
page_has_replaced_suspect(Relation table, Buffer buffer, TransactionId oldest_xmin)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	Assert(buffer_is_locked(buffer));

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		HeapTupleData version;
		HTSV_Result state;

		if (!warm_has_version_at(page, offset))
			continue;
		warm_version_at(table, buffer, offset, &version);
		if (!warm_is_suspect(version.t_data) || !HeapTupleIsHotUpdated(&version))
			continue;
		state = HeapTupleSatisfiesVacuum(&version, oldest_xmin, buffer);
		if (state != HEAPTUPLE_DEAD && state != HEAPTUPLE_LIVE)
			return true;
	}
	return false;
}

static bool
has_replaced_suspect(Relation table)
{
	TransactionId oldest_xmin = GetOldestNonRemovableTransactionId(table);
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
	BlockNumber blocks = RelationGetNumberOfBlocks(table);
	Buffer map = InvalidBuffer;
	bool found = false;

	for (BlockNumber block = 0; block < blocks && !found; block++)
	{
		Buffer buffer;

		CHECK_FOR_INTERRUPTS();
		if (VM_ALL_VISIBLE(table, block, &map))
			continue;
		buffer = ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		found = page_has_replaced_suspect(table, buffer, oldest_xmin);
		UnlockReleaseBuffer(buffer);
	}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	FreeAccessStrategy(strategy);
	return found;
}

/* The get_relation_info hook. */
static void
limit_workers(PlannerInfo *root, Oid oid, bool is_parent, RelOptInfo *planned)
{
	Relation table;

	if (next_hook != NULL)
		next_hook(root, oid, is_parent, planned);

	/* An index build plans for a query that has no FROM clause, not even an empty one. */
	if (root->parse->jointree != NULL)
		return;
	table = table_open(oid, NoLock);
	if (is_thermos_table(table) && is_rebuilding_index_that_can_fail(table) &&
		has_replaced_suspect(table))
		planned->rel_parallel_workers = 0;
	table_close(table, NoLock);
}

void
build_workers_init(void)
{
	if (ATTEMPTS_WORK_IN_PARALLEL)
		return;
	next_hook = get_relation_info_hook;
	get_relation_info_hook = limit_workers;
}
