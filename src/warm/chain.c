/*
 * Walking the versions of one row on one page.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "warm/chain.h"

/*
 * The chain is empty if root is not the root of one.  It can end in a version
 * whose update has aborted.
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

		/* An aborted successor's place may have gone to another row. */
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

/* Reads the chain that holds member.  Returns its root, or InvalidOffsetNumber. */
OffsetNumber
warm_chain_find(Page page, OffsetNumber member, WarmChain *chain)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	if (chain_holds(page, member, member, chain))
		return member;

	/* After pruning the line pointers alone tell, and no other row is touched. */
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

WarmLife
warm_version_life(Relation table, Buffer buffer, HeapTuple version)
{
	TransactionId dead_after;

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
			/* This transaction may have replaced it before it built an index. */
			return TransactionIdIsCurrentTransactionId(
					   HeapTupleHeaderGetUpdateXid(version->t_data)) ?
					   WARM_PASSING :
					   WARM_LIVE;
		default:
			return WARM_PASSING;
	}
}
