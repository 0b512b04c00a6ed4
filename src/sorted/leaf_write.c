/*
 * One visit to a leaf: finding it, and choosing the cheapest way to add its entries (S7, S8).
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "storage/predicate.h"

#include "btree/probe.h"
#include "common/asserts.h"
#include "compat/btree.h"
#include "sorted/leaf_insert.h"
#include "sorted/leaf_rewrite.h"
#include "sorted/leaf_write.h"
#include "stats/counters.h"
#include "stats/savings.h"

/* What the record of one insert takes beside its tuple. */
#define INSERT_RECORD_SIZE 48

/* What we plan to put on a page at most.  The rest is for its high key. */
#define FULL_LEAF PERCENT_OF_LEAF(97)

/* Entries that need more than this are not counted further. */
#define FORESIGHT (3 * LEAF_SPACE)

/* What the leaf's entries would come to. */
typedef struct Forecast
{
	Size old_space;
	Size new_space;
	int tuple_count; /* of the new entries, after joining those that can be */
	bool is_endless; /* there are more than were counted */
} Forecast;

/* Fill in the part that is the same for all leaves.  No buffer lock may be held. */
void
visit_prepare(LeafVisit *visit, Relation table, Relation index, KeyOrder *order)
{
	Assert(no_buffer_is_locked());
	Assert(btree_orders_by_tid(index));

	*visit = (LeafVisit){
		.table = table,
		.index = index,
		.order = order,
		.deduplicates = btree_deduplicates(index) && BTGetDeduplicateItems(index),
	};
}

/*
 * Lock the leaf where the entry belongs, or the first one that could have its key.  On the
 * way, nbtree completes any split that was left incomplete.
 */
void
visit_descend(LeafVisit *visit, IndexTuple entry, bool to_first_of_key)
{
	Assert(no_buffer_is_locked());

	visit->key = _bt_mkscankey(visit->index, entry);
	if (to_first_of_key)
		visit->key->scantid = NULL;
	visit->parents = compat_btree_search(visit->index, visit->table, visit->key,
										 &visit->leaf, BT_WRITE);
}

/* What a pivot tuple leaves out, be it columns or the TID, is lower than any value. */
static inline bool
is_above_pivot(const LeafVisit *visit, IndexTuple entry, IndexTuple pivot)
{
	int sign = compare_columns(visit->order, entry, pivot, 0,
							   BTreeTupleGetNAtts(pivot, visit->index));
	ItemPointer tid;

	if (sign != 0)
		return sign > 0;
	tid = BTreeTupleGetHeapTID(pivot);
	return tid == NULL || compare_tids(&entry->t_tid, tid) > 0;
}

/* How many of the sorted entries are not above the pivot.  Quick if they are few. */
int
count_entries_up_to(const LeafVisit *visit, const SortedEntry *entries, int count,
					IndexTuple pivot)
{
	int low = 0;
	int high = 0;

	while (high < count && !is_above_pivot(visit, entries[high].tuple, pivot))
	{
		low = high + 1;
		high = Min(2 * high + 1, count);
	}
	while (low < high)
	{
		int middle = (low + high) / 2;

		if (is_above_pivot(visit, entries[middle].tuple, pivot))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static Forecast
make_forecast(const LeafVisit *visit)
{
	Forecast forecast = {
		.old_space = LEAF_SPACE - PageGetExactFreeSpace(BufferGetPage(visit->leaf)),
	};
	int i;

	for (i = 0; i < visit->count && forecast.new_space < FORESIGHT; i++)
	{
		IndexTuple tuple = visit->entries[i].tuple;

		if (i > 0 && can_share_tuple(visit, visit->entries[i - 1].tuple, tuple))
			forecast.new_space += sizeof(ItemPointerData);
		else
		{
			forecast.new_space += space_of_tuple(tuple);
			forecast.tuple_count++;
		}
	}
	forecast.is_endless = i < visit->count || visit->more_may_follow;
	return forecast;
}

static inline bool
overflows(const Forecast *forecast)
{
	return forecast->old_space + forecast->new_space > LEAF_SPACE;
}

/* Would an image of the leaf take less WAL than a record for each tuple, and a split? */
static bool
image_is_cheaper(const LeafVisit *visit, const Forecast *forecast)
{
	Size records = (Size) forecast->tuple_count * INSERT_RECORD_SIZE;

	if (!RelationNeedsWAL(visit->index) || XLogCheckBufferNeedsBackup(visit->leaf))
		return true;

	/* A posting list that does not fit goes in a TID at a time. */
	if (overflows(forecast))
		records = (Size) visit->count * INSERT_RECORD_SIZE + LEAF_SPACE / 2;
	return records >= forecast->old_space;
}

/* nbtree deletes such items before it splits a leaf, so that leaf is left to it. */
static bool
has_dead_items(Page page)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (OffsetNumber offset = leaf_first_offset(page); offset <= last; offset++)
		if (ItemIdIsDead(PageGetItemId(page, offset)))
			return true;
	return false;
}

static bool
entries_follow_all_others(const LeafVisit *visit)
{
	Page page = BufferGetPage(visit->leaf);
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	return last < leaf_first_offset(page) ||
		   compare_keys(visit->order, visit->entries[0].tuple,
						leaf_tuple_at(page, last)) >= 0;
}

/*
 * How much the left page of a split should take.  Entries that will need several pages are
 * spread evenly over them.  Keys that ascend do not come back, and get the fillfactor.
 */
static Size
left_space_of_split(const LeafVisit *visit, const Forecast *forecast)
{
	Size filled = PERCENT_OF_LEAF(BTGetFillFactor(visit->index));
	Size total = forecast->old_space + forecast->new_space;
	Size pages = Max((total + FULL_LEAF - 1) / FULL_LEAF, 2);

	if (entries_follow_all_others(visit))
		return filled;
	filled = Max(filled, LEAF_SPACE / 2);
	return forecast->is_endless ? filled : Min(total / pages, filled);
}

/*
 * Write the leaf anew with some or all of the entries, and release it.  Returns how many, or
 * 0 with the leaf still locked.
 */
static int
merge_entries(const LeafVisit *visit, Forecast *forecast)
{
	Page page = BufferGetPage(visit->leaf);
	MergedLeaf merged;
	MergeLimits limits;
	Size left_space;

	/* Like nbtree, try deleting old versions before we split for an unchanged key. */
	if (visit->is_unchanged && overflows(forecast) &&
		PageGetMaxOffsetNumber(page) > leaf_first_offset(page))
	{
		(void) _bt_bottomupdel_pass(visit->index, visit->leaf, visit->table,
									Min(forecast->new_space, LEAF_SPACE / 2));
		forecast->old_space = LEAF_SPACE - PageGetExactFreeSpace(page);
	}

	/* If the new page must be split in turn, it is logged again, so put little on it. */
	left_space = left_space_of_split(visit, forecast);
	limits.merged = limits.total = left_space + FULL_LEAF;
	if (forecast->is_endless ||
		forecast->old_space + forecast->new_space > limits.total)
		limits.merged = LEAF_SPACE;

	if (!leaf_merge(visit, limits, &merged))
		return 0;
	if (merged.space + space_of_high_key(page) <= LEAF_SPACE)
		leaf_rewrite(visit, &merged);
	else if (!leaf_split(visit, &merged, left_space))
		return 0;
	return merged.taken;
}

/* Where we logged more than heap's records, heap would have needed an image or a split too. */
static void
count_entries(const LeafVisit *visit, int written, uint64 wal_bytes)
{
	uint64 on_heap = 0;

	for (int i = 0; i < written; i++)
		on_heap += INSERT_RECORD_SIZE + IndexTupleSize(visit->entries[i].tuple);
	counters_add(visit->table, COUNT_ENTRIES_SORTED, written);
	if (on_heap > wal_bytes)
		savings_credit(visit->table, (int64) (on_heap - wal_bytes));
}

/*
 * Write as many of the visit's entries as one lock on the leaf allows, and release it.
 * Leaves garbage in the current memory context.
 */
LeafOutcome
visit_write(LeafVisit *visit)
{
	uint64 wal_before = savings_wal_so_far();
	LeafOutcome outcome = {0};

	Assert(buffer_is_locked_exclusively(visit->leaf));
	Assert(visit->count > 0);

	CheckForSerializableConflictIn(visit->index, NULL,
								   BufferGetBlockNumber(visit->leaf));

	if (visit->count >= MANY_ENTRIES)
	{
		Forecast forecast = make_forecast(visit);

		if (image_is_cheaper(visit, &forecast) &&
			!has_dead_items(BufferGetPage(visit->leaf)))
			outcome.written = merge_entries(visit, &forecast);
	}
	if (outcome.written == 0)
	{
		outcome.written = leaf_insert_entries(visit);
		outcome.is_blocked = outcome.written < visit->count;
		_bt_relbuf(visit->index, visit->leaf);
	}

	count_entries(visit, outcome.written, savings_wal_so_far() - wal_before);
	return outcome;
}
