/*
 * WARM's callbacks for the access method.  README.md has the protocol.
 */
#ifndef THERMOS_WARM_WARM_H
#define THERMOS_WARM_WARM_H

#include "access/tableam.h"
#include "executor/execdesc.h"

#include "compat/bitmap.h"
#include "compat/heap.h"

extern bool warm_updates;
extern bool warm_trust_index_functions;

extern void warm_init(void);
extern void warm_prepare_query(QueryDesc *query);

extern TM_Result warm_tuple_update(Relation relation, ItemPointer old_tid,
								   TupleTableSlot *slot, CommandId command,
								   Snapshot snapshot, Snapshot crosscheck, bool wait,
								   TM_FailureData *failure, LockTupleMode *lock_mode,
								   CompatUpdateIndexes *update_indexes);

extern IndexFetchTableData *warm_index_fetch_begin(Relation table);
extern void warm_index_fetch_reset(IndexFetchTableData *base);
extern void warm_index_fetch_end(IndexFetchTableData *base);
extern bool warm_index_fetch_tuple(IndexFetchTableData *base, ItemPointer tid,
								   Snapshot snapshot, TupleTableSlot *slot,
								   bool *call_again, bool *all_dead);

extern const BitmapFilter warm_bitmap_filter;
extern void warm_bitmap_register(BitmapHeapScanState *node);
extern void warm_strip_marks_from(PlanState *node);

extern TransactionId warm_index_delete_tuples(Relation table,
											  TM_IndexDeleteOp *deletion);
extern double warm_index_build_range_scan(
	Relation table, Relation index, IndexInfo *info, bool allow_sync, bool any_visible,
	bool progress, BlockNumber first_block, BlockNumber block_count,
	IndexBuildCallback callback, void *callback_state, TableScanDesc scan);
extern void warm_index_validate_scan(Relation table, Relation index, IndexInfo *info,
									 Snapshot snapshot,
									 struct ValidateIndexState *state);

extern void warm_copy_for_cluster(Relation old_table, Relation new_table,
								  Relation index, bool use_sort,
								  TransactionId oldest_xmin, TransactionId *xid_cutoff,
								  MultiXactId *multi_cutoff, double *kept,
								  double *removed, double *recently_dead);
extern bool warm_analyze_next_tuple(TableScanDesc scan, TransactionId oldest_xmin,
									double *live_rows, double *dead_rows,
									TupleTableSlot *slot);

#endif
