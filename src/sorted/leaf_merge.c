/*
 * Merging a leaf's tuples with new entries, and joining those with identical keys into
 * posting lists (S7).  The leaf is only read.
 */
#include "postgres.h"

#include "common/asserts.h"
#include "sorted/leaf_merge.h"

typedef struct Merge
{
	const LeafVisit *visit;
	MergedLeaf *result;

	/* The tuple that is being put together, if key is set. */
	IndexTuple key;
	bool is_key_itself; /* it has just the TIDs of that tuple, which can so be used */
	int tid_count;
	ItemPointerData tids[MaxTIDsPerBTreePage];
} Merge;

static inline void
finish_tuple(Merge *merge)
{
	MergedLeaf *result = merge->result;
	IndexTuple tuple = merge->key;

	if (tuple == NULL)
		return;
	if (!merge->is_key_itself)
		tuple = _bt_form_posting(tuple, merge->tids, merge->tid_count);

	/* Past two pages the result is of no use, and only its space is counted. */
	result->space += space_of_tuple(tuple);
	if (result->space <= 2 * LEAF_SPACE)
		result->tuples[result->count++] = tuple;
}

/* Append some of the tuple's TIDs, or all.  They follow all that has been appended. */
static inline void
append(Merge *merge, IndexTuple tuple, const ItemPointerData *tids, int count,
	   bool is_all)
{
	if (merge->key != NULL && can_share_tuple(merge->visit, merge->key, tuple) &&
		merge->tid_count + count <= most_tids_with_key(tuple))
		merge->is_key_itself = false;
	else
	{
		finish_tuple(merge);
		merge->key = tuple;
		merge->is_key_itself = is_all;
		merge->tid_count = 0;
	}
	for (int i = 0; i < count; i++)
		merge->tids[merge->tid_count++] = tids[i];
}

/* About the space of all that has been appended. */
static inline Size
space_so_far(const Merge *merge)
{
	return merge->result->space + (merge->key != NULL ? leaf_key_size(merge->key) : 0) +
		   merge->tid_count * sizeof(ItemPointerData);
}

/* A place among the leaf's old entries. */
typedef struct OldEntries
{
	Page page;
	OffsetNumber offset;
	OffsetNumber last;
	int position; /* in the posting list at offset */
	Size space;	  /* of the tuples from offset on */
} OldEntries;

/*
 * Append the old entries that sort before this new one, or with NULL, all that are left.
 * Returns whether the next old entry has its key and TID.
 */
static inline bool
append_old_entries(Merge *merge, OldEntries *old, IndexTuple entry)
{
	for (; old->offset <= old->last; old->offset++, old->position = 0)
	{
		IndexTuple tuple = leaf_tuple_at(old->page, old->offset);
		int sign = entry != NULL ? compare_keys(merge->visit->order, entry, tuple) : 1;
		int count;
		ItemPointer tids = leaf_tuple_tids(tuple, &count);
		int first = old->position;

		if (sign < 0)
			return false;
		if (sign > 0)
			old->position = count;
		while (old->position < count &&
			   compare_tids(&tids[old->position], &entry->t_tid) < 0)
			old->position++;

		if (old->position > first)
			append(merge, tuple, tids + first, old->position - first,
				   old->position - first == count);
		if (old->position < count)
			return compare_tids(&tids[old->position], &entry->t_tid) == 0;
		old->space -= space_of_tuple(tuple);
	}
	return false;
}

/*
 * Merge the leaf's tuples with as many of the visit's entries as the limits allow.
 * Returns false if the result would not fit on two pages.  The leaf may have no LP_DEAD
 * item, since that hint would be lost.
 */
bool
leaf_merge(const LeafVisit *visit, MergeLimits limits, MergedLeaf *merged)
{
	Page page = BufferGetPage(visit->leaf);
	OldEntries old = {
		.page = page,
		.offset = leaf_first_offset(page),
		.last = PageGetMaxOffsetNumber(page),
		.space = LEAF_SPACE - PageGetExactFreeSpace(page) - space_of_high_key(page),
	};
	Merge merge;

	Assert(buffer_is_locked_exclusively(visit->leaf));

	merge.visit = visit;
	merge.result = merged;
	merge.key = NULL;
	merge.tid_count = 0;
	merged->taken = merged->count = 0;
	merged->space = 0;

	do
	{
		IndexTuple entry = visit->entries[merged->taken++].tuple;
		bool is_in_place = append_old_entries(&merge, &old, entry);

		if (!is_in_place)
			append(&merge, entry, &entry->t_tid, 1, true);
	} while (merged->taken < visit->count && space_so_far(&merge) <= limits.merged &&
			 space_so_far(&merge) + old.space <= limits.total);

	(void) append_old_entries(&merge, &old, NULL);
	finish_tuple(&merge);
	return merged->space <= 2 * LEAF_SPACE;
}
