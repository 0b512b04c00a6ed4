/*
 * Walking the versions of one row on one page.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "common/asserts.h"
#include "warm/chain.h"

/*
 * List the versions of the chain at root, oldest first.  The caller has locked the
 * page.
 *
 * The list is empty if no chain starts at root.  It can end in a version whose update
 * has aborted.
 */
void
warm_chain_read(Page page, OffsetNumber root, WarmChain *chain)
{
	OffsetNumber offset = root;
	TransactionId updater = InvalidTransactionId;

	chain->length = 0;
	if (root < FirstOffsetNumber || root > PageGetMaxOffsetNumber(page))
		return;
	if (ItemIdIsRedirected(PageGetItemId(page, root)))
		offset = ItemIdGetRedirect(PageGetItemId(page, root));
	else if (!warm_has_version_at(page, root) ||
			 HeapTupleHeaderIsHeapOnly(warm_header_at(page, root)))
		return;

	while (warm_has_version_at(page, offset) && chain->length < MaxHeapTuplesPerPage)
	{
		HeapTupleHeader header = warm_header_at(page, offset);

		/* If the update aborted, its line pointer may since have gone to another row. */
		if (TransactionIdIsValid(updater) && updater != HeapTupleHeaderGetXmin(header))
			return;
		chain->offsets[chain->length++] = offset;
		if (!HeapTupleHeaderIsHotUpdated(header))
			return;
		updater = HeapTupleHeaderGetUpdateXid(header);
		offset = ItemPointerGetOffsetNumber(&header->t_ctid);
	}
}

static bool
chain_holds(Page page, OffsetNumber root, OffsetNumber member, WarmChain *chain)
{
	warm_chain_read(page, root, chain);
	for (int i = chain->length - 1; i >= 0; i--)
		if (chain->offsets[i] == member)
			return true;
	return false;
}

/*
 * Read the chain that holds the version at member, and return its root, or
 * InvalidOffsetNumber if it is in none.  The caller has locked the page.
 */
OffsetNumber
warm_chain_find(Page page, OffsetNumber member, WarmChain *chain)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	if (chain_holds(page, member, member, chain))
		return member;

	/* After pruning, the root redirects to it.  Finding that reads no other tuple. */
	for (OffsetNumber root = FirstOffsetNumber; root <= last; root++)
	{
		ItemId item = PageGetItemId(page, root);

		if (ItemIdIsRedirected(item) && ItemIdGetRedirect(item) == member &&
			chain_holds(page, root, member, chain))
			return root;
	}
	for (OffsetNumber root = FirstOffsetNumber; root <= last; root++)
		if (chain_holds(page, root, member, chain))
			return root;
	return InvalidOffsetNumber;
}

/* Is the version dead, live, or in between?  The caller has locked the buffer. */
WarmLife
warm_version_life(Relation table, Buffer buffer, HeapTuple version)
{
	TransactionId dead_after;

	Assert(buffer_is_locked(buffer));

	switch (HeapTupleSatisfiesVacuumHorizon(version, buffer, &dead_after))
	{
		case HEAPTUPLE_DEAD:
			return WARM_DEAD;
		case HEAPTUPLE_LIVE:
			return WARM_LIVE;
		case HEAPTUPLE_RECENTLY_DEAD:
			return GlobalVisTestIsRemovableXid(GlobalVisTestFor(table), dead_after) ?
					   WARM_DEAD :
					   WARM_PASSING;
		case HEAPTUPLE_DELETE_IN_PROGRESS:
			/*
			 * If this transaction replaced it and then built an index, the index's
			 * expressions may fail for it.  So it does not count as live.
			 */
			return TransactionIdIsCurrentTransactionId(
					   HeapTupleHeaderGetUpdateXid(version->t_data)) ?
					   WARM_PASSING :
					   WARM_LIVE;
		default:
			return WARM_PASSING;
	}
}
