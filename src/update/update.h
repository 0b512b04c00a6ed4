/*
 * Updating a row, with a WARM update where that is possible.
 */
#ifndef THERMOS_UPDATE_UPDATE_H
#define THERMOS_UPDATE_UPDATE_H

#include "access/tableam.h"

#include "compat/heap.h"

extern TM_Result warm_tuple_update(Relation relation, ItemPointer old_tid,
								   TupleTableSlot *slot, CommandId command,
								   Snapshot snapshot, Snapshot crosscheck, bool wait,
								   TM_FailureData *failure, LockTupleMode *lock_mode,
								   CompatUpdateIndexes *update_indexes);

#endif
