/*
 * Sparing a certified version its recheck.
 *
 * Vacuum deleted the chain's stale entries before it certified the version.  If the
 * page has not changed since before the scan read the index, that happened earlier too,
 * and the scan holds none of them.
 *
 * A scan therefore notes a position before it reads the index, and compares pages' LSNs
 * with it.  An unlogged or temporary table has no WAL, so certifying gives its page a
 * fake LSN (warm/marks.c), and positions come from the same counter.
 */
#ifndef THERMOS_SCAN_CERTIFIED_H
#define THERMOS_SCAN_CERTIFIED_H

#include "storage/bufmgr.h"

#include "common/asserts.h"
#include "warm/marks.h"

extern XLogRecPtr certified_position_now(Relation table);
extern XLogRecPtr certified_position_known(Relation table);
extern bool warm_certified_before(Buffer buffer, HeapTupleHeader version, bool vetted,
								  XLogRecPtr position);

/*
 * Has nothing on the page been certified since position?  False if that is invalid.
 *
 * The caller has locked the buffer, or it could see a new mark with an old LSN.
 */
static inline bool
certified_nothing_since(Buffer buffer, XLogRecPtr position)
{
	Assert(buffer_is_locked(buffer));

	return !XLogRecPtrIsInvalid(position) && BufferGetLSNAtomic(buffer) <= position;
}

#endif
