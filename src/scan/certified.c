/*
 * Sparing a certified version its recheck; see certified.h.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlogrecovery.h"

#include "scan/certified.h"

/* The latest positions that this process has read. */
static XLogRecPtr known_in_wal = InvalidXLogRecPtr;
static XLogRecPtr known_fake = InvalidXLogRecPtr;

/*
 * A position such that any certifying still to come gives its page a later LSN.  Invalid
 * for a file whose WAL is being skipped under wal_level = minimal.
 */
XLogRecPtr
certified_position_now(Relation table)
{
	if (!RelationIsPermanent(table))
		known_fake = GetFakeLSNForUnloggedRel();
	else
		known_in_wal =
			RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetFlushRecPtr(NULL);
	return certified_position_known(table);
}

/*
 * The same, but perhaps old or invalid, which is safe and only spares fewer rechecks.  It
 * reads no shared memory, where some versions need a spinlock.
 */
XLogRecPtr
certified_position_known(Relation table)
{
	if (!RelationIsPermanent(table))
		return known_fake;
	return RelationNeedsWAL(table) ? known_in_wal : InvalidXLogRecPtr;
}

/*
 * Is the version not suspect in this kind of index, on a page where nothing has been
 * certified since position?  The buffer is pinned and not locked.
 */
bool
warm_certified_before(Buffer buffer, HeapTupleHeader version, bool vetted,
					  XLogRecPtr position)
{
	bool before;

	Assert(buffer_is_pinned_but_not_locked(buffer));

	if (XLogRecPtrIsInvalid(position) || warm_is_suspect_in(version, vetted))
		return false;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	before = !warm_is_suspect_in(version, vetted) &&
			 certified_nothing_since(buffer, position);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return before;
}
