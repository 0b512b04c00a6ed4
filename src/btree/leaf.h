/*
 * Reading and deleting the entries of one btree leaf.
 *
 * An entry is a key and one TID; a posting list holds several.
 */
#ifndef THERMOS_BTREE_LEAF_H
#define THERMOS_BTREE_LEAF_H

#include "access/nbtree.h"

/* Where an entry is, for as long as its leaf stays locked. */
typedef struct LeafPlace
{
	OffsetNumber offset;
	ItemPointerData tid;
} LeafPlace;

static inline IndexTuple
leaf_tuple_at(Page page, OffsetNumber offset)
{
	return (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
}

static inline OffsetNumber
leaf_first_offset(Page page)
{
	return P_FIRSTDATAKEY(BTPageGetOpaque(page));
}

/* The tuple's TIDs, in ascending order. */
static inline ItemPointer
leaf_tuple_tids(IndexTuple tuple, int *count)
{
	bool posting = BTreeTupleIsPosting(tuple);

	*count = posting ? BTreeTupleGetNPosting(tuple) : 1;
	return posting ? BTreeTupleGetPosting(tuple) : &tuple->t_tid;
}

/* The tuple's size without its posting list. */
static inline Size
leaf_key_size(IndexTuple tuple)
{
	return BTreeTupleIsPosting(tuple) ? BTreeTupleGetPostingOffset(tuple) :
										IndexTupleSize(tuple);
}

extern bool leaf_is_live(Page page);
extern bool leaf_may_be_emptied(Relation index, Buffer leaf);
extern bool leaf_lists_tid_elsewhere(Relation index, BlockNumber block,
									 OffsetNumber offset, ItemPointer tid);
extern IndexTuple leaf_copy_key(IndexTuple tuple);
extern bool leaf_same_key_bytes(IndexTuple a, IndexTuple b);
extern void leaf_delete_entries(Relation index, Relation table, Buffer leaf,
								const LeafPlace *places, int count,
								TransactionId horizon);
extern bool leaf_deletion_is_ours(const TM_IndexDeleteOp *deletion,
								  TransactionId *horizon);

#endif
