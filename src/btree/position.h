/*
 * The entry at which a btree scan stands.
 */
#ifndef THERMOS_BTREE_POSITION_H
#define THERMOS_BTREE_POSITION_H

#include "access/nbtree.h"
#include "access/relscan.h"
#include "utils/memutils.h"

/*
 * Makes a plain scan copy its entries as an index-only scan does, after each
 * btrescan.  Setting xs_want_itup would also keep the leaf pinned, and an idle
 * cursor would then hold up vacuum.
 */
static inline void
btree_scan_keep_entries(IndexScanDesc scan)
{
	BTScanOpaque state = scan->opaque;

	if (state->currTuples != NULL)
		return;
	state->currTuples =
		MemoryContextAlloc(GetMemoryChunkContext(state), (Size) 2 * BLCKSZ);
	state->markTuples = state->currTuples + BLCKSZ;
}

static inline BTScanPosItem *
btree_scan_item(IndexScanDesc scan)
{
	BTScanPosData *position = &((BTScanOpaque) scan->opaque)->currPos;

	return &position->items[position->itemIndex];
}

static inline IndexTuple
btree_scan_key(IndexScanDesc scan)
{
	return (IndexTuple) (((BTScanOpaque) scan->opaque)->currTuples +
						 btree_scan_item(scan)->tupleOffset);
}

/* xs_heaptid will not do: heap moves it along the chain. */
static inline ItemPointer
btree_scan_root(IndexScanDesc scan)
{
	return &btree_scan_item(scan)->heapTid;
}

static inline BlockNumber
btree_scan_leaf_block(IndexScanDesc scan)
{
	return ((BTScanOpaque) scan->opaque)->currPos.currPage;
}

/* For an index-only scan, which keeps its leaf pinned. */
static inline bool
btree_scan_leaf_changed_after(IndexScanDesc scan, XLogRecPtr lsn)
{
	Buffer leaf = ((BTScanOpaque) scan->opaque)->currPos.buf;
	bool changed;

	if (!BufferIsValid(leaf))
		return true;
	_bt_lockbuf(scan->indexRelation, leaf, BT_READ);
	changed = PageGetLSN(BufferGetPage(leaf)) > lsn;
	_bt_unlockbuf(scan->indexRelation, leaf);
	return changed;
}

#endif
