/*
 * Reading and deleting the entries of one btree leaf.
 */
#include "postgres.h"

#include "btree/leaf.h"
#include "common/asserts.h"

/* The deletion that nbtree is about to ask the table to confirm. */
static const TM_IndexDeleteOp *own_deletion = NULL;
static TransactionId own_horizon;

/*
 * Is this a leaf in the tree?  A block that was one may since have been deleted, or
 * reused.
 */
bool
leaf_is_live(Page page)
{
	return !PageIsNew(page) && P_ISLEAF(BTPageGetOpaque(page)) &&
		   !P_IGNORE(BTPageGetOpaque(page));
}

/*
 * May somebody other than vacuum take the last entry off this exclusively locked
 * leaf?
 *
 * Vacuum unlinks an empty leaf in passing.  It would neither wait for a scan that has
 * the leaf pinned, nor follow its right link to entries that a split has moved.  So
 * the answer is no if anyone else has a pin, or the leaf has split during a running
 * vacuum.
 */
bool
leaf_may_be_emptied(Relation index, Buffer leaf)
{
	BTCycleId split_during = BTPageGetOpaque(BufferGetPage(leaf))->btpo_cycleid;

	Assert(buffer_is_locked_exclusively(leaf));

	return IsBufferCleanupOK(leaf) &&
		   (split_during == 0 || split_during != _bt_vacuum_cycleid(index));
}

/* Is the TID in a posting list of this unlocked leaf, other than that at offset? */
bool
leaf_lists_tid_elsewhere(Relation index, BlockNumber block, OffsetNumber offset,
						 ItemPointer tid)
{
	Buffer leaf = ReadBuffer(index, block);
	Page page = BufferGetPage(leaf);
	bool found = false;

	_bt_lockbuf(index, leaf, BT_READ);
	if (leaf_is_live(page))
	{
		OffsetNumber last = PageGetMaxOffsetNumber(page);

		for (OffsetNumber other = leaf_first_offset(page); other <= last; other++)
		{
			IndexTuple tuple = leaf_tuple_at(page, other);

			if (other == offset || !BTreeTupleIsPosting(tuple))
				continue;
			for (int i = 0; i < BTreeTupleGetNPosting(tuple); i++)
				found |= ItemPointerEquals(BTreeTupleGetPostingN(tuple, i), tid);
		}
	}
	_bt_relbuf(index, leaf);
	return found;
}

/* Copy a tuple without its posting list.  The copy's TID means nothing. */
IndexTuple
leaf_copy_key(IndexTuple tuple)
{
	Size size = leaf_key_size(tuple);
	IndexTuple key = palloc(size);

	memcpy(key, tuple, size);
	key->t_info = (key->t_info & ~(INDEX_SIZE_MASK | INDEX_ALT_TID_MASK)) | size;
	return key;
}

bool
leaf_same_key_bytes(IndexTuple a, IndexTuple b)
{
	Size size = leaf_key_size(a);

	return size == leaf_key_size(b) && IndexTupleHasNulls(a) == IndexTupleHasNulls(b) &&
		   memcmp(a + 1, b + 1, size - sizeof(IndexTupleData)) == 0;
}

/*
 * Deletes entries, given in page order, from an exclusively locked leaf.  On a
 * standby this cancels the snapshots that still see horizon as running.
 *
 * The only exported way to a record with a horizon asks the table which entries
 * to delete, so the table's callback must ask leaf_deletion_is_ours() first.
 */
void
leaf_delete_entries(Relation index, Relation table, Buffer leaf,
					const LeafPlace *places, int count, TransactionId horizon)
{
	TM_IndexDeleteOp deletion = {
		.irel = index,
		.iblknum = BufferGetBlockNumber(leaf),
		.ndeltids = count,
		.deltids = palloc(count * sizeof(TM_IndexDelete)),
		.status = palloc(count * sizeof(TM_IndexStatus)),
	};

	Assert(buffer_is_locked_exclusively(leaf));
	Assert(outside_critical_section());
	for (int i = 1; i < count; i++)
		Assert(places[i - 1].offset <= places[i].offset);
	Assert(count > 0);
	for (int i = 0; i < count; i++)
	{
		deletion.deltids[i] = (TM_IndexDelete){.tid = places[i].tid, .id = (int16) i};
		deletion.status[i] =
			(TM_IndexStatus){.idxoffnum = places[i].offset, .knowndeletable = true};
	}

	own_deletion = &deletion;
	own_horizon = horizon;
	_bt_delitems_delete_check(index, leaf, table, &deletion);
	own_deletion = NULL;

	pfree(deletion.deltids);
	pfree(deletion.status);
}

/* Did leaf_delete_entries() start this deletion?  If so, *horizon is its horizon. */
bool
leaf_deletion_is_ours(const TM_IndexDeleteOp *deletion, TransactionId *horizon)
{
	bool ours = deletion == own_deletion;

	/* Forgotten at once: an error later must not leave the address behind. */
	own_deletion = NULL;
	*horizon = own_horizon;
	return ours;
}
