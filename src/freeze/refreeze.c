/*
 * The flag of a table in doubt, which is kept in the first page of its map.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "compat/vacuum_page.h"
#include "freeze/compact.h"
#include "freeze/refreeze.h"

bool
refreeze_is_needed(Relation table)
{
	Buffer map = InvalidBuffer;
	bool is_raised;

	(void) visibilitymap_get_status(table, 0, &map);
	if (!BufferIsValid(map))
		return false;
	LockBuffer(map, BUFFER_LOCK_SHARE);
	is_raised = PageIsFull(BufferGetPage(map));
	UnlockReleaseBuffer(map);
	return is_raised;
}

/* With compact freezing off, a stock image has to do. */
static XLogRecPtr
set_flag(Relation table, bool needs_refreeze)
{
	bool is_compact = compact_is_usable(table);
	XLogRecPtr lsn = InvalidXLogRecPtr;
	Buffer map = InvalidBuffer;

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
	return lsn;
}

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
 * A frozen version keeps its xmin, and relfrozenxid passes that only once the
 * freezing is logged.  One from an earlier epoch can look recent, which costs a
 * record and no more.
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
