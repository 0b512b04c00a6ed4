/*
 * The parts of heap and the relcache that WARM uses, alike in every version.
 */
#ifndef THERMOS_COMPAT_HEAP_H
#define THERMOS_COMPAT_HEAP_H

#include "access/amapi.h"
#include "access/heapam.h"
#include "access/heapam_xlog.h"
#include "utils/tuplesort.h"

#if PG_VERSION_NUM >= 160000
typedef TU_UpdateIndexes CompatUpdateIndexes;
typedef HeapTupleFreeze FreezePlan;
#define COMPAT_HOT_BLOCKING INDEX_ATTR_BITMAP_HOT_BLOCKING
#define compat_hot_blocking(table) ((table)->rd_hotblockingattr)
#define compat_hot_blocking_is_known(table) ((table)->rd_attrsvalid)
#define compat_method_summarizes(routine) ((routine)->amsummarizing)
#define compat_executor_inserts(update_indexes) ((update_indexes) != TU_None)
#define compat_begins_chain(update_indexes) ((update_indexes) == TU_All)
#define COMPAT_UPDATE_NO_INDEXES TU_None
#define compat_advance_horizon HeapTupleHeaderAdvanceConflictHorizon
#define compat_sort_next_datum(sort, value, isnull)                                    \
	tuplesort_getdatum(sort, true, false, value, isnull, NULL)
#else
typedef bool CompatUpdateIndexes;
typedef xl_heap_freeze_tuple FreezePlan;
#define COMPAT_HOT_BLOCKING INDEX_ATTR_BITMAP_ALL
#define compat_hot_blocking(table) ((table)->rd_indexattr)
#define compat_hot_blocking_is_known(table) ((table)->rd_indexattr != NULL)
#define compat_method_summarizes(routine) false
#define compat_executor_inserts(update_indexes) (update_indexes)
#define compat_begins_chain(update_indexes) (update_indexes)
#define COMPAT_UPDATE_NO_INDEXES false
#define compat_advance_horizon HeapTupleHeaderAdvanceLatestRemovedXid
#define compat_sort_next_datum(sort, value, isnull)                                    \
	tuplesort_getdatum(sort, true, value, isnull, NULL)
#endif

#define compat_index_summarizes(index) compat_method_summarizes((index)->rd_indam)

static inline TM_Result
compat_heap_update(Relation table, ItemPointer old_tid, HeapTuple version,
				   CommandId command, Snapshot crosscheck, bool wait,
				   TM_FailureData *failure, LockTupleMode *lock_mode,
				   CompatUpdateIndexes *update_indexes)
{
#if PG_VERSION_NUM >= 160000
	return heap_update(table, old_tid, version, command, crosscheck, wait, failure,
					   lock_mode, update_indexes);
#else
	TM_Result result = heap_update(table, old_tid, version, command, crosscheck, wait,
								   failure, lock_mode);

	*update_indexes = result == TM_Ok && !HeapTupleIsHeapOnly(version);
	return result;
#endif
}

extern void compat_forget_hot_blocking(Relation table);
extern void compat_plan_no_change(Page page, const OffsetNumber *offsets, int count,
								  FreezePlan *plans);
extern void compat_replace_infomask2(Relation table, Buffer buffer,
									 const OffsetNumber *offsets, int count,
									 uint16 remove, uint16 add);
extern void compat_set_xmin_frozen(Relation table, Buffer buffer,
								   const OffsetNumber *offsets, int count, bool frozen);

#endif
