/*
 * When an index scan prunes, and which standby snapshots its pruning has cancelled.
 *
 * Heap prunes whenever a page has less free space than its fillfactor reserves.  On a
 * page that was filled to that limit, each update is then followed by a pruning, with
 * a WAL record and a defragmentation, for one dead version.  So that is put off.
 *
 * Deleting a stale entry cancels the standby snapshots that still see its version.  Heap
 * would only hint the entry dead, and cancel them when it prunes.  But a conflict holds
 * for the whole database: once any pruning has logged a horizon, a deletion whose own is
 * no later cancels nobody else.  Scans and page splits wait for that.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "common/asserts.h"
#include "common/standby_exposure.h"
#include "compat/heap.h"
#include "stale/pruning.h"
#include "warm/chain.h"

/* How much of the fillfactor's reserve dead versions may use up. */
#define LEEWAY (BLCKSZ / 10)

/* With room for two, the row may grow, or another session pin the page. */
#define VERSIONS_TO_FIT 2

/* The latest horizon that this process has seen its own pruning log, if any. */
static TransactionId logged_horizon = InvalidTransactionId;

/* That of the deletion which was put off last, until pruning has logged as much. */
TransactionId warm_awaited_horizon = InvalidTransactionId;

/*
 * The space that another version of the row at root would take, or 0 if there is no
 * row.  The caller's pin keeps line pointers that are in use as they are.
 */
static Size
room_for_version(Page page, OffsetNumber root)
{
	OffsetNumber offset = root;

	if (root <= PageGetMaxOffsetNumber(page) &&
		ItemIdIsRedirected(PageGetItemId(page, root)))
		offset = ItemIdGetRedirect(PageGetItemId(page, root));
	if (!warm_has_version_at(page, offset))
		return 0;
	return MAXALIGN(ItemIdGetLength(PageGetItemId(page, offset))) + sizeof(ItemIdData);
}

bool
warm_pruning_can_wait(Relation table, Buffer buffer, OffsetNumber root)
{
	Page page = BufferGetPage(buffer);
	Size reserve = RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR);
	Size free_space;

	if (!TransactionIdIsValid(((PageHeader) page)->pd_prune_xid))
		return true;
	if (PageIsFull(page))
		return false;
	free_space = PageGetHeapFreeSpace(page);
	return free_space + LEEWAY >= reserve &&
		   free_space >= VERSIONS_TO_FIT * room_for_version(page, root);
}

/* An id that this process has kept for half a wraparound seems to lie in the future. */
static bool
horizon_is_logged(TransactionId horizon)
{
	return TransactionIdIsValid(logged_horizon) &&
		   TransactionIdPrecedes(logged_horizon, RecentXmin) &&
		   TransactionIdPrecedesOrEquals(horizon, logged_horizon);
}

/*
 * Can a record with this conflict horizon be logged, at no cost to any standby that heap
 * would have spared?
 */
bool
warm_conflict_is_harmless(Relation table, TransactionId horizon)
{
	if (!TransactionIdIsValid(horizon) || horizon_is_logged(horizon) ||
		!standby_is_exposed(table))
		return true;
	warm_awaited_horizon = horizon;
	return false;
}

/* Heap's own test of whether to try, with no lock. */
static bool
pruning_is_due(Relation table, Page page)
{
	TransactionId prunable = ((PageHeader) page)->pd_prune_xid;
	Size reserve = RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR);

	return TransactionIdIsValid(prunable) &&
		   (PageIsFull(page) ||
			PageGetHeapFreeSpace(page) < Max(reserve, BLCKSZ / 10)) &&
		   GlobalVisTestIsRemovableXid(GlobalVisTestFor(table), prunable);
}

/* The dead version whose removal would log the latest horizon, if there is one. */
static OffsetNumber
find_latest_dead(Relation table, Buffer buffer, TransactionId *horizon)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber latest = InvalidOffsetNumber;

	*horizon = InvalidTransactionId;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		TransactionId before = *horizon;
		HeapTupleData version;

		if (!warm_has_version_at(page, offset) ||
			(warm_header_at(page, offset)->t_infomask & HEAP_XMAX_INVALID) != 0)
			continue;
		warm_version_at(table, buffer, offset, &version);
		if (warm_version_life(table, buffer, &version) == WARM_DEAD)
			compat_advance_horizon(version.t_data, horizon);
		if (*horizon != before)
			latest = offset;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return latest;
}

/*
 * Prune a pinned, unlocked page if heap would.
 *
 * Heap does not say which conflict horizon its pruning logged.  So while a deletion
 * waits for one, this finds the dead version with the latest, and sees whether it has
 * gone.
 */
void
warm_prune_if_due(Relation table, Buffer buffer)
{
	OffsetNumber witness = InvalidOffsetNumber;
	TransactionId horizon = InvalidTransactionId;

	Assert(buffer_is_pinned_but_not_locked(buffer));

	if (TransactionIdIsValid(warm_awaited_horizon) && RelationNeedsWAL(table) &&
		pruning_is_due(table, BufferGetPage(buffer)))
		witness = find_latest_dead(table, buffer, &horizon);

	heap_page_prune_opt(table, buffer);

	/* Our pin keeps others from pruning, so a version that is gone was in our record. */
	if (witness == InvalidOffsetNumber ||
		warm_has_version_at(BufferGetPage(buffer), witness))
		return;
	if (!horizon_is_logged(horizon))
		logged_horizon = horizon;
	if (horizon_is_logged(warm_awaited_horizon))
		warm_awaited_horizon = InvalidTransactionId;
}
