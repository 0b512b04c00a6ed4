/*
 * The compact freeze record: writing it (F2), replaying it (F3), and registering its
 * resource manager.  See README.md.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/htup_details.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xloginsert.h"
#include "access/xlogutils.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "common/asserts.h"
#include "compat/server.h"
#include "compat/standby.h"
#include "freeze/compact.h"
#include "freeze/freeze.h"
#include "freeze/map_format.h"
#include "stats/savings.h"

int record_manager = 0;
bool compact_freeze = false;
static shmem_request_hook_type next_request_hook = NULL;

/*
 * Set the frozen bits of every tuple on the page, and its all-visible flag.  Returns
 * the number of tuples changed.  The caller holds the exclusive lock.
 *
 * In recovery the page may have been torn by a later write, whose image is still to
 * come.  So every line pointer is checked before it is followed.
 */
static int
record_freeze_page(Page page)
{
	OffsetNumber last = Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);
	int count = 0;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		Size start = ItemIdGetOffset(item);
		HeapTupleHeader version = (HeapTupleHeader) ((char *) page + start);

		if (!ItemIdIsNormal(item) || start != MAXALIGN(start) ||
			start < SizeOfPageHeaderData || start > BLCKSZ - SizeofHeapTupleHeader)
			continue;
		count += !HeapTupleHeaderXminFrozen(version);
		version->t_infomask |= HEAP_XMIN_FROZEN;
	}
	PageSetAllVisible(page);
	return count;
}

/* The flag is PD_PAGE_FULL, which PostgreSQL never sets on a page of the map. */
void
record_set_refreeze_flag(Page map_page, bool needs_refreeze)
{
	Assert(in_critical_section() || InRecovery);

	if (needs_refreeze)
		PageSetFull(map_page);
	else
		PageClearFull(map_page);
}

/*
 * Freeze one of the record's table pages, unless a later record has changed it.
 *
 * Stock redo would also skip a page whose LSN equals the record's.  We cannot: no image
 * protects this page, so its header may be on disk while its tuples are not.
 */
static void
redo_table_page(XLogReaderState *reader, uint8 block_id)
{
	CompatFile file;
	BlockNumber block;
	Buffer buffer;
	Page page;
	Size space;

	if (XLogReadBufferForRedo(reader, block_id, &buffer) == BLK_NOTFOUND)
		return;

	page = BufferGetPage(buffer);
	if (PageGetLSN(page) <= reader->EndRecPtr)
	{
		(void) record_freeze_page(page);
		if (XLogHintBitIsNeeded())
			PageSetLSN(page, reader->EndRecPtr);
		MarkBufferDirty(buffer);
	}
	space = PageGetFreeSpace(page);
	UnlockReleaseBuffer(buffer);

	/* After a promotion, no vacuum would visit the page to record this. */
	XLogRecGetBlockTag(reader, block_id, &file, NULL, &block);
	XLogRecordPageWithFreeSpace(file, block, space);
}

/* Apply either kind of record to its page of the visibility map. */
static void
change_map_page(XLogReaderState *reader, Page page)
{
	if ((XLogRecGetInfo(reader) & ~XLR_INFO_MASK) == RECORD_REFREEZE_FLAG)
		record_set_refreeze_flag(page, *(bool *) XLogRecGetData(reader));

	for (int block_id = 1; block_id <= XLogRecMaxBlockId(reader); block_id++)
		map_bits_set_frozen((uint8 *) PageGetContents(page),
							XLogRecGetBlock(reader, block_id)->blkno);
}

static void
redo_map_page(XLogReaderState *reader)
{
	Buffer buffer;

	if (XLogReadBufferForRedoExtended(reader, 0, RBM_ZERO_ON_ERROR, false, &buffer) ==
		BLK_NEEDS_REDO)
	{
		Page page = BufferGetPage(buffer);

		if (PageIsNew(page))
			PageInit(page, BLCKSZ, 0);
		change_map_page(reader, page);
		PageSetLSN(page, reader->EndRecPtr);
		MarkBufferDirty(buffer);
	}
	if (BufferIsValid(buffer))
		UnlockReleaseBuffer(buffer);
}

static void
redo_freeze(XLogReaderState *reader)
{
	const FreezeRecord *record = (FreezeRecord *) XLogRecGetData(reader);

	if (InHotStandby)
		compat_cancel_old_snapshots(reader, record->newest_xmin, record->is_catalog);

	/*
	 * The pages keep their old LSNs, so writing them does not advance minRecoveryPoint.
	 * A restart could then open for queries before it had replayed the commits of rows
	 * that are frozen on disk.  In recovery, XLogFlush() advances that point.
	 */
	XLogFlush(record->committed_by);

	for (int block_id = 1; block_id <= XLogRecMaxBlockId(reader); block_id++)
		redo_table_page(reader, block_id);
}

/* The names that pg_walinspect shows.  DOUBT sets or clears the refreeze flag. */
static const char *
identify(uint8 info)
{
	info &= ~XLR_INFO_MASK;
	if (info == RECORD_FREEZE)
		return "FREEZE";
	return info == RECORD_REFREEZE_FLAG ? "DOUBT" : NULL;
}

static void
redo(XLogReaderState *reader)
{
	uint8 info = XLogRecGetInfo(reader) & ~XLR_INFO_MASK;

	if (identify(info) == NULL)
		elog(PANIC, "unknown kind of thermos WAL record: %u", info);
	compat_require_block_size();
	if (info == RECORD_FREEZE)
		redo_freeze(reader);
	redo_map_page(reader);
}

static void
describe(StringInfo text, XLogReaderState *reader)
{
	uint8 info = XLogRecGetInfo(reader) & ~XLR_INFO_MASK;
	const char *data = XLogRecGetData(reader);

	if (info == RECORD_FREEZE)
		appendStringInfo(text, "pages: %d, snapshotConflictHorizon: %u",
						 XLogRecMaxBlockId(reader),
						 ((const FreezeRecord *) data)->newest_xmin);
	else if (info == RECORD_REFREEZE_FLAG)
		appendStringInfoString(text, *(const bool *) data ? "raised" : "lifted");
}

/*
 * Register the resource manager, even if this server is to write no such record: the WAL
 * may hold older ones, or its primary's.
 *
 * The default ID is open to every extension.  If another has taken it, that must not keep
 * a server that does not need it from starting, so then none is claimed.
 */
static void
record_claim_id(bool is_needed)
{
	static RmgrData manager = {.rm_name = "thermos",
							   .rm_redo = redo,
							   .rm_desc = describe,
							   .rm_identify = identify,
							   .rm_mask = heap_mask};
	bool was_preloading = process_shared_preload_libraries_in_progress;

	if (!is_needed && record_manager == RM_EXPERIMENTAL_ID &&
		RmgrIdExists(record_manager))
	{
		ereport(
			LOG,
			(errmsg("thermos leaves WAL resource manager ID %d to \"%s\"",
					record_manager, GetRmgr(record_manager).rm_name),
			 errhint(
				 "To use thermos.compact_freeze, set thermos.wal_resource_id to a free ID.")));
		SetConfigOption("thermos.wal_resource_id", "0", PGC_POSTMASTER, PGC_S_OVERRIDE);
	}
	if (record_manager == 0)
		return;

	/* The server insists on this so that every process has the ID.  None has begun yet. */
	Assert(was_preloading || !IsUnderPostmaster);
	process_shared_preload_libraries_in_progress = true;
	RegisterCustomRmgr(record_manager, &manager);
	process_shared_preload_libraries_in_progress = was_preloading;
}

/* This hook is the first to run once every preloaded library has claimed its ID. */
static void
claim_id_after_preloading(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	record_claim_id(compact_freeze);
}

/* Called as the library loads.  Only a preloaded one can have a resource manager. */
void
compact_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;

	/* A process that was not forked runs no such hook, and is told the postmaster's ID. */
	if (IsUnderPostmaster)
		record_claim_id(true);
	else
	{
		next_request_hook = shmem_request_hook;
		shmem_request_hook = claim_id_after_preloading;
	}
}

/*
 * Where hints are logged, the record is neither safe nor needed: a torn page could fail
 * its checksum, and setting a page all-visible logs an image of it anyway.
 */
bool
compact_is_usable(Relation table)
{
	return compact_freeze && thermos_eager_freeze && RelationNeedsWAL(table) &&
		   !XLogHintBitIsNeeded();
}

/*
 * Freeze the pages and set both their visibility map bits, with one record.  Returns
 * the number of tuples changed.
 *
 * The caller holds each page's exclusive lock, and has found that compact_suits() it.
 * map is the pinned and unlocked page of the map that covers them all. raised_at is
 * what refreeze_set_flag() returned, after the cutoffs of the surveys were taken.
 *
 * The pages keep their LSNs, so that the next change to each still logs an image.
 */
int
compact_freeze_pages(Relation table, const Buffer *buffers, int count, Buffer map,
					 TransactionId newest_xmin, XLogRecPtr raised_at)
{
	FreezeRecord record = {.committed_by = raised_at,
						   .newest_xmin = newest_xmin,
						   .is_catalog = RelationIsAccessibleInLogicalDecoding(table)};
	Page map_page = BufferGetPage(map);
	uint64 start = savings_wal_so_far();
	XLogRecPtr lsn;
	int frozen = 0;

	Assert(buffer_is_pinned_but_not_locked(map));
	Assert(!XLogRecPtrIsInvalid(raised_at));
	Assert(count > 0 && count <= RECORD_MAX_PAGES);
	XLogEnsureRecordSpace(count, 0);
	LockBuffer(map, BUFFER_LOCK_EXCLUSIVE);

	START_CRIT_SECTION();
	MarkBufferDirty(map);
	XLogBeginInsert();
	XLogRegisterData((char *) &record, FREEZE_RECORD_SIZE);
	XLogRegisterBuffer(0, map, 0);
	for (int i = 0; i < count; i++)
	{
		Assert(buffer_is_locked_exclusively(buffers[i]));
		frozen += record_freeze_page(BufferGetPage(buffers[i]));
		MarkBufferDirty(buffers[i]);
		XLogRegisterBuffer(i + 1, buffers[i], REGBUF_STANDARD | REGBUF_NO_IMAGE);
		map_bits_set_frozen((uint8 *) PageGetContents(map_page),
							BufferGetBlockNumber(buffers[i]));
	}
	lsn = XLogInsert(record_manager, RECORD_FREEZE);
	PageSetLSN(map_page, lsn);
	END_CRIT_SECTION();

	LockBuffer(map, BUFFER_LOCK_UNLOCK);
	savings_charge(table, start);
	return frozen;
}
