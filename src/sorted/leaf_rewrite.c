/*
 * Replacing a leaf's contents with merged ones, on one page or on two (S7, S8).
 *
 * The old page is logged as an image.  A standby's copy can differ from ours in hints
 * and in the place of its tuples, and replaying an image depends on neither.
 */
#include "postgres.h"

#include "access/nbtxlog.h"
#include "access/xloginsert.h"
#include "storage/predicate.h"
#include "storage/smgr.h"

#include "common/asserts.h"
#include "compat/btree.h"
#include "sorted/leaf_rewrite.h"

/* A split looks this far to either side of its target for a shorter high key. */
#define SPLIT_LEEWAY PERCENT_OF_LEAF(5)

/* How full a page is left when no later entry is likely to belong on it. */
#define FINISHED_LEAF PERCENT_OF_LEAF(96)

static void
add_tuple(Relation index, Page page, IndexTuple tuple)
{
	if (PageAddItem(page, (Item) tuple, MAXALIGN(IndexTupleSize(tuple)),
					InvalidOffsetNumber, false, false) == InvalidOffsetNumber)
		elog(ERROR, "could not add an entry to a new leaf of index \"%s\"",
			 RelationGetRelationName(index));
}

/*
 * Fill a private page, giving it the leaf's LSN, links and flags.  high_key is NULL for the
 * last leaf.  A split's replay expects the tuples in the order that this adds them.
 */
static BTPageOpaque
build_page(const LeafVisit *visit, Page page, IndexTuple high_key,
		   const IndexTuple *tuples, int count)
{
	Page old = BufferGetPage(visit->leaf);
	BTPageOpaque opaque;

	_bt_pageinit(page, BLCKSZ);
	PageSetLSN(page, PageGetLSN(old));
	opaque = BTPageGetOpaque(page);
	*opaque = *BTPageGetOpaque(old);
	opaque->btpo_flags &= ~BTP_HAS_GARBAGE;

	if (high_key != NULL)
		add_tuple(visit->index, page, high_key);
	for (int i = 0; i < count; i++)
		add_tuple(visit->index, page, tuples[i]);
	return opaque;
}

/*
 * Put the merged tuples, which must fit, on the leaf, and release it.  No entry is removed
 * or moves left, so a scan that has the leaf pinned is no more affected than by an insert.
 */
void
leaf_rewrite(const LeafVisit *visit, const MergedLeaf *merged)
{
	Page page = BufferGetPage(visit->leaf);
	PGAlignedBlock fresh;

	Assert(buffer_is_locked_exclusively(visit->leaf));

	(void) build_page(visit, fresh.data, high_key_of(page), merged->tuples,
					  merged->count);

	START_CRIT_SECTION();
	memcpy(page, fresh.data, BLCKSZ);
	MarkBufferDirty(visit->leaf);
	if (RelationNeedsWAL(visit->index))
		(void) log_newpage_buffer(visit->leaf, true);
	END_CRIT_SECTION();

	_bt_relbuf(visit->index, visit->leaf);
}

/*
 * Do both halves fit, if the tuple at first_right begins the right one?  The new high key
 * is at most that tuple's key and a TID.
 */
static inline bool
halves_fit(const LeafVisit *visit, const MergedLeaf *merged, int first_right, Size left)
{
	Size high_key = leaf_key_size(merged->tuples[first_right]) +
					MAXALIGN(sizeof(ItemPointerData)) + sizeof(ItemIdData);

	return left + high_key <= LEAF_SPACE &&
		   merged->space - left + space_of_high_key(BufferGetPage(visit->leaf)) <=
			   LEAF_SPACE;
}

/* The columns that the high key needs, counting the TID as one. */
static inline int
columns_to_tell_apart(const LeafVisit *visit, const MergedLeaf *merged, int first_right)
{
	return _bt_keep_natts_fast(visit->index, merged->tuples[first_right - 1],
							   merged->tuples[first_right]);
}

/*
 * Choose the first tuple of the right half, so that the left one takes about the target's
 * space.  Returns 0 if no split fits.
 */
static int
choose_split(const LeafVisit *visit, const MergedLeaf *merged, Size target)
{
	int best = 0;
	int best_columns = INT_MAX;
	Size best_distance = BLCKSZ;
	Size best_left = 0;
	Size left = 0;

	for (int i = 1; i < merged->count; i++)
	{
		Size distance;
		int columns = INT_MAX;

		left += space_of_tuple(merged->tuples[i - 1]);
		distance = left > target ? left - target : target - left;
		if (distance > Max(best_distance, SPLIT_LEEWAY))
			break;
		if (!halves_fit(visit, merged, i, left))
			continue;
		if (distance <= SPLIT_LEEWAY)
			columns = columns_to_tell_apart(visit, merged, i);
		if (columns < best_columns ||
			(columns == best_columns && distance < best_distance))
		{
			best = i;
			best_columns = columns;
			best_distance = distance;
			best_left = left;
		}
	}

	/* Later entries of a key mostly have higher TIDs, so fill a page that ends within one. */
	while (best > 0 && best + 1 < merged->count &&
		   columns_to_tell_apart(visit, merged, best) > visit->order->column_count)
	{
		best_left += space_of_tuple(merged->tuples[best]);
		if (best_left > FINISHED_LEAF ||
			!halves_fit(visit, merged, best + 1, best_left))
			break;
		best++;
	}
	return best;
}

/* Lock the leaf's right sibling, if it has one.  Locks are always taken rightwards. */
static Buffer
lock_sibling(const LeafVisit *visit)
{
	BTPageOpaque opaque = BTPageGetOpaque(BufferGetPage(visit->leaf));
	Buffer sibling;

	if (P_RIGHTMOST(opaque))
		return InvalidBuffer;
	sibling = _bt_getbuf(visit->index, opaque->btpo_next, BT_WRITE);
	if (BTPageGetOpaque(BufferGetPage(sibling))->btpo_prev !=
		BufferGetBlockNumber(visit->leaf))
		ereport(ERROR,
				(errcode(ERRCODE_INDEX_CORRUPTED),
				 errmsg("block %u of index \"%s\" does not link back to block %u",
						opaque->btpo_next, RelationGetRelationName(visit->index),
						BufferGetBlockNumber(visit->leaf)),
				 errhint("REINDEX the index.")));
	return sibling;
}

/* nbtree's record.  Given an image of the left page, replay does not read the offsets. */
static void
log_split(Buffer left, Buffer right, Buffer sibling)
{
	OffsetNumber end = OffsetNumberNext(PageGetMaxOffsetNumber(BufferGetPage(left)));
	xl_btree_split record = {.level = 0, .firstrightoff = end, .newitemoff = end};
	PageHeader header = (PageHeader) BufferGetPage(right);
	XLogRecPtr lsn;

	Assert(in_critical_section());

	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfBtreeSplit);
	XLogRegisterBuffer(0, left, REGBUF_STANDARD | REGBUF_FORCE_IMAGE);
	XLogRegisterBuffer(1, right, REGBUF_WILL_INIT);
	XLogRegisterBufData(1, (char *) header + header->pd_upper,
						header->pd_special - header->pd_upper);
	if (BufferIsValid(sibling))
		XLogRegisterBuffer(2, sibling, REGBUF_STANDARD);
	lsn = XLogInsert(RM_BTREE_ID, XLOG_BTREE_SPLIT_R);

	PageSetLSN(BufferGetPage(left), lsn);
	PageSetLSN(BufferGetPage(right), lsn);
	if (BufferIsValid(sibling))
		PageSetLSN(BufferGetPage(sibling), lsn);
}

/*
 * Put the merged tuples on the leaf and on a new page to its right, with about left_space
 * on the leaf, and release it.  Returns false, with the leaf as it was and still locked, if
 * they cannot be divided so that both halves fit.
 *
 * This makes the first half of a split, which leaves a sound tree even if nothing follows.
 * nbtree makes the second half, the new page's downlink, as it does after a crash.
 */
bool
leaf_split(const LeafVisit *visit, const MergedLeaf *merged, Size left_space)
{
	Relation index = visit->index;
	Page page = BufferGetPage(visit->leaf);
	int cut = choose_split(visit, merged, left_space);
	PGAlignedBlock left_page;
	PGAlignedBlock right_page;
	BTPageOpaque left;
	BTPageOpaque right;
	Buffer added;
	Buffer sibling;

	Assert(buffer_is_locked_exclusively(visit->leaf));
	Assert(!P_INCOMPLETE_SPLIT(BTPageGetOpaque(page)));

	if (cut == 0)
		return false;
	left = build_page(
		visit, left_page.data,
		_bt_truncate(index, merged->tuples[cut - 1], merged->tuples[cut], visit->key),
		merged->tuples, cut);
	right = build_page(visit, right_page.data, high_key_of(page), merged->tuples + cut,
					   merged->count - cut);

	/* If we fail from here on, vacuum must find the new page unused, which means zeroed. */
	added = compat_btree_new_page(index, visit->table);
	memset(BufferGetPage(added), 0, BLCKSZ);
	sibling = lock_sibling(visit);

	left->btpo_flags = BTP_LEAF | BTP_INCOMPLETE_SPLIT;
	left->btpo_next = BufferGetBlockNumber(added);
	right->btpo_flags = BTP_LEAF;
	right->btpo_prev = BufferGetBlockNumber(visit->leaf);

	/*
	 * A running vacuum may already have passed the new page's block.  Its cycle id makes it
	 * go back there from the left page, and on to the right until a page ends the split.
	 */
	left->btpo_cycleid = right->btpo_cycleid = _bt_vacuum_cycleid(index);
	if (BufferIsValid(sibling) &&
		BTPageGetOpaque(BufferGetPage(sibling))->btpo_cycleid != right->btpo_cycleid)
		right->btpo_flags |= BTP_SPLIT_END;

	START_CRIT_SECTION();
	memcpy(page, left_page.data, BLCKSZ);
	memcpy(BufferGetPage(added), right_page.data, BLCKSZ);
	MarkBufferDirty(visit->leaf);
	MarkBufferDirty(added);
	if (BufferIsValid(sibling))
	{
		BTPageGetOpaque(BufferGetPage(sibling))->btpo_prev = left->btpo_next;
		MarkBufferDirty(sibling);
	}
	if (RelationNeedsWAL(index))
		log_split(visit->leaf, added, sibling);
	END_CRIT_SECTION();

	if (BufferIsValid(sibling))
		_bt_relbuf(index, sibling);
	PredicateLockPageSplit(index, right->btpo_prev, left->btpo_next);
	_bt_relbuf(index, added);

	/* nbtree's shortcut to the last leaf must not be set while it completes a split. */
	RelationSetTargetBlock(index, InvalidBlockNumber);
	compat_btree_finish_split(index, visit->table, visit->leaf, visit->parents);
	return true;
}
