/*
 * Finding an entry's place in a btree, and inserting it there.
 *
 * nbtree would take a second (key, TID) silently, so WARM must look first.
 * Inserting under the same lock saves a second descent.  Whatever needs more
 * than the one leaf is left to nbtree.
 */
#include "postgres.h"

#include "access/nbtxlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"

#include "btree/leaf.h"
#include "btree/probe.h"
#include "common/asserts.h"
#include "compat/btree.h"

/*
 * Are equal keys ordered by TID?  In an index built before PostgreSQL 12 they are
 * not, and a probe cannot work.
 */
bool
btree_orders_by_tid(Relation index)
{
	bool by_tid;
	bool equal_images;

	_bt_metaversion(index, &by_tid, &equal_images);
	return by_tid;
}

/* May entries with equal keys share their bytes, in a posting list? */
bool
btree_deduplicates(Relation index)
{
	bool by_tid;
	bool equal_images;

	_bt_metaversion(index, &by_tid, &equal_images);
	return equal_images && IndexRelationGetNumberOfAttributes(index) ==
							   IndexRelationGetNumberOfKeyAttributes(index);
}

/* Do equal keys always mean entries with the same bytes? */
bool
btree_equal_means_identical(Relation index)
{
	/* bpchar claims so wrongly, and interval did when older indexes were built. */
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		if (index->rd_opcintype[i] == BPCHAROID ||
			index->rd_opcintype[i] == INTERVALOID)
			return false;
	return btree_deduplicates(index);
}

/* Complete a probe whose offset has a tuple with an equal key, and TIDs that span this one. */
void
btree_probe_look_inside(BtreeProbe *probe, ItemPointer tid)
{
	Page page = BufferGetPage(probe->leaf);
	IndexTuple tuple = leaf_tuple_at(page, probe->offset);
	int high;
	int low = 0;
	ItemPointer tids = leaf_tuple_tids(tuple, &high);

	probe->killed = ItemIdIsDead(PageGetItemId(page, probe->offset));
	while (low < high)
	{
		int middle = (low + high) / 2;
		int32 sign = ItemPointerCompare(tid, &tids[middle]);

		if (sign == 0)
		{
			probe->found = tuple;
			return;
		}
		if (sign > 0)
			low = middle + 1;
		else
			high = middle;
	}
	probe->posting_position = low;
}

/*
 * Find the place of the tuple's key and TID.  Its leaf stays pinned and locked until
 * btree_probe_end(), in the mode that access says: BT_READ or BT_WRITE.
 */
void
btree_probe(Relation index, Relation table, IndexTuple tuple, int access,
			BtreeProbe *probe)
{
	BTScanInsert key = _bt_mkscankey(index, tuple);
	OffsetNumber high;
	Page page;

	Assert(access == BT_READ || access == BT_WRITE);
	Assert(key->heapkeyspace);
	*probe = (BtreeProbe){.leaf = InvalidBuffer};
	_bt_freestack(compat_btree_search(index, table, key, &probe->leaf, access));
	if (!BufferIsValid(probe->leaf))
	{
		pfree(key);
		return;
	}

	page = BufferGetPage(probe->leaf);
	probe->offset = leaf_first_offset(page);
	high = OffsetNumberNext(PageGetMaxOffsetNumber(page));
	while (probe->offset < high)
	{
		OffsetNumber middle = (probe->offset + high) / 2;
		int32 sign = _bt_compare(index, key, page, middle);

		if (sign == 0)
		{
			probe->offset = middle;
			btree_probe_look_inside(probe, &tuple->t_tid);
			break;
		}
		if (sign > 0)
			probe->offset = OffsetNumberNext(middle);
		else
			high = middle;
	}
	pfree(key);
}

bool
btree_probe_has_room(const BtreeProbe *probe, IndexTuple tuple)
{
	Assert(buffer_is_locked(probe->leaf));

	return PageGetFreeSpace(BufferGetPage(probe->leaf)) >=
		   MAXALIGN(IndexTupleSize(tuple));
}

/* The record holds the tuple as given: redo repeats the posting list's split. */
static void
log_insert(const BtreeProbe *probe, OffsetNumber offset, IndexTuple tuple)
{
	xl_btree_insert record = {.offnum = offset};
	uint16 position = (uint16) probe->posting_position;
	XLogRecPtr lsn;

	Assert(in_critical_section());

	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfBtreeInsert);
	XLogRegisterBuffer(0, probe->leaf, REGBUF_STANDARD);
	if (position > 0)
		XLogRegisterBufData(0, (char *) &position, sizeof(position));
	XLogRegisterBufData(0, (char *) tuple, IndexTupleSize(tuple));
	lsn = XLogInsert(RM_BTREE_ID,
					 position > 0 ? XLOG_BTREE_INSERT_POST : XLOG_BTREE_INSERT_LEAF);
	PageSetLSN(BufferGetPage(probe->leaf), lsn);
}

/*
 * Insert the tuple where a BT_WRITE probe found nothing.  Returns false, with nothing
 * changed, if that would take a split or anything else that only nbtree can do.
 */
bool
btree_probe_insert(Relation index, const BtreeProbe *probe, IndexTuple tuple)
{
	Page page = BufferGetPage(probe->leaf);
	OffsetNumber offset = probe->offset;
	IndexTuple added = tuple;
	IndexTuple posting = NULL;

	Assert(buffer_is_locked_exclusively(probe->leaf));
	Assert(probe->found == NULL);
	if (probe->killed || !compat_btree_item_fits(tuple) ||
		!btree_probe_has_room(probe, tuple))
		return false;

	/* The list takes our TID and gives up its last, which goes in after it. */
	if (probe->posting_position > 0)
	{
		added = CopyIndexTuple(tuple);
		posting = _bt_swap_posting(added, leaf_tuple_at(page, offset),
								   probe->posting_position);
		offset = OffsetNumberNext(offset);
	}

	START_CRIT_SECTION();
	if (posting != NULL)
		memcpy(leaf_tuple_at(page, probe->offset), posting,
			   MAXALIGN(IndexTupleSize(posting)));
	if (PageAddItem(page, (Item) added, MAXALIGN(IndexTupleSize(added)), offset, false,
					false) == InvalidOffsetNumber)
		elog(PANIC, "could not add an entry to block %u of index \"%s\"",
			 BufferGetBlockNumber(probe->leaf), RelationGetRelationName(index));
	MarkBufferDirty(probe->leaf);
	if (RelationNeedsWAL(index))
		log_insert(probe, offset, tuple);
	END_CRIT_SECTION();

	if (posting != NULL)
	{
		pfree(posting);
		pfree(added);
	}
	return true;
}

/*
 * Deletes what a BT_WRITE probe found, which no snapshot may need.  False if the
 * insert is then a job for nbtree; the leaf is never unlocked while it is empty.
 */
bool
btree_probe_replace(Relation index, Relation table, BtreeProbe *probe, IndexTuple tuple)
{
	Page page = BufferGetPage(probe->leaf);
	LeafPlace place = {probe->offset, tuple->t_tid};

	Assert(buffer_is_locked_exclusively(probe->leaf));
	Assert(probe->found != NULL);

	if (!compat_btree_item_fits(tuple))
		return false;
	leaf_delete_entries(index, table, probe->leaf, &place, 1, InvalidTransactionId);
	*probe = (BtreeProbe){.leaf = probe->leaf, .offset = leaf_first_offset(page)};
	return probe->offset > PageGetMaxOffsetNumber(page) &&
		   btree_probe_insert(index, probe, tuple);
}

void
btree_probe_end(Relation index, BtreeProbe *probe)
{
	if (BufferIsValid(probe->leaf))
		_bt_relbuf(index, probe->leaf);
	probe->leaf = InvalidBuffer;
}
