/*
 * Setting the visibility map bits of frozen pages; see frozen_pages.h.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"

#include "common/asserts.h"
#include "common/stop_event.h"
#include "compat/heap.h"
#include "freeze/map_format.h"
#include "freeze/map_image.h"
#include "load/frozen_pages.h"
#include "stats/counters.h"
#include "stats/savings.h"
#include "warm/marks.h"

/*
 * Is an image of the map's page less WAL than a record for each of these pages (L5)?  Such
 * a record takes 64 bytes, and a compressed image about as much as two.
 */
static bool
image_is_worthwhile(Relation table, BlockNumber pages)
{
	return !RelationNeedsWAL(table) ||
		   pages >= (wal_compression == WAL_COMPRESSION_NONE ? BLCKSZ / 64 : 2);
}

/* Bits that are yet to be set in one page of the map. */
typedef struct MapPatch
{
	Relation table;
	bool takes_bits; /* if not, each page gets a record of its own */
	bool has_bits;
	BlockNumber block; /* one of those that have bits */
	uint8 bits[MAP_BYTES];
} MapPatch;

/*
 * Set the patch's bits under the map page's lock, and empty the patch.  One image of
 * that page replaces a record for each table page (L5).
 */
static void
apply_patch(MapPatch *patch)
{
	Buffer buffer = InvalidBuffer;
	uint8 *map;

	if (!patch->has_bits)
		return;

	visibilitymap_pin(patch->table, patch->block, &buffer);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	map = (uint8 *) PageGetContents(BufferGetPage(buffer));

	START_CRIT_SECTION();
	for (Size i = 0; i < MAP_BYTES; i++)
		map[i] |= patch->bits[i];
	MarkBufferDirty(buffer);

	/* The bits lie where a standard page has its hole. */
	if (RelationNeedsWAL(patch->table))
		log_newpage_buffer(buffer, false);
	END_CRIT_SECTION();

	UnlockReleaseBuffer(buffer);
	memset(patch->bits, 0, MAP_BYTES);
	patch->has_bits = false;
}

/*
 * Note both bits for the block, first applying those noted for another page of the map.
 */
static void
add_to_patch(MapPatch *patch, BlockNumber block)
{
	if (!map_page_is_shared(block, patch->block))
		apply_patch(patch);

	map_bits_set_frozen(patch->bits, block);
	patch->block = block;
	patch->has_bits = true;
}

/*
 * Set the bits, without reading the pages unless they are few.  The caller knows that they
 * have the all-visible flag, and hold only frozen rows.
 */
BlockNumber
frozen_pages_set_map(Relation table, BlockNumber first, BlockNumber end)
{
	MapPatch patch = {.table = table, .takes_bits = true};
	BlockNumber pages_set = end - first;

	STOP_EVENT("load-before-map");
	if (image_is_worthwhile(table, end - first))
	{
		for (BlockNumber block = first; block < end; block++)
			add_to_patch(&patch, block);
		apply_patch(&patch);
	}
	else
		pages_set = frozen_pages_find_and_set_map(table, first, end);
	STOP_EVENT("load-after-map");
	return pages_set;
}

static bool
holds_only_frozen_rows(Page page)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId line = PageGetItemId(page, offset);
		HeapTupleHeader row;

		if (!ItemIdIsNormal(line))
			return false;
		row = (HeapTupleHeader) PageGetItem(page, line);
		if (!HeapTupleHeaderXminFrozen(row) || heap_tuple_needs_eventual_freeze(row) ||
			warm_is_suspect(row))
			return false;
	}
	return last > 0;
}

/*
 * If the page holds only frozen rows, see to its flag and bits, and return true.  The
 * caller has pinned the page, and the page of the map that covers it.
 */
static bool
set_map_if_frozen(MapPatch *patch, Buffer buffer, Buffer map_buffer)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	bool frozen;

	Assert(buffer_is_pinned_but_not_locked(buffer));
	Assert(buffer_is_pinned_but_not_locked(map_buffer));

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	frozen = holds_only_frozen_rows(page);
	if (frozen && patch->takes_bits && PageIsAllVisible(page))
		add_to_patch(patch, block);
	else if (frozen)
	{
		/* If heap wrote this page, only a record of its own can set its flag. */
		map_image_shorten(patch->table, map_buffer);
		PageSetAllVisible(page);
		MarkBufferDirty(buffer);
		visibilitymap_set(patch->table, block, buffer, InvalidXLogRecPtr, map_buffer,
						  InvalidTransactionId, VISIBILITYMAP_VALID_BITS);
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return frozen;
}

/*
 * Freeze every chunk on a pinned page of a TOAST table.  A chunk is reached only
 * through its row, so that shows no snapshot anything new.
 */
static void
freeze_chunks(Relation toast, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber offsets[MaxHeapTuplesPerPage];
	OffsetNumber last;
	int count = 0;

	Assert(buffer_is_pinned_but_not_locked(buffer));

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	last = PageGetMaxOffsetNumber(page);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		if (ItemIdIsNormal(PageGetItemId(page, offset)))
			offsets[count++] = offset;
	}
	if (count > 0)
		compat_set_xmin_frozen(toast, buffer, offsets, count, true);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
}

/*
 * Read the pages that are not yet all-frozen, and set the bits of those that qualify.
 */
static BlockNumber
visit_and_set_map(Relation table, BlockNumber first, BlockNumber end, bool freeze_first)
{
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKWRITE);
	MapPatch patch = {.table = table,
					  .takes_bits = image_is_worthwhile(table, end - first)};
	Buffer map_buffer = InvalidBuffer;
	BlockNumber pages_set = 0;

	for (BlockNumber block = first; block < end; block++)
	{
		Buffer buffer;

		CHECK_FOR_INTERRUPTS();
		visibilitymap_pin(table, block, &map_buffer);
		if (VM_ALL_FROZEN(table, block, &map_buffer))
			continue;

		buffer = ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
		if (freeze_first)
			freeze_chunks(table, buffer);
		if (set_map_if_frozen(&patch, buffer, map_buffer))
			pages_set++;
		ReleaseBuffer(buffer);
	}
	apply_patch(&patch);

	if (BufferIsValid(map_buffer))
		ReleaseBuffer(map_buffer);
	FreeAccessStrategy(strategy);
	return pages_set;
}

/* For pages of which nothing is known, so that each has to be read. */
BlockNumber
frozen_pages_find_and_set_map(Relation table, BlockNumber first, BlockNumber end)
{
	return first < end ? visit_and_set_map(table, first, end, false) : 0;
}

/*
 * CLUSTER freezes the rows that it can, but no TOAST chunk, and sets no page
 * all-visible.
 */
void
frozen_pages_set_map_after_cluster(Relation table)
{
	uint64 start = savings_wal_so_far();

	frozen_pages_count(table, frozen_pages_find_and_set_map(
								  table, 0, RelationGetNumberOfBlocks(table)));
	if (OidIsValid(table->rd_rel->reltoastrelid))
	{
		Relation toast = table_open(table->rd_rel->reltoastrelid, RowExclusiveLock);

		(void) visit_and_set_map(toast, 0, RelationGetNumberOfBlocks(toast), true);
		table_close(toast, NoLock);
	}
	savings_charge(table, start);
}

/* Add to the table's count of pages born frozen. */
void
frozen_pages_count(Relation table, BlockNumber pages)
{
	Oid heir = table->rd_rel->relrewrite;

	/* A concurrent refresh only compares with what it wrote. */
	if (RelationUsesLocalBuffers(table) && OidIsValid(heir) &&
		get_rel_relkind(heir) == RELKIND_MATVIEW)
		return;
	counters_add(table, COUNT_PAGES_BORN_FROZEN, pages);
}
