/*
 * Reading a btree that may be damaged, beside writers.
 *
 * Each page is copied under its lock, and the copy's right link is followed, so that
 * a split can neither hide an entry nor show it twice.  The check's snapshot keeps
 * deleted pages from being reused.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "check/layout.h"
#include "check/leaves.h"
#include "common/asserts.h"
#include "common/stop_event.h"

typedef struct LeafWalk
{
	Check *check;
	Relation index;
	LeafEntrySink sink;
	void *sink_argument;
	bool ordered_by_tid; /* false for an index from before PostgreSQL 12 */
	bool complete;
	uint64 pages_read;
	BlockNumber index_size;
	BlockNumber block;
	PGAlignedBlock copy;
	bool has_previous;
	LeafEntry previous;
	LeafEntry current;
} LeafWalk;

static Place
whole_index(const LeafWalk *walk)
{
	return (Place){walk->index, InvalidBlockNumber, InvalidOffsetNumber};
}

/* Report the current page as damaged.  Returns false, for the caller to pass on. */
static bool
give_up_page(LeafWalk *walk, const char *flaw)
{
	check_report(walk->check, whole_index(walk), FAULT_DAMAGED_INDEX,
				 "Index block %u: %s", walk->block, flaw);
	walk->complete = false;
	return false;
}

static void
copy_page(void *argument)
{
	LeafWalk *walk = argument;
	Buffer buffer = ReadBufferExtended(walk->index, MAIN_FORKNUM, walk->block,
									   RBM_NORMAL, walk->check->strategy);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	memcpy(walk->copy.data, BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);
}

static const char *
btree_page_flaw(Page page)
{
	const char *flaw = page_header_flaw(page, MAXALIGN(sizeof(BTPageOpaqueData)));

	if (flaw == NULL && PageGetMaxOffsetNumber(page) > MaxIndexTuplesPerPage)
		return "The page has too many line pointers.";
	return flaw;
}

/* Copies a page whose header is sound, or reports why not. */
static bool
step_to(LeafWalk *walk, BlockNumber block)
{
	const char *flaw;

	CHECK_FOR_INTERRUPTS();
	walk->pages_read++;
	if (block >= walk->index_size || walk->pages_read > walk->index_size)
		walk->index_size = RelationGetNumberOfBlocks(walk->index);
	if (block >= walk->index_size)
		return give_up_page(walk, "It links to a block past the end of the index.");
	if (walk->pages_read > walk->index_size)
		return give_up_page(walk, "The links between pages form a cycle.");

	walk->block = block;
	if (!check_guarded(walk->check, whole_index(walk), FAULT_UNREADABLE, copy_page,
					   walk))
	{
		walk->complete = false;
		return false;
	}
	flaw = btree_page_flaw(walk->copy.data);
	return flaw == NULL || give_up_page(walk, flaw);
}

/* Where the leftmost path goes from a page above the leaves; P_NONE if nowhere. */
static BlockNumber
leftmost_link(Page page)
{
	BTPageOpaque opaque = BTPageGetOpaque(page);
	ItemId item = PageGetItemId(page, P_FIRSTDATAKEY(opaque));

	if (P_IGNORE(opaque))
		return opaque->btpo_next;
	if (P_FIRSTDATAKEY(opaque) > PageGetMaxOffsetNumber(page) ||
		item_flaw(page, item, sizeof(IndexTupleData)) != NULL)
		return P_NONE;
	return BTreeTupleGetDownLink((IndexTuple) PageGetItem(page, item));
}

/* Returns false if the index is empty, or too damaged. */
static bool
step_to_first_leaf(LeafWalk *walk)
{
	Page page = walk->copy.data;
	BTMetaPageData *meta = BTPageGetMeta(page);
	BlockNumber next;

	if (!step_to(walk, BTREE_METAPAGE))
		return false;
	if (meta->btm_magic != BTREE_MAGIC || meta->btm_version < BTREE_MIN_VERSION ||
		meta->btm_version > BTREE_VERSION)
		return give_up_page(walk, "It is not a btree's metapage.");
	walk->ordered_by_tid = meta->btm_version > BTREE_NOVAC_VERSION;
	walk->current.may_swap_bytes = walk->ordered_by_tid && meta->btm_allequalimage;

	for (next = meta->btm_root; next != P_NONE && step_to(walk, next);)
	{
		if (P_ISLEAF(BTPageGetOpaque(page)))
			return true;
		next = leftmost_link(page);
		if (next == P_NONE)
			return give_up_page(walk, "It has no link to follow.");
	}
	return false;
}

static Size
key_size(IndexTuple tuple)
{
	return BTreeTupleIsPosting(tuple) ? BTreeTupleGetPostingOffset(tuple) :
										IndexTupleSize(tuple);
}

static int
tid_count(IndexTuple tuple)
{
	return BTreeTupleIsPosting(tuple) ? BTreeTupleGetNPosting(tuple) : 1;
}

static ItemPointer
tid_of(IndexTuple tuple, int position)
{
	return BTreeTupleIsPosting(tuple) ? BTreeTupleGetPostingN(tuple, position) :
										&tuple->t_tid;
}

static const char *
leaf_tuple_flaw(Relation index, Page page, OffsetNumber offset)
{
	ItemId item = PageGetItemId(page, offset);
	const char *flaw = item_flaw(page, item, sizeof(IndexTupleData));
	StoredColumns columns = {.descriptor = RelationGetDescr(index),
							 .count = RelationGetDescr(index)->natts};
	IndexTuple tuple;
	Size data_start;

	if (flaw != NULL)
		return flaw;
	tuple = (IndexTuple) PageGetItem(page, item);
	data_start = IndexInfoFindDataOffset(tuple->t_info);
	if (IndexTupleSize(tuple) != ItemIdGetLength(item) || key_size(tuple) < data_start)
		return "An entry has the wrong length.";
	if (BTreeTupleIsPivot(tuple))
		return "A separator key lies among the entries.";
	if (BTreeTupleIsPosting(tuple) &&
		(key_size(tuple) != MAXALIGN(key_size(tuple)) ||
		 key_size(tuple) + tid_count(tuple) * sizeof(ItemPointerData) >
			 IndexTupleSize(tuple)))
		return "A posting list runs past the end of its tuple.";

	if (IndexTupleHasNulls(tuple))
		columns.null_bitmap = (const bits8 *) tuple + sizeof(IndexTupleData);
	columns.may_vary_in_width = IndexTupleHasVarwidths(tuple);
	columns.data = (const char *) tuple + data_start;
	columns.length = key_size(tuple) - data_start;
	return columns_flaw(&columns);
}

static bool
same_tid(const ItemPointerData *a, const ItemPointerData *b)
{
	return memcmp(a, b, sizeof(ItemPointerData)) == 0;
}

/* Has the leaf tuple, which may be a posting list, the wanted key and TID? */
static bool
tuple_holds(IndexTuple tuple, IndexTuple wanted)
{
	if (key_size(tuple) != IndexTupleSize(wanted) ||
		IndexTupleHasNulls(tuple) != IndexTupleHasNulls(wanted) ||
		memcmp(tuple + 1, wanted + 1, key_size(tuple) - sizeof(IndexTupleData)) != 0)
		return false;
	for (int i = 0; i < tid_count(tuple); i++)
	{
		if (same_tid(tid_of(tuple, i), &wanted->t_tid))
			return true;
	}
	return false;
}

static bool
is_live_leaf(Page page)
{
	return btree_page_flaw(page) == NULL && P_ISLEAF(BTPageGetOpaque(page)) &&
		   !P_IGNORE(BTPageGetOpaque(page));
}

static bool
leaf_holds(Relation index, Page page, IndexTuple wanted)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (OffsetNumber offset = P_FIRSTDATAKEY(BTPageGetOpaque(page)); offset <= last;
		 offset++)
	{
		if (leaf_tuple_flaw(index, page, offset) == NULL &&
			tuple_holds((IndexTuple) PageGetItem(page, PageGetItemId(page, offset)),
						wanted))
			return true;
	}
	return false;
}

/*
 * Find the entry again, and return its leaf pinned and share-locked, or InvalidBuffer.
 * A split moves entries only to new pages on the right, so the search ends at the page
 * that was the leaf's right sibling when the entry was read.
 */
Buffer
lock_leaf_of_entry(Relation index, LeafEntry *entry)
{
	BlockNumber block = entry->leaf;

	Assert(no_buffer_is_locked());

	for (BlockNumber steps = RelationGetNumberOfBlocks(index); steps > 0; steps--)
	{
		Buffer buffer = ReadBuffer(index, block);
		Page page = BufferGetPage(buffer);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		if (is_live_leaf(page) && leaf_holds(index, page, &entry->key.tuple))
			return buffer;
		block = is_live_leaf(page) ? BTPageGetOpaque(page)->btpo_next : P_NONE;
		UnlockReleaseBuffer(buffer);

		if (block == P_NONE || block == entry->right_sibling)
			break;
		CHECK_FOR_INTERRUPTS();
	}
	return InvalidBuffer;
}

static int
compare_column(Relation index, int column, IndexTuple a, IndexTuple b)
{
	int16 options = index->rd_indoption[column - 1];
	bool a_null;
	bool b_null;
	Datum a_value = index_getattr(a, column, RelationGetDescr(index), &a_null);
	Datum b_value = index_getattr(b, column, RelationGetDescr(index), &b_null);
	int order;

	if (a_null || b_null)
		return (options & INDOPTION_NULLS_FIRST) != 0 ? b_null - a_null :
														a_null - b_null;
	order = DatumGetInt32(
		FunctionCall2Coll(index_getprocinfo(index, column, BTORDER_PROC),
						  index->rd_indcollation[column - 1], a_value, b_value));
	order = (order > 0) - (order < 0);
	return (options & INDOPTION_DESC) != 0 ? -order : order;
}

static int
compare_entries(LeafWalk *walk, IndexTuple a, IndexTuple b)
{
	for (int i = 1; i <= IndexRelationGetNumberOfKeyAttributes(walk->index); i++)
	{
		int order = compare_column(walk->index, i, a, b);

		if (order != 0)
			return order;
	}
	if (walk->ordered_by_tid || same_tid(&a->t_tid, &b->t_tid))
		return ItemPointerCompare(&a->t_tid, &b->t_tid);
	return -1;
}

/*
 * Does the previous entry still prove that the current one is out of order?  If its
 * leaf was deleted after we copied it, the next leaf has taken over its key range and
 * may rightly hold lower keys.  So it counts only while it is still on that leaf.
 */
static bool
previous_is_witness(LeafWalk *walk)
{
	Buffer buffer;
	bool unmoved;

	if (walk->previous.leaf == walk->block)
		return true;
	buffer = lock_leaf_of_entry(walk->index, &walk->previous);
	if (!BufferIsValid(buffer))
		return false;
	unmoved = BufferGetBlockNumber(buffer) == walk->previous.leaf;
	UnlockReleaseBuffer(buffer);
	return unmoved;
}

static void
check_order(LeafWalk *walk, LeafEntry *entry)
{
	Place place = place_of_entry(walk->index, &entry->key.tuple.t_tid);
	int order = walk->has_previous ? compare_entries(walk, &walk->previous.key.tuple,
													 &entry->key.tuple) :
									 -1;

	if (order >= 0 && previous_is_witness(walk))
		check_report(
			walk->check, place, order == 0 ? FAULT_DUPLICATE_ENTRY : FAULT_ENTRY_ORDER,
			order == 0 ?
				"Index block %u repeats a key and TID." :
				"Index block %u has the entry after one that should follow it.",
			walk->block);
	memcpy(&walk->previous, entry, leaf_entry_size(entry));
	walk->has_previous = true;
}

static void
send_entry(LeafWalk *walk, LeafEntry *entry)
{
	walk->sink(entry, walk->sink_argument);
}

/* Visits each (key, TID) of the copied leaf, whose tuples are all sound. */
static void
visit_entries(LeafWalk *walk, void (*visit)(LeafWalk *, LeafEntry *))
{
	Page page = walk->copy.data;
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	LeafEntry *entry = &walk->current;
	IndexTuple key = &entry->key.tuple;

	entry->leaf = walk->block;
	entry->right_sibling = BTPageGetOpaque(page)->btpo_next;
	for (OffsetNumber offset = P_FIRSTDATAKEY(BTPageGetOpaque(page)); offset <= last;
		 offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		IndexTuple tuple = (IndexTuple) PageGetItem(page, item);

		entry->killed = ItemIdIsDead(item);
		memcpy(entry->key.space.data, tuple, key_size(tuple));
		key->t_info &= ~(INDEX_ALT_TID_MASK | INDEX_SIZE_MASK);
		key->t_info |= key_size(tuple);
		for (int i = 0; i < tid_count(tuple); i++)
		{
			key->t_tid = *tid_of(tuple, i);
			visit(walk, entry);
		}
	}
}

static void
check_order_of_leaf(void *walk)
{
	visit_entries(walk, check_order);
}

/* Check the layout and order of the copied leaf's tuples.  Can they be taken apart? */
static bool
leaf_is_sound(LeafWalk *walk)
{
	Page page = walk->copy.data;
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (OffsetNumber offset = P_FIRSTDATAKEY(BTPageGetOpaque(page)); offset <= last;
		 offset++)
	{
		const char *flaw = leaf_tuple_flaw(walk->index, page, offset);

		if (flaw != NULL)
			return give_up_page(walk, flaw);
	}
	if (check_guarded(walk->check, whole_index(walk), FAULT_DAMAGED_INDEX,
					  check_order_of_leaf, walk))
		return true;
	walk->complete = false;
	walk->has_previous = false;
	return false;
}

/* Returns false after the last leaf that can be reached. */
static bool
read_leaf_and_step(LeafWalk *walk)
{
	BTPageOpaque opaque = BTPageGetOpaque(walk->copy.data);

	if (!P_ISLEAF(opaque))
		return give_up_page(walk, "It is linked among the leaves, but is none.");
	if (!P_IGNORE(opaque) && leaf_is_sound(walk))
		visit_entries(walk, send_entry);
	STOP_EVENT("check-after-leaf");
	return !P_RIGHTMOST(opaque) && step_to(walk, opaque->btpo_next);
}

bool
check_leaves(Check *check, Relation index, LeafEntrySink sink, void *argument)
{
	LeafWalk *walk = palloc0(sizeof(LeafWalk));
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "thermos check leaf", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	bool complete;

	walk->check = check;
	walk->index = index;
	walk->sink = sink;
	walk->sink_argument = argument;
	walk->complete = true;
	if (step_to_first_leaf(walk))
	{
		while (read_leaf_and_step(walk))
			MemoryContextReset(scratch);
	}
	complete = walk->complete;

	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
	pfree(walk);
	return complete;
}
