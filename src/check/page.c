/*
 * The checks of a table's page: its layout, the visibility map, chains and values.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "storage/smgr.h"

#include "check/layout.h"
#include "check/page.h"
#include "check/version.h"
#include "common/asserts.h"
#include "freeze/map_format.h"

typedef struct ValueCheck
{
	Relation table;
	HeapTupleData version;
} ValueCheck;

static void
report(CheckedPage *page, OffsetNumber offset, Fault fault, const char *detail)
{
	check_report(page->check, place_in_table(page->block, offset), fault, "%s", detail);
}

static ItemId
item_at(CheckedPage *page, OffsetNumber offset)
{
	return PageGetItemId(page->copy.data, offset);
}

static HeapTupleData
version_on(CheckedPage *page, Page contents, OffsetNumber offset)
{
	ItemId item = PageGetItemId(contents, offset);
	HeapTupleData version = {.t_len = ItemIdGetLength(item),
							 .t_tableOid = RelationGetRelid(page->check->table),
							 .t_data = (HeapTupleHeader) PageGetItem(contents, item)};

	ItemPointerSet(&version.t_self, page->block, offset);
	return version;
}

HeapTupleData
checked_version(CheckedPage *page, OffsetNumber offset)
{
	return version_on(page, page->copy.data, offset);
}

uint8
check_map_status(Relation table, BlockNumber block)
{
	Buffer map = InvalidBuffer;
	uint8 status = visibilitymap_get_status(table, block, &map);

	if (BufferIsValid(map))
		ReleaseBuffer(map);
	return status;
}

bool
may_have_entries(Page page, OffsetNumber offset)
{
	ItemId item;

	if (PageIsNew(page) || offset < FirstOffsetNumber ||
		offset > PageGetMaxOffsetNumber(page))
		return false;
	item = PageGetItemId(page, offset);
	if (ItemIdIsNormal(item))
		return !HeapTupleHeaderIsHeapOnly((HeapTupleHeader) PageGetItem(page, item));
	return ItemIdIsUsed(item);
}

/*
 * Rows that are put on such a page later would count as all-visible.  Our lock keeps the
 * table from shrinking, so a page that is missing after its bit was read was missing then.
 */
void
check_map_past_end(Check *check)
{
	Relation table = check->table;
	Buffer map = InvalidBuffer;
	uint64 covered;

	if (!smgrexists(RelationGetSmgr(table), VISIBILITYMAP_FORKNUM))
		return;
	covered = (uint64) RelationGetNumberOfBlocksInFork(table, VISIBILITYMAP_FORKNUM) *
			  BLOCKS_PER_MAP_PAGE;
	for (BlockNumber block = RelationGetNumberOfBlocks(table);
		 block < Min(covered, MaxBlockNumber); block++)
	{
		CHECK_FOR_INTERRUPTS();
		if (visibilitymap_get_status(table, block, &map) != 0 &&
			block >= RelationGetNumberOfBlocks(table))
			check_report(check, place_in_table(block, 0), FAULT_VISIBILITY_MAP,
						 "The map has a bit set for a page past the end of the table.");
	}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
}

/*
 * Fill in the version's item, or return what is wrong with it.  Needs the page's lock.
 */
static const char *
examine_version(CheckedPage *page, Buffer buffer, OffsetNumber offset,
				const IdRanges *ranges)
{
	Page contents = BufferGetPage(buffer);
	CheckedItem *item = &page->items[offset];
	HeapTupleData version;
	const char *flaw;

	Assert(buffer_is_locked(buffer));

	flaw = item_flaw(contents, PageGetItemId(contents, offset), SizeofHeapTupleHeader);
	if (flaw != NULL)
		return flaw;
	version = version_on(page, contents, offset);
	flaw = version_ids_flaw(version.t_data, ranges);
	if (flaw != NULL)
		return flaw;

	item->updater = version_updater(version.t_data);
	item->visible =
		HeapTupleSatisfiesVisibility(&version, page->check->snapshot, buffer);

	/* A version that is not visible may have columns whose addition was rolled back. */
	if (!item->visible)
		return NULL;
	return version_layout_flaw(page->check->table, &version, &item->toasted);
}

/* A standby can take a transaction that crashed for one that is still running. */
static bool
has_not_aborted(TransactionId xid)
{
	return (!RecoveryInProgress() && TransactionIdIsInProgress(xid)) ||
		   TransactionIdDidCommit(xid);
}

/*
 * How the item contradicts the page's being all-visible, or NULL.
 *
 * Our snapshot must see every version on such a page.  Vacuum respects the snapshot
 * when it sets the bits, and on a standby replay cancels us first.
 */
static const char *
map_contradiction(CheckedPage *page, OffsetNumber offset, uint8 status)
{
	const CheckedItem *item = &page->items[offset];

	if (ItemIdIsDead(item_at(page, offset)))
		return "The page is marked all-visible, but has a dead item.";
	if (!ItemIdIsNormal(item_at(page, offset)) || item->damaged)
		return NULL;
	if (!item->visible ||
		(TransactionIdIsValid(item->updater) && has_not_aborted(item->updater)))
		return "The page is marked all-visible, but this version is not.";
	if ((status & VISIBILITYMAP_ALL_FROZEN) != 0 &&
		heap_tuple_needs_eventual_freeze(checked_version(page, offset).t_data))
		return "The page is marked all-frozen, but this version is not.";
	return NULL;
}

/*
 * Compare the page with its flag and visibility map bits, under the page's lock.  After
 * a crash the flag may rightly be set without the bits, but never the reverse.
 */
static void
check_map(CheckedPage *page)
{
	uint8 status = check_map_status(page->check->table, page->block);
	bool flagged = PageIsAllVisible(page->copy.data);

	if (status == VISIBILITYMAP_ALL_FROZEN)
		report(page, 0, FAULT_VISIBILITY_MAP,
			   "The map calls the page all-frozen, but not all-visible.");
	else if (status != 0 && !flagged)
		report(page, 0, FAULT_VISIBILITY_MAP,
			   "The map calls the page all-visible, but the page's flag is clear.");
	if (status == 0 && !flagged)
		return;

	for (OffsetNumber offset = 1; offset <= page->last; offset++)
	{
		const char *contradiction = map_contradiction(page, offset, status);

		if (contradiction != NULL)
			report(page, offset, FAULT_VISIBILITY_MAP, contradiction);
	}
}

static const char *
heap_page_flaw(Page contents)
{
	const char *flaw;

	if (PageIsNew(contents))
		return NULL;
	flaw = page_header_flaw(contents, 0);
	if (flaw == NULL && PageGetMaxOffsetNumber(contents) > MaxHeapTuplesPerPage)
		return "The page has too many line pointers.";
	return flaw;
}

/* Make the checks that need the page's lock, and copy it for all the others. */
static void
examine_locked_page(CheckedPage *page, Buffer buffer)
{
	Page contents = BufferGetPage(buffer);
	IdRanges ranges = id_ranges_of(page->check->table);
	const char *flaw = heap_page_flaw(contents);

	Assert(buffer_is_locked(buffer));

	if (flaw != NULL)
	{
		report(page, 0, FAULT_DAMAGED_PAGE, flaw);
		return;
	}

	page->last = PageIsNew(contents) ? 0 : PageGetMaxOffsetNumber(contents);
	memset(page->items, 0, (page->last + 1) * sizeof(CheckedItem));
	for (OffsetNumber offset = 1; offset <= page->last; offset++)
	{
		if (!ItemIdIsNormal(PageGetItemId(contents, offset)))
			continue;
		flaw = examine_version(page, buffer, offset, &ranges);
		page->items[offset].damaged = flaw != NULL;
		if (flaw != NULL)
			report(page, offset, FAULT_DAMAGED_ROW, flaw);
	}

	memcpy(page->copy.data, contents, BLCKSZ);
	check_map(page);
	page->usable = true;
}

static void
read_page(void *argument)
{
	CheckedPage *page = argument;
	Buffer buffer = ReadBufferExtended(page->check->table, MAIN_FORKNUM, page->block,
									   RBM_NORMAL, page->check->strategy);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	examine_locked_page(page, buffer);
	UnlockReleaseBuffer(buffer);
}

/* NULL unless the offset holds a version that can be trusted. */
static HeapTupleHeader
sound_version(CheckedPage *page, OffsetNumber offset)
{
	if (offset < FirstOffsetNumber || offset > page->last ||
		!ItemIdIsNormal(item_at(page, offset)) || page->items[offset].damaged)
		return NULL;
	return checked_version(page, offset).t_data;
}

/* The version that an index scan goes on to.  An aborted one may be gone. */
static OffsetNumber
successor(CheckedPage *page, OffsetNumber offset)
{
	HeapTupleHeader version = sound_version(page, offset);
	OffsetNumber next = ItemPointerGetOffsetNumberNoCheck(&version->t_ctid);

	if (!HeapTupleHeaderIsHotUpdated(version))
		return InvalidOffsetNumber;
	if (ItemPointerGetBlockNumberNoCheck(&version->t_ctid) != page->block)
	{
		report(page, offset, FAULT_BROKEN_CHAIN, "The chain leaves its page.");
		return InvalidOffsetNumber;
	}
	version = sound_version(page, next);
	if (version == NULL ||
		HeapTupleHeaderGetXmin(version) != page->items[offset].updater)
		return InvalidOffsetNumber;
	return next;
}

/* Walk a chain, and note its first and visible versions.  Returns a flaw, or NULL. */
static const char *
follow_chain(CheckedPage *page, OffsetNumber root, OffsetNumber first)
{
	CheckedItem *chain = &page->items[root];

	chain->first_version = first;
	for (OffsetNumber at = first; at != InvalidOffsetNumber; at = successor(page, at))
	{
		if (at != root && !HeapTupleHeaderIsHeapOnly(sound_version(page, at)))
			return "The chain leads to a version that is not heap-only.";
		if (page->items[at].reached)
			return "The chain runs into itself or into another.";
		page->items[at].reached = true;

		if (page->items[at].visible && chain->visible_version != InvalidOffsetNumber)
			return "Two versions of the row are visible at once.";
		if (page->items[at].visible)
			chain->visible_version = at;
	}
	return NULL;
}

static const char *
chain_flaw(CheckedPage *page, OffsetNumber root)
{
	ItemId item = item_at(page, root);
	HeapTupleHeader version = sound_version(page, root);

	if (ItemIdIsRedirected(item))
	{
		if (sound_version(page, ItemIdGetRedirect(item)) == NULL)
			return "The redirect leads to no sound version.";
		return follow_chain(page, root, ItemIdGetRedirect(item));
	}
	if (version == NULL || HeapTupleHeaderIsHeapOnly(version))
		return NULL;
	return follow_chain(page, root, root);
}

static void
check_chains(CheckedPage *page)
{
	for (OffsetNumber root = 1; root <= page->last; root++)
	{
		const char *flaw = chain_flaw(page, root);

		if (flaw == NULL)
			continue;
		report(page, root, FAULT_BROKEN_CHAIN, flaw);
		page->items[root].first_version = InvalidOffsetNumber;
		page->items[root].visible_version = InvalidOffsetNumber;
	}

	for (OffsetNumber offset = 1; offset <= page->last; offset++)
	{
		const CheckedItem *item = &page->items[offset];

		if (item->visible && !item->damaged && !item->reached)
			report(page, offset, FAULT_BROKEN_CHAIN,
				   "The version is visible, but no root leads to it.");
	}
}

static void
expand_values(void *argument)
{
	ValueCheck *row = argument;
	TupleDesc descriptor = RelationGetDescr(row->table);

	for (int i = 0; i < HeapTupleHeaderGetNatts(row->version.t_data); i++)
	{
		Form_pg_attribute column = TupleDescAttr(descriptor, i);
		bool isnull;
		Datum value;

		if (column->attlen != -1 || column->attisdropped)
			continue;
		value = heap_getattr(&row->version, i + 1, descriptor, &isnull);
		if (!isnull && VARATT_IS_EXTENDED(DatumGetPointer(value)))
			pfree(detoast_attr((struct varlena *) DatumGetPointer(value)));
	}
}

/*
 * Decompress and fetch the row's values.  If that fails the row counts as damaged, so
 * that no index entry is computed from it.
 */
static void
check_values(CheckedPage *page, OffsetNumber offset)
{
	Check *check = page->check;
	ValueCheck row = {check->table, checked_version(page, offset)};

	if ((check->toast_is_damaged && HeapTupleHasExternal(&row.version)) ||
		!check_guarded(check, place_in_table(page->block, offset), FAULT_DAMAGED_VALUE,
					   expand_values, &row))
		page->items[offset].damaged = true;
}

/* Read and check one page. page->usable says whether its entries can be checked. */
void
check_page(Check *check, BlockNumber block, CheckedPage *page)
{
	Assert(no_buffer_is_locked());

	page->check = check;
	page->block = block;
	page->usable = false;
	check_guarded(check, place_in_table(block, 0), FAULT_UNREADABLE, read_page, page);
	if (!page->usable)
		return;

	check_chains(page);
	for (OffsetNumber offset = 1; offset <= page->last; offset++)
	{
		if (page->items[offset].toasted && !page->items[offset].damaged)
			check_values(page, offset);
	}
}
