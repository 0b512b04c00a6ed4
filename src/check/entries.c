/*
 * Does each chain have the entries that it should, and no others?
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xact.h"
#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/tuplesort.h"

#include "check/entries.h"
#include "check/leaves.h"
#include "common/table.h"
#include "warm/entry_size.h"

struct EntryCheck
{
	Check *check;
	Relation index;
	IndexEval *eval;
	bool complete;		  /* no damage hid an entry */
	bool allows_stale;	  /* scans of this index recheck a suspect */
	Tuplesortstate *sort; /* of (TID as a number, LeafEntry as a bytea) */
	TupleTableSlot *input;
	TupleTableSlot *output;
	CheckedPage *page;
	bool exhausted;
	LeafEntry next; /* the first that has not been checked */
	LeafEntry earlier;
};

/* An entry's chain, as it is while the entry's leaf is locked. */
typedef struct Sighting
{
	bool is_root;	  /* or a dead item, which entries may outlast */
	bool has_witness; /* the version asked about is still there */
	bool suspect;	  /* that version is */
	bool all_visible;
} Sighting;

static ItemPointer
tid_of_entry(LeafEntry *entry)
{
	return &entry->key.tuple.t_tid;
}

static void
add_to_sort(LeafEntry *entry, void *argument)
{
	EntryCheck *entries = argument;
	TupleTableSlot *slot = entries->input;
	Place place = place_of_entry(entries->index, tid_of_entry(entry));
	bytea *bytes = palloc(VARHDRSZ + leaf_entry_size(entry));

	SET_VARSIZE(bytes, VARHDRSZ + leaf_entry_size(entry));
	memcpy(VARDATA(bytes), entry, leaf_entry_size(entry));

	ExecClearTuple(slot);
	slot->tts_values[0] = Int64GetDatum(((int64) place.block << 16) | place.offset);
	slot->tts_values[1] = PointerGetDatum(bytes);
	slot->tts_isnull[0] = slot->tts_isnull[1] = false;
	tuplesort_puttupleslot(entries->sort, ExecStoreVirtualTuple(slot));
	pfree(bytes);
}

/* Load the next entry, in TID order, into entries->next. */
static void
advance(EntryCheck *entries)
{
	bool isnull;
	Pointer bytes;

	CHECK_FOR_INTERRUPTS();
	entries->exhausted =
		!tuplesort_gettupleslot(entries->sort, true, false, entries->output, NULL);
	if (entries->exhausted)
		return;
	bytes = DatumGetPointer(slot_getattr(entries->output, 2, &isnull));
	memcpy(&entries->next, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
}

static void
begin_sort(EntryCheck *entries, int memory_kb)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(2);
	AttrNumber column = 1;
	Oid less = Int8LessOperator;
	Oid collation = InvalidOid;
	bool nulls_first = false;

	TupleDescInitEntry(descriptor, 1, "tid", INT8OID, -1, 0);
	TupleDescInitEntry(descriptor, 2, "entry", BYTEAOID, -1, 0);
	entries->input = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
	entries->output = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple);
	entries->sort = tuplesort_begin_heap(descriptor, 1, &column, &less, &collation,
										 &nulls_first, memory_kb, NULL, TUPLESORT_NONE);
}

EntryCheck *
entry_check_begin(Check *check, Relation index, int memory_kb)
{
	EntryCheck *entries = palloc0(sizeof(EntryCheck));

	entries->check = check;
	entries->index = index;
	entries->eval = warm_eval_create(check->table, index, WARM_AS_OWNER);
	entries->allows_stale =
		is_thermos_table(check->table) && warm_index_allows_stale(index);

	begin_sort(entries, memory_kb);
	entries->complete = check_leaves(check, index, add_to_sort, entries);
	tuplesort_performsort(entries->sort);
	advance(entries);
	return entries;
}

static HeapTupleHeader
header_at(Page page, OffsetNumber offset)
{
	if (PageIsNew(page) || offset < FirstOffsetNumber ||
		offset > PageGetMaxOffsetNumber(page) ||
		!ItemIdIsNormal(PageGetItemId(page, offset)))
		return NULL;
	return (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, offset));
}

/* Read the chain's present state under its page's share lock; see see_again(). */
static void
look_at_chain(EntryCheck *entries, Place root, OffsetNumber witness, Sighting *sighting)
{
	Relation table = entries->check->table;
	Buffer buffer = ReadBuffer(table, root.block);
	HeapTupleHeader version;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	sighting->is_root = may_have_entries(BufferGetPage(buffer), root.offset);
	sighting->all_visible =
		(check_map_status(table, root.block) & VISIBILITYMAP_ALL_VISIBLE) != 0;
	version = header_at(BufferGetPage(buffer), witness);
	if (version != NULL)
	{
		HeapTupleHeader before = checked_version(entries->page, witness).t_data;

		sighting->has_witness =
			HeapTupleHeaderGetRawXmin(version) == HeapTupleHeaderGetRawXmin(before);
		sighting->suspect = warm_may_be_stale(entries->eval, version);
	}
	UnlockReleaseBuffer(buffer);
}

/*
 * Look at an entry and its chain at one instant, and return false if the entry is gone.
 * Writers may have changed either since it was copied, so no fault is reported without
 * this second look.
 *
 * It locks the leaf and then the table's page, in nbtree's order. witness is a version
 * in our copy of the page whose mark is wanted, or InvalidOffsetNumber.
 */
static bool
see_again(EntryCheck *entries, LeafEntry *entry, OffsetNumber witness,
		  Sighting *sighting)
{
	Place root = place_of_entry(entries->index, tid_of_entry(entry));
	Buffer leaf = lock_leaf_of_entry(entries->index, entry);

	*sighting = (Sighting){0};
	if (!BufferIsValid(leaf))
		return false;
	if (root.block < RelationGetNumberOfBlocks(entries->check->table))
		look_at_chain(entries, root, witness, sighting);
	UnlockReleaseBuffer(leaf);
	return true;
}

static void
blame_next(EntryCheck *entries, Fault fault, const char *detail)
{
	check_report(entries->check,
				 place_of_entry(entries->index, tid_of_entry(&entries->next)), fault,
				 "Index block %u: %s", entries->next.leaf, detail);
}

/*
 * The next entry leads to no chain in our copy of the page.  Report it if that is still
 * so.
 */
static void
check_dangling(EntryCheck *entries)
{
	Sighting sighting;

	if (see_again(entries, &entries->next, InvalidOffsetNumber, &sighting) &&
		!sighting.is_root)
		blame_next(entries, FAULT_DANGLING_ENTRY,
				   "No chain begins at the entry's TID.");
}

/* May the version, as it was copied, have stale entries in this index? */
static bool
may_be_stale(EntryCheck *entries, OffsetNumber version)
{
	return entries->allows_stale &&
		   warm_may_be_stale(entries->eval,
							 checked_version(entries->page, version).t_data) &&
		   !PageIsAllVisible(entries->page->copy.data);
}

/* Why a stale entry would do harm, or NULL if it would not or is gone. */
static const char *
harm_of_stale_entry(EntryCheck *entries, LeafEntry *entry, OffsetNumber version)
{
	Sighting sighting;

	if (may_be_stale(entries, version) ||
		!see_again(entries, entry, version, &sighting) || !sighting.has_witness)
		return NULL;
	if (!entries->allows_stale)
		return "The entry is not the row's, and scans of this index do not recheck.";
	if (!sighting.suspect)
		return "The entry is not the row's, and the row is not marked suspect.";
	if (sighting.all_visible)
		return "The entry is not the row's, and the page is marked all-visible.";
	return NULL;
}

static bool
next_is_on_page(EntryCheck *entries)
{
	return !entries->exhausted &&
		   ItemPointerGetBlockNumberNoCheck(tid_of_entry(&entries->next)) ==
			   entries->page->block;
}

static bool
next_is_for(EntryCheck *entries, OffsetNumber root)
{
	return next_is_on_page(entries) &&
		   ItemPointerGetOffsetNumberNoCheck(tid_of_entry(&entries->next)) == root;
}

/*
 * Compare the next entry with the one that the visible version should have, and report
 * any fault in it.  Returns whether a scan for the row's key would find it.
 */
static bool
check_against_row(EntryCheck *entries, const WarmEntry *expected, OffsetNumber version)
{
	WarmEntry entry;
	WarmMatch match;

	warm_entry_of_index_tuple(entries->index, &entries->next.key.tuple, &entry);
	match = warm_entry_compare(entries->eval, entries->index, expected, &entry);
	if (match == WARM_DIFFERENT)
	{
		const char *harm = harm_of_stale_entry(entries, &entries->next, version);

		if (harm != NULL)
			blame_next(entries, FAULT_STALE_ENTRY, harm);
		return false;
	}

	/* nbtree takes equal bpchar keys for identical, and so mixes them up on heap too. */
	if (match == WARM_EQUAL && !entries->next.may_swap_bytes)
		blame_next(entries, FAULT_WRONG_ENTRY,
				   "The entry has the row's key, but other bytes or included values.");
	/* A standby's scans pay no heed to the hint. */
	if (entries->next.killed && !TransactionStartedDuringRecovery())
		blame_next(entries, FAULT_MISSING_ENTRY, "The row's entry is marked dead.");
	return true;
}

/* Check all entries for a chain that has a visible version.  One must match that. */
static void
check_visible_chain(EntryCheck *entries, OffsetNumber root, OffsetNumber visible)
{
	CheckedPage *page = entries->page;
	HeapTupleData version = checked_version(page, visible);
	WarmEntry expected;
	bool found = false;

	warm_eval_reset(entries->eval);
	warm_entry_of_version(entries->eval, &version, &expected);
	for (; next_is_for(entries, root); advance(entries))
		found |= check_against_row(entries, &expected, visible);

	if (expected.present && !found && entries->complete)
		check_report(entries->check, (Place){entries->index, page->block, root},
					 FAULT_MISSING_ENTRY, "The row at (%u,%u) has no entry.",
					 page->block, visible);
	if (found && !warm_entry_fits_btree(entries->index, &expected))
		check_report(
			entries->check, (Place){entries->index, page->block, root},
			FAULT_WRONG_ENTRY,
			"The row at (%u,%u) is now too long for the index, so REINDEX would fail.",
			page->block, visible);
}

/* An entry that was deleted and inserted again can have been read from two leaves. */
static bool
same_entry(LeafEntry *a, LeafEntry *b)
{
	return leaf_entry_size(a) == leaf_entry_size(b) &&
		   memcmp(a->key.space.data, b->key.space.data,
				  IndexTupleSize(&a->key.tuple)) == 0;
}

/* With no version to compare them with, the entries can still be too many. */
static void
check_invisible_chain(EntryCheck *entries, OffsetNumber root, OffsetNumber first)
{
	for (bool is_first = true; next_is_for(entries, root); is_first = false)
	{
		if (!is_first &&
			harm_of_stale_entry(entries, &entries->earlier, first) != NULL &&
			harm_of_stale_entry(entries, &entries->next, first) != NULL &&
			!same_entry(&entries->earlier, &entries->next))
			blame_next(entries, FAULT_STALE_ENTRY,
					   "The chain has several entries, and may have only one.");
		memcpy(&entries->earlier, &entries->next, leaf_entry_size(&entries->next));
		advance(entries);
	}
}

/* Check all the entries that point at this line pointer. */
static void
check_item(EntryCheck *entries, OffsetNumber offset)
{
	CheckedPage *page = entries->page;
	const CheckedItem *item = &page->items[offset];

	if (item->visible_version != InvalidOffsetNumber)
	{
		if (!page->items[item->visible_version].damaged)
			check_visible_chain(entries, offset, item->visible_version);
	}
	else if (item->first_version != InvalidOffsetNumber)
		check_invisible_chain(entries, offset, item->first_version);

	for (; next_is_for(entries, offset); advance(entries))
	{
		if (!item->damaged && !may_have_entries(page->copy.data, offset))
			check_dangling(entries);
	}
}

static void
check_entries_on_page(void *argument)
{
	EntryCheck *entries = argument;
	CheckedPage *page = entries->page;

	for (; next_is_for(entries, InvalidOffsetNumber); advance(entries))
		check_dangling(entries);
	for (OffsetNumber offset = 1; offset <= page->last; offset++)
		check_item(entries, offset);
	for (; next_is_on_page(entries); advance(entries))
		check_dangling(entries);
}

void
entry_check_page(EntryCheck *entries, CheckedPage *page)
{
	entries->page = page;
	if (page->usable)
		check_guarded(entries->check, (Place){entries->index, page->block, 0},
					  FAULT_DAMAGED_VALUE, check_entries_on_page, entries);
	while (next_is_on_page(entries))
		advance(entries);
}

/* What is left points past the end of the table. */
void
entry_check_end(EntryCheck *entries)
{
	for (; !entries->exhausted; advance(entries))
		check_dangling(entries);

	ExecDropSingleTupleTableSlot(entries->input);
	ExecDropSingleTupleTableSlot(entries->output);
	tuplesort_end(entries->sort);
}
