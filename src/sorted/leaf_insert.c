/*
 * Adding a few entries to a leaf, with nbtree's record for each tuple (S8).
 */
#include "postgres.h"

#include "btree/probe.h"
#include "common/asserts.h"
#include "sorted/leaf_insert.h"

/* Zero if the leaf's tuple has an equal key, and its TIDs span the entry's. */
static inline int
compare_with_tuple(KeyOrder *order, IndexTuple entry, IndexTuple tuple)
{
	int sign = compare_keys(order, entry, tuple);

	if (sign != 0)
		return sign;
	if (compare_tids(&entry->t_tid, BTreeTupleGetHeapTID(tuple)) < 0)
		return -1;
	return compare_tids(&entry->t_tid, BTreeTupleGetMaxHeapTID(tuple)) > 0;
}

/* Find the entry's place, which is not before the offset low. */
static BtreeProbe
find_place(const LeafVisit *visit, IndexTuple entry, OffsetNumber low)
{
	Page page = BufferGetPage(visit->leaf);
	OffsetNumber high = OffsetNumberNext(PageGetMaxOffsetNumber(page));
	BtreeProbe probe = {.leaf = visit->leaf, .offset = low};

	while (probe.offset < high)
	{
		OffsetNumber middle = (probe.offset + high) / 2;
		int sign = compare_with_tuple(visit->order, entry, leaf_tuple_at(page, middle));

		if (sign == 0)
		{
			probe.offset = middle;
			btree_probe_look_inside(&probe, &entry->t_tid);
			break;
		}
		if (sign > 0)
			probe.offset = OffsetNumberNext(middle);
		else
			high = middle;
	}
	return probe;
}

/*
 * How many entries, from first on, can go to the probe's place as one tuple.  Their TIDs
 * are stored in tids.
 */
static int
gather_tids(const LeafVisit *visit, int first, const BtreeProbe *probe,
			ItemPointer tids)
{
	Page page = BufferGetPage(visit->leaf);
	IndexTuple entry = visit->entries[first].tuple;
	IndexTuple following = NULL;
	int most = Min(most_tids_with_key(entry), visit->count - first);
	int count = 1;

	if (probe->offset <= PageGetMaxOffsetNumber(page))
		following = leaf_tuple_at(page, probe->offset);

	tids[0] = entry->t_tid;
	for (; count < most; count++)
	{
		IndexTuple next = visit->entries[first + count].tuple;

		if (!can_share_tuple(visit, entry, next) ||
			(following != NULL &&
			 compare_with_tuple(visit->order, next, following) >= 0))
			break;
		tids[count] = next->t_tid;
	}
	return count;
}

/*
 * Insert the visit's entries in order, and return how many are now on the leaf.  If that
 * is not all, the next one is absent, and only nbtree can insert it.  The leaf stays locked.
 */
int
leaf_insert_entries(const LeafVisit *visit)
{
	OffsetNumber low = leaf_first_offset(BufferGetPage(visit->leaf));
	ItemPointerData tids[MaxTIDsPerBTreePage];
	int done = 0;

	Assert(buffer_is_locked_exclusively(visit->leaf));

	while (done < visit->count)
	{
		IndexTuple tuple = visit->entries[done].tuple;
		BtreeProbe probe = find_place(visit, tuple, low);
		int count = 1;

		/* An entry is in place already if an earlier flush failed midway (S6). */
		if (probe.found == NULL)
		{
			count = gather_tids(visit, done, &probe, tids);
			if (count > 1)
				tuple = _bt_form_posting(tuple, tids, count);
			if (!btree_probe_insert(visit->index, &probe, tuple))
				break;
		}
		low = probe.offset;
		done += count;
	}
	return done;
}
