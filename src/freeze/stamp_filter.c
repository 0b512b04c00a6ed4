/*
 * Hiding frozen rows from older snapshots; see stamp_filter.h.
 *
 * A test for each row would cost every sequential scan a few percent.  So the
 * callbacks that return rows are replaced, in this process's copy of the access
 * method, only from the first scan that needs it until the transaction ends.  The
 * replacements keep no state, and so also serve scans that are already under way.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "common/table.h"
#include "compat/bitmap.h"
#include "freeze/stamp_filter.h"
#include "warm/chain.h"

static bool is_filtering = false;
static TableAmRoutine unfiltered;

/* Did this command, or a later one, insert the row?  The row is this transaction's. */
static bool
is_from_later_command(HeapTupleHeader row, CommandId command)
{
	if (!HeapTupleHeaderXminFrozen(row))
		return HeapTupleHeaderGetCmin(row) >= command;

	/*
	 * Thermos thaws a row before it is updated (thaw.c).  C code that calls heap
	 * directly does not, and overwrites the command id.
	 */
	if (TransactionIdIsValid(HeapTupleHeaderGetRawXmax(row)) &&
		!HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask))
		return false;
	return HeapTupleHeaderGetRawCommandId(row) >= command;
}

/*
 * Would the row be invisible to the snapshot, were it neither frozen nor on an
 * all-visible page?
 *
 * The snapshot does not see the stamp.  Every row of the file is then recent, so its
 * raw xmin cannot have wrapped around.  Other transactions' unfrozen rows are left to
 * heap's test: a page with one is all-visible only if every snapshot sees it.
 */
static bool
is_hidden(HeapTupleHeader row, Snapshot snapshot)
{
	TransactionId xmin = HeapTupleHeaderGetRawXmin(row);

	if (TransactionIdIsCurrentTransactionId(xmin))
		return is_from_later_command(row, snapshot->curcid);
	return HeapTupleHeaderXminFrozen(row) && XidInMVCCSnapshot(xmin, snapshot);
}

/* Heap notes a conflict when SERIALIZABLE passes over a concurrent insert (B6). */
static void
note_conflict(Relation table, Snapshot snapshot)
{
	TransactionId loader = stamp_of(table);

	if (IsolationIsSerializable() && !TransactionIdIsCurrentTransactionId(loader))
		CheckForSerializableConflictOut(table, loader, snapshot);
}

/*
 * Must the row in the slot, which heap found visible, be hidden from the snapshot?
 *
 * The slot pins its page, which need not be locked: nobody changes an xmin, and only
 * this transaction changes its own rows' command ids.
 */
bool
stamp_hides_row(Relation table, Snapshot snapshot, TupleTableSlot *slot)
{
	Assert(TTS_IS_BUFFERTUPLE(slot));

	if (!stamp_is_unseen(table, snapshot) ||
		!is_hidden(((HeapTupleTableSlot *) slot)->tuple->t_data, snapshot))
		return false;
	note_conflict(table, snapshot);
	CHECK_FOR_INTERRUPTS();
	return true;
}

static bool
is_updated_here(HeapTupleHeader row)
{
	return (row->t_infomask & HEAP_XMAX_INVALID) == 0 &&
		   !HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask) &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row));
}

/*
 * The same test, for a caller that has only a TID.  Takes the page's share lock.
 *
 * The TID may be a chain's root.  If the first version is hidden, so are the later
 * ones, unless this transaction wrote them with a newer snapshot.  Their page is then
 * not all-visible, so the caller will go on to fetch the row.
 */
bool
stamp_hides_tid(Relation table, Snapshot snapshot, ItemPointer tid)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(tid);
	Buffer buffer;
	Page page;
	bool hidden = false;

	if (!stamp_is_unseen(table, snapshot))
		return false;

	buffer = ReadBuffer(table, ItemPointerGetBlockNumber(tid));
	page = BufferGetPage(buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (warm_has_version_at(page, offset))
	{
		HeapTupleHeader row = warm_header_at(page, offset);

		hidden = is_hidden(row, snapshot) && !is_updated_here(row);
	}
	UnlockReleaseBuffer(buffer);

	if (hidden)
		note_conflict(table, snapshot);
	return hidden;
}

static inline bool
scan_shows(TableScanDesc scan, TupleTableSlot *slot)
{
	return !stamp_hides_row(scan->rs_rd, scan->rs_snapshot, slot);
}

static bool
next_in_sequence(TableScanDesc scan, ScanDirection direction, TupleTableSlot *slot)
{
	while (unfiltered.scan_getnextslot(scan, direction, slot))
		if (scan_shows(scan, slot))
			return true;
	return false;
}

static bool
next_in_tid_range(TableScanDesc scan, ScanDirection direction, TupleTableSlot *slot)
{
	while (unfiltered.scan_getnextslot_tidrange(scan, direction, slot))
		if (scan_shows(scan, slot))
			return true;
	return false;
}

static bool
next_in_sample(TableScanDesc scan, struct SampleScanState *state, TupleTableSlot *slot)
{
	while (unfiltered.scan_sample_next_tuple(scan, state, slot))
		if (scan_shows(scan, slot))
			return true;
	return false;
}

static bool
next_in_bitmap(COMPAT_BITMAP_NEXT_PARAMETERS)
{
	while (unfiltered.scan_bitmap_next_tuple(COMPAT_BITMAP_NEXT_ARGUMENTS))
		if (scan_shows(scan, slot))
			return true;
	return false;
}

static bool
fetch_for_index(IndexFetchTableData *fetch, ItemPointer tid, Snapshot snapshot,
				TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
	return unfiltered.index_fetch_tuple(fetch, tid, snapshot, slot, call_again,
										all_dead) &&
		   !stamp_hides_row(fetch->rel, snapshot, slot);
}

/*
 * Filter what this process's scans of thermos tables return, until stamp_filter_stop().
 */
void
stamp_filter_start(void)
{
	if (is_filtering)
		return;
	is_filtering = true;
	unfiltered = thermos_routine;

	thermos_routine.scan_getnextslot = next_in_sequence;
	thermos_routine.scan_getnextslot_tidrange = next_in_tid_range;
	thermos_routine.scan_sample_next_tuple = next_in_sample;
	thermos_routine.scan_bitmap_next_tuple = next_in_bitmap;
	thermos_routine.index_fetch_tuple = fetch_for_index;
}

/* No scan outlives its transaction: a held cursor has read all its rows by now. */
void
stamp_filter_stop(void)
{
	if (is_filtering)
		thermos_routine = unfiltered;
	is_filtering = false;
}
