/*
 * Hiding frozen rows from a snapshot that is older than their load (B3, B4).
 *
 * Freezing only makes a row's insertion look visible.  So heap finds the rows as
 * usual, and those that the snapshot would not see unfrozen are then dropped.
 */
#ifndef THERMOS_FREEZE_STAMP_FILTER_H
#define THERMOS_FREEZE_STAMP_FILTER_H

#include "executor/tuptable.h"

#include "freeze/stamp.h"

extern void stamp_filter_start(void);
extern void stamp_filter_stop(void);
extern bool stamp_hides_row(Relation table, Snapshot snapshot, TupleTableSlot *slot);
extern bool stamp_hides_tid(Relation table, Snapshot snapshot, ItemPointer tid);

/* Call before a scan's first row.  Says whether its rows will be filtered. */
static inline bool
stamp_filter_scan(Relation table, Snapshot snapshot)
{
	if (likely(!stamp_is_unseen(table, snapshot)))
		return false;
	stamp_filter_start();
	return true;
}

#endif
