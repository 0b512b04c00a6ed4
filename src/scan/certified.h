/*
 * Sparing a certified version a costly recheck.
 *
 * Its stale entries were deleted before it was certified.  If that was before the
 * scan read the index, the scan holds none.
 */
#ifndef THERMOS_SCAN_CERTIFIED_H
#define THERMOS_SCAN_CERTIFIED_H

#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "storage/bufmgr.h"

#include "warm/marks.h"

/* Every change logged before this position has been made. */
static inline XLogRecPtr
warm_wal_position(void)
{
	return RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetFlushRecPtr(NULL);
}

/* The buffer is pinned and not locked.  position may be invalid. */
static inline bool
warm_certified_before(Relation table, Buffer buffer, HeapTupleHeader version,
					  bool vetted, XLogRecPtr position)
{
	bool before;

	if (XLogRecPtrIsInvalid(position) || warm_is_suspect_in(version, vetted) ||
		!RelationNeedsWAL(table))
		return false;
	/* Without the lock, a new mark could be seen with an old LSN. */
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	before = !warm_is_suspect_in(version, vetted) &&
			 PageGetLSN(BufferGetPage(buffer)) <= position;
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return before;
}

#endif
