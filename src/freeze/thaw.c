/*
 * Taking back a load's freezing; see thaw.h.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "common/asserts.h"
#include "common/table.h"
#include "compat/heap.h"
#include "freeze/map_format.h"
#include "freeze/stamp.h"
#include "freeze/thaw.h"
#include "stats/savings.h"
#include "warm/chain.h"

/* A page that was thawed for a write which has not succeeded, or not yet. */
typedef struct ThawedPage
{
	Oid table;
	BlockNumber block;
} ThawedPage;

/*
 * A stack, since one write can run inside another, of any table.  A rollback does not
 * freeze a page again, so entries outlive their subtransaction and stay until the commit.
 */
static List *unconfirmed = NIL;

/* NULL if the line pointer has no row. */
static HeapTupleHeader
row_at(Page page, OffsetNumber offset)
{
	return warm_has_version_at(page, offset) ? warm_header_at(page, offset) : NULL;
}

static bool
is_own(HeapTupleHeader row)
{
	return row != NULL &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(row));
}

/* Freezes or thaws this transaction's rows.  The caller holds the exclusive lock. */
static void
set_own_rows_frozen(Relation table, Buffer buffer, bool frozen)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber offsets[MaxHeapTuplesPerPage];
	uint64 start = savings_wal_so_far();
	int count = 0;

	Assert(buffer_is_locked_exclusively(buffer));

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		HeapTupleHeader row = row_at(page, offset);

		if (is_own(row) && HeapTupleHeaderXminFrozen(row) != frozen)
			offsets[count++] = offset;
	}
	if (count > 0)
		compat_set_xmin_frozen(table, buffer, offsets, count, frozen);
	savings_charge(table, start);
}

/*
 * Call before this transaction updates, deletes or locks a row of a file that it has
 * stamped.  If the row is frozen, and from command oldest or a later one, this thaws
 * its page and returns true.  Heap would take a frozen row for another transaction's,
 * and overwrite or ignore the command id that this one's earlier snapshots need.
 *
 * The page keeps its visibility map bits until heap's own record clears them.  In case
 * the write fails first, the page is remembered until thaw_confirm().
 */
bool
thaw_own_row(Relation table, ItemPointer tid, CommandId oldest)
{
	BlockNumber block = ItemPointerGetBlockNumber(tid);
	Buffer buffer = ReadBuffer(table, block);
	HeapTupleHeader row;
	bool thaws;

	Assert(stamp_is_own(table));

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	row = row_at(BufferGetPage(buffer), ItemPointerGetOffsetNumber(tid));
	thaws = is_own(row) && HeapTupleHeaderXminFrozen(row) &&
			HeapTupleHeaderGetRawCommandId(row) >= oldest;
	if (thaws)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
		ThawedPage *thawed = palloc(sizeof(ThawedPage));

		*thawed = (ThawedPage){RelationGetRelid(table), block};
		unconfirmed = lappend(unconfirmed, thawed);
		MemoryContextSwitchTo(caller);
		set_own_rows_frozen(table, buffer, false);
	}
	UnlockReleaseBuffer(buffer);
	return thaws;
}

/* The row for which thaw_own_row() thawed a page has been updated or deleted. */
void
thaw_confirm(Relation table, ItemPointer tid)
{
	ThawedPage *thawed = llast(unconfirmed);

	/* A write inside this one may have failed.  The commit then looks at both pages. */
	if (thawed->table != RelationGetRelid(table) ||
		thawed->block != ItemPointerGetBlockNumber(tid))
		return;
	unconfirmed = list_delete_last(unconfirmed);
	pfree(thawed);
}

static void
freeze_again(Relation table, BlockNumber block)
{
	Buffer buffer = ReadBuffer(table, block);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	if (PageIsAllVisible(BufferGetPage(buffer)))
		set_own_rows_frozen(table, buffer, true);
	UnlockReleaseBuffer(buffer);
}

/*
 * Before the commit, freeze again the pages that were thawed for a write which failed.
 * They are still all-frozen in the map, so vacuum would never visit their unfrozen
 * rows.
 *
 * The table may have another file by now.  That does no harm: in any file, a row of
 * this transaction on an all-visible page is one that was thawed.
 */
void
thaw_undo_unconfirmed(void)
{
	ListCell *cell;

	foreach(cell, unconfirmed)
	{
		const ThawedPage *thawed = lfirst(cell);
		Relation table = try_relation_open(thawed->table, AccessShareLock);

		CHECK_FOR_INTERRUPTS();
		if (table == NULL)
			continue;
		if (thawed->block < RelationGetNumberOfBlocks(table) && is_thermos_table(table))
			freeze_again(table, thawed->block);
		relation_close(table, NoLock);
	}
}

/* The memory goes with the transaction's. */
void
thaw_reset(void)
{
	unconfirmed = NIL;
}

static void
clear_map_page(Relation table, BlockNumber first_block)
{
	Buffer map = InvalidBuffer;

	visibilitymap_pin(table, first_block, &map);
	LockBuffer(map, BUFFER_LOCK_EXCLUSIVE);
	START_CRIT_SECTION();
	memset(PageGetContents(BufferGetPage(map)), 0, MAP_BYTES);
	MarkBufferDirty(map);
	if (RelationNeedsWAL(table))
		log_newpage_buffer(map, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(map);
}

/*
 * Thaw the page's rows and clear its flag, and log an image.  A row from before
 * relfrozenxid was frozen by CLUSTER, as on heap, and stays so.
 */
static void
thaw_page(Relation table, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	Assert(buffer_is_locked_exclusively(buffer));

	START_CRIT_SECTION();
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		HeapTupleHeader row = row_at(page, offset);

		if (row != NULL && HeapTupleHeaderXminFrozen(row) &&
			!TransactionIdPrecedes(HeapTupleHeaderGetRawXmin(row),
								   table->rd_rel->relfrozenxid))
			row->t_infomask &= ~HEAP_XMIN_FROZEN;
	}
	PageClearAllVisible(page);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(table))
		log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
}

/*
 * Makes ordinary rows of all that the stamp covers, and removes it.  The file is new
 * in this subtransaction, so it is dropped if this fails midway.
 */
void
thaw_file(Relation table)
{
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKWRITE);
	BlockNumber end = RelationGetNumberOfBlocks(table);
	uint64 start = savings_wal_so_far();

	for (BlockNumber block = 0; block < end; block++)
	{
		Buffer buffer;

		CHECK_FOR_INTERRUPTS();
		if (block % BLOCKS_PER_MAP_PAGE == 0)
			clear_map_page(table, block);
		buffer = ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		if (!PageIsNew(BufferGetPage(buffer)))
			thaw_page(table, buffer);
		UnlockReleaseBuffer(buffer);
	}
	FreeAccessStrategy(strategy);
	stamp_remove(table);
	savings_charge(table, start);
}
