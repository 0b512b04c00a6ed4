/*
 * A visit to one leaf, with the sorted entries that belong on it (S7).
 */
#ifndef THERMOS_SORTED_VISIT_H
#define THERMOS_SORTED_VISIT_H

#include "btree/leaf.h"
#include "sorted/order.h"

/* What a page has for its tuples and their line pointers. */
#define LEAF_SPACE (BLCKSZ - SizeOfPageHeaderData - MAXALIGN(sizeof(BTPageOpaqueData)))
#define PERCENT_OF_LEAF(percent) (LEAF_SPACE * (percent) / 100)

typedef struct LeafVisit
{
	/* The same for all the leaves of one index. */
	Relation table;
	Relation index;
	KeyOrder *order;
	bool deduplicates;
	bool is_unchanged; /* some entries are from updates that left their keys alone */

	/* The leaf is locked exclusively, and its split, if any, is complete. */
	Buffer leaf;
	BTScanInsert key;
	BTStack parents;

	const SortedEntry *entries;
	int count;
	bool more_may_follow; /* the stream has not yet shown where they end */
} LeafVisit;

static inline Size
space_of_tuple(IndexTuple tuple)
{
	return MAXALIGN(IndexTupleSize(tuple)) + sizeof(ItemIdData);
}

/* NULL for the last page of its level. */
static inline IndexTuple
high_key_of(Page page)
{
	return P_RIGHTMOST(BTPageGetOpaque(page)) ? NULL : leaf_tuple_at(page, P_HIKEY);
}

static inline Size
space_of_high_key(Page page)
{
	IndexTuple high_key = high_key_of(page);

	return high_key != NULL ? space_of_tuple(high_key) : 0;
}

/*
 * May the two share a posting list?  Equal keys can differ in their bytes, which an
 * index-only scan would show, so only identical ones may.
 */
static inline bool
can_share_tuple(const LeafVisit *visit, IndexTuple a, IndexTuple b)
{
	return visit->deduplicates && memcmp(a + 1, b + 1, MAXIMUM_ALIGNOF) == 0 &&
		   leaf_same_key_bytes(a, b);
}

/*
 * The most TIDs that we put in one posting list.  With a short key, ten lists fill a leaf
 * to 96%.  With a long one, we use nbtree's limit, so that the key is repeated less.
 */
static inline int
most_tids_with_key(IndexTuple tuple)
{
	Size key_size = leaf_key_size(tuple);
	Size limit = key_size <= 64 ? PERCENT_OF_LEAF(96) / 10 - sizeof(ItemIdData) :
								  LEAF_SPACE / 6 - 2 * sizeof(ItemIdData);

	limit = MAXALIGN_DOWN(limit);
	return key_size < limit ? (int) ((limit - key_size) / sizeof(ItemPointerData)) : 0;
}

#endif
