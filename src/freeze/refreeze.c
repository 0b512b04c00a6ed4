/*
 * The refreeze flag; see refreeze.h.  It is kept in the first page of the table's
 * visibility map, so that it follows the table's file wherever that goes.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "common/asserts.h"
#include "compat/vacuum_page.h"
#include "freeze/compact.h"
#include "freeze/refreeze.h"
#include "stats/savings.h"

/* Did a vacuum set the flag, and end without clearing it? */
bool
refreeze_is_needed(Relation table)
{
	Buffer map = InvalidBuffer;
	bool is_raised;

	Assert(CheckRelationLockedByMe(table, ShareUpdateExclusiveLock, true));
	Assert(no_buffer_is_locked());

	(void) visibilitymap_get_status(table, 0, &map);
	if (!BufferIsValid(map))
		return false;
	LockBuffer(map, BUFFER_LOCK_SHARE);
	is_raised = PageIsFull(BufferGetPage(map));
	UnlockReleaseBuffer(map);
	return is_raised;
}

/*
 * Set or clear the flag, and return the record's LSN.  A vacuum that may not write
 * thermos's own records logs an image of the map's page instead.
 */
static XLogRecPtr
set_flag(Relation table, bool needs_refreeze)
{
	bool is_compact = compact_is_usable(table);
	uint64 start = savings_wal_so_far();
	XLogRecPtr lsn = InvalidXLogRecPtr;
	Buffer map = InvalidBuffer;

	Assert(CheckRelationLockedByMe(table, ShareUpdateExclusiveLock, true));
	Assert(no_buffer_is_locked());

	visibilitymap_pin(table, 0, &map);
	LockBuffer(map, BUFFER_LOCK_EXCLUSIVE);

	START_CRIT_SECTION();
	record_set_refreeze_flag(BufferGetPage(map), needs_refreeze);
	MarkBufferDirty(map);
	if (is_compact)
	{
		XLogBeginInsert();
		XLogRegisterData((char *) &needs_refreeze, sizeof(needs_refreeze));
		XLogRegisterBuffer(0, map, 0);
		lsn = XLogInsert(record_manager, RECORD_REFREEZE_FLAG);
		PageSetLSN(BufferGetPage(map), lsn);
	}
	else if (RelationNeedsWAL(table))
		lsn = log_newpage_buffer(map, false);
	END_CRIT_SECTION();

	UnlockReleaseBuffer(map);
	savings_charge(table, start);
	return lsn;
}

/* The flag must be on disk before any page that a compact record freezes can be. */
XLogRecPtr
refreeze_set_flag(Relation table)
{
	XLogRecPtr raised_at = set_flag(table, true);

	XLogFlush(raised_at);
	return raised_at;
}

/* No flush: if this record survives a crash, so do those before it. */
void
refreeze_clear_flag(Relation table)
{
	(void) set_flag(table, false);
}

/*
 * Log the frozen tuples whose freezing a standby may have missed.  The caller holds the
 * exclusive lock.
 *
 * A frozen tuple keeps its raw xmin, and relfrozenxid passes that only once the
 * freezing is in the WAL.  So only an xmin from relfrozenxid on matters.  One from an
 * earlier epoch can fall in that range too, which merely costs a needless record.
 */
void
refreeze_page(Relation table, Buffer buffer, const Cutoffs *cutoffs)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	TransactionId next_xid = ReadNextTransactionId();
	TransactionId newest = InvalidTransactionId;
	OffsetNumber offsets[MaxHeapTuplesPerPage];
	int count = 0;

	Assert(buffer_is_locked_exclusively(buffer));

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		HeapTupleHeader version;
		TransactionId xmin;

		if (!ItemIdIsNormal(item))
			continue;
		version = (HeapTupleHeader) PageGetItem(page, item);
		xmin = HeapTupleHeaderGetRawXmin(version);
		if (!HeapTupleHeaderXminFrozen(version) ||
			TransactionIdPrecedes(xmin, cutoffs->table.xid) ||
			!TransactionIdPrecedes(xmin, next_xid))
			continue;

		offsets[count++] = offset;
		if (TransactionIdFollows(xmin, newest))
			newest = xmin;
	}
	if (count > 0)
		compat_restate_headers(table, buffer, offsets, count, cutoffs, newest);
}
