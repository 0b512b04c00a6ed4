/*
 * The callbacks in which several operations have a part.  handler.c lists them all.
 */
#ifndef THERMOS_AM_CALLBACKS_H
#define THERMOS_AM_CALLBACKS_H

#include "access/tableam.h"

#include "compat/file.h"
#include "compat/heap.h"

extern void thermos_tuple_insert_speculative(Relation table, TupleTableSlot *slot,
											 CommandId command, int options,
											 BulkInsertState bistate, uint32 token);
extern void thermos_multi_insert(Relation table, TupleTableSlot **slots, int count,
								 CommandId command, int options,
								 BulkInsertState bistate);
extern void thermos_tuple_insert(Relation table, TupleTableSlot *slot,
								 CommandId command, int options,
								 BulkInsertState bistate);
extern void thermos_tuple_complete_speculative(Relation table, TupleTableSlot *slot,
											   uint32 token, bool succeeded);
extern void thermos_finish_bulk_insert(Relation table, int options);
extern const TupleTableSlotOps *thermos_slot_callbacks(Relation table);
extern TableScanDesc thermos_scan_begin(Relation table, Snapshot snapshot,
										int key_count, ScanKey keys,
										ParallelTableScanDesc parallel, uint32 flags);
extern bool thermos_tuple_fetch_row_version(Relation table, ItemPointer tid,
											Snapshot snapshot, TupleTableSlot *slot);
extern bool thermos_tuple_satisfies_snapshot(Relation table, TupleTableSlot *slot,
											 Snapshot snapshot);
extern TM_Result thermos_tuple_delete(Relation table, ItemPointer tid,
									  CommandId command, Snapshot snapshot,
									  Snapshot crosscheck, bool wait,
									  TM_FailureData *failure, bool changing_part);
extern TM_Result thermos_tuple_update(Relation table, ItemPointer tid,
									  TupleTableSlot *slot, CommandId command,
									  Snapshot snapshot, Snapshot crosscheck, bool wait,
									  TM_FailureData *failure, LockTupleMode *lock_mode,
									  CompatUpdateIndexes *update_indexes);
extern TM_Result thermos_tuple_lock(Relation table, ItemPointer tid, Snapshot snapshot,
									TupleTableSlot *slot, CommandId command,
									LockTupleMode mode, LockWaitPolicy wait_policy,
									uint8 flags, TM_FailureData *failure);
extern void thermos_set_new_file(Relation table, const CompatFile *file,
								 char persistence, TransactionId *frozen_xid,
								 MultiXactId *min_multi);
extern void thermos_truncate_in_place(Relation table);
extern void thermos_copy_for_cluster(Relation old, Relation new, Relation index,
									 bool use_sort, TransactionId oldest_xmin,
									 TransactionId *xid_cutoff,
									 MultiXactId *multi_cutoff, double *kept,
									 double *removed, double *recently_dead);

#endif
