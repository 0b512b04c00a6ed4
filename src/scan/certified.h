/*
 * Sparing a certified version a costly recheck.
 *
 * Vacuum deleted the chain's stale entries before it certified the version.  If the
 * page has not changed since before the scan read the index, that happened earlier too,
 * and the scan holds none of them.
 */
#ifndef THERMOS_SCAN_CERTIFIED_H
#define THERMOS_SCAN_CERTIFIED_H

#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "storage/bufmgr.h"

#include "common/asserts.h"
#include "warm/marks.h"

/* A position in WAL such that every change logged before it has been made. */
static inline XLogRecPtr
warm_wal_position(void)
{
	return RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetFlushRecPtr(NULL);
}

/*
 * Is the version not suspect in this kind of index, on a page that has not changed
 * since position?  False if position is invalid.  The buffer is pinned and not locked.
 */
static inline bool
warm_certified_before(Relation table, Buffer buffer, HeapTupleHeader version,
					  bool vetted, XLogRecPtr position)
{
	bool before;

	Assert(buffer_is_pinned_but_not_locked(buffer));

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
