/*
 * The callbacks in which several operations have a part.  handler.c lists them all.
 */
#include "postgres.h"

#include "am/callbacks.h"
#include "common/table.h"
#include "freeze/stamp_filter.h"
#include "freeze/thaw.h"
#include "load/born_frozen.h"
#include "load/buffered_load.h"
#include "load/frozen_pages.h"
#include "load/heap_path.h"
#include "load/immediate_load.h"
#include "load/insert_select.h"
#include "load/pending_map_bits.h"
#include "sorted/rows.h"
#include "update/late_indexes.h"
#include "update/plan.h"
#include "update/update.h"
#include "warm/entry.h"

/* Rows that thermos freezes of its own accord are hidden by their stamp (B3). */
static inline int
how_inserted(int options)
{
	return (options & TABLE_INSERT_FROZEN) != 0 ? ROWS_SEEN_BY_ALL : 0;
}

void
thermos_multi_insert(Relation table, TupleTableSlot **slots, int count,
					 CommandId command, int options, BulkInsertState bistate)
{
	buffered_load_before_access(table);
	immediate_load_insert(table, slots, count, command, options, bistate);
	sorted_note_rows(table, slots, count, command,
					 how_inserted(options) |
						 (calling_copy() != NULL ? ROWS_FROM_COPY : 0));
}

/*
 * Route one row; load/README.md has the routes.  A row without a BulkInsertState goes
 * to heap, frozen if it belongs to an INSERT that is a load.
 */
void
thermos_tuple_insert(Relation table, TupleTableSlot *slot, CommandId command,
					 int options, BulkInsertState bistate)
{
	if (bistate == NULL)
	{
		late_indexes_open(table, command);
		buffered_load_before_access(table);
		if (unlikely(command == insert_select_command ||
					 (options & TABLE_INSERT_FROZEN) != 0))
			heap_path_load(table, &slot, 1, command,
						   born_frozen_prepare(table, options), NULL);
		else
			heap_path_insert(table, slot, command, options, NULL);
		sorted_note_rows(table, &slot, 1, command, how_inserted(options));
	}
	else if (!buffered_load_insert(table, slot, command, options, bistate))
		thermos_multi_insert(table, &(TupleTableSlot *){slot}, 1, command, options,
							 bistate);
}

void
thermos_tuple_insert_speculative(Relation table, TupleTableSlot *slot,
								 CommandId command, int options,
								 BulkInsertState bistate, uint32 token)
{
	late_indexes_open(table, command);
	heap_path_insert_speculative(table, slot, command, options, bistate, token);
	sorted_note_rows(table, &slot, 1, command,
					 ROWS_SPECULATIVE | how_inserted(options));
}

void
thermos_tuple_complete_speculative(Relation table, TupleTableSlot *slot, uint32 token,
								   bool succeeded)
{
	if (any_table_is_held())
		sorted_end_speculation(table, succeeded);
	heap_routine->tuple_complete_speculative(table, slot, token, succeeded);
}

/*
 * COPY calls this whenever it turns from a partition, and may come back to that.  If the
 * COPY is what loaded the library, this is all that we see of its end.
 */
void
thermos_finish_bulk_insert(Relation table, int options)
{
	if (calling_copy() != NULL)
		pending_map_bits_postpone(table);
	else
	{
		buffered_load_finish(table);
		pending_map_bits_apply(table);
		held_flush_table(table);
	}
}

/*
 * Overridden only to learn that a statement is about to use the table.  Every one asks
 * for this as it starts, even one that leaves the scanning to parallel workers.
 */
const TupleTableSlotOps *
thermos_slot_callbacks(Relation table)
{
	buffered_load_before_access(table);
	return heap_routine->slot_callbacks(table);
}

TableScanDesc
thermos_scan_begin(Relation table, Snapshot snapshot, int key_count, ScanKey keys,
				   ParallelTableScanDesc parallel, uint32 flags)
{
	buffered_load_before_access(table);
	(void) stamp_filter_scan(table, snapshot);
	return heap_routine->scan_begin(table, snapshot, key_count, keys, parallel, flags);
}

bool
thermos_tuple_fetch_row_version(Relation table, ItemPointer tid, Snapshot snapshot,
								TupleTableSlot *slot)
{
	if (!heap_routine->tuple_fetch_row_version(table, tid, snapshot, slot))
		return false;
	warm_fetched_buffer = ((BufferHeapTupleTableSlot *) slot)->buffer;
	return likely(!stamp_is_unseen(table, snapshot)) ||
		   !stamp_hides_row(table, snapshot, slot);
}

bool
thermos_tuple_satisfies_snapshot(Relation table, TupleTableSlot *slot,
								 Snapshot snapshot)
{
	return heap_routine->tuple_satisfies_snapshot(table, slot, snapshot) &&
		   !stamp_hides_row(table, snapshot, slot);
}

/*
 * A foreign key's action finds rows with a new snapshot, and must fail if its
 * transaction's snapshot, the crosscheck, does not see one of them (B3).
 */
static inline bool
fails_crosscheck(Relation table, ItemPointer tid, Snapshot crosscheck,
				 TM_FailureData *failure)
{
	if (crosscheck == InvalidSnapshot || !stamp_hides_tid(table, crosscheck, tid))
		return false;
	*failure = (TM_FailureData){.ctid = *tid, .cmax = InvalidCommandId};
	return true;
}

TM_Result
thermos_tuple_delete(Relation table, ItemPointer tid, CommandId command,
					 Snapshot snapshot, Snapshot crosscheck, bool wait,
					 TM_FailureData *failure, bool changing_part)
{
	TM_Result result;
	bool thawed;

	if (fails_crosscheck(table, tid, crosscheck, failure))
		return TM_Updated;
	thawed = stamp_is_own(table) && thaw_own_row(table, tid, FirstCommandId);
	result = heap_routine->tuple_delete(table, tid, command, snapshot, crosscheck, wait,
										failure, changing_part);
	if (thawed && result == TM_Ok)
		thaw_confirm(table, tid);
	return result;
}

TM_Result
thermos_tuple_update(Relation table, ItemPointer tid, TupleTableSlot *slot,
					 CommandId command, Snapshot snapshot, Snapshot crosscheck,
					 bool wait, TM_FailureData *failure, LockTupleMode *lock_mode,
					 CompatUpdateIndexes *update_indexes)
{
	ItemPointerData old_tid = *tid; /* which may lie in the slot */
	TM_Result result;
	bool thawed;

	if (fails_crosscheck(table, tid, crosscheck, failure))
	{
		*update_indexes = COMPAT_UPDATE_NO_INDEXES;
		return TM_Updated;
	}
	if (any_table_is_held())
		sorted_before_update(table, tid, command);
	thawed = stamp_is_own(table) && thaw_own_row(table, tid, FirstCommandId);
	result = warm_tuple_update(table, tid, slot, command, snapshot, crosscheck, wait,
							   failure, lock_mode, update_indexes);
	if (thawed && result == TM_Ok)
		thaw_confirm(table, &old_tid);
	if (result == TM_Ok && compat_begins_chain(*update_indexes))
		sorted_note_rows(table, &slot, 1, command,
						 *lock_mode == LockTupleNoKeyExclusive ? ROWS_SAME_KEYS : 0);
	return result;
}

/*
 * Locking keeps the row's command id, so it seldom needs to thaw (B6).  But an upsert
 * relies on heap to refuse a row that was inserted during its own command, which heap
 * can tell only of an unfrozen one.
 */
TM_Result
thermos_tuple_lock(Relation table, ItemPointer tid, Snapshot snapshot,
				   TupleTableSlot *slot, CommandId command, LockTupleMode mode,
				   LockWaitPolicy wait_policy, uint8 flags, TM_FailureData *failure)
{
	if (stamp_is_own(table))
		(void) thaw_own_row(table, tid, command);
	return heap_routine->tuple_lock(table, tid, snapshot, slot, command, mode,
									wait_policy, flags, failure);
}

void
thermos_set_new_file(Relation table, const CompatFile *file, char persistence,
					 TransactionId *frozen_xid, MultiXactId *min_multi)
{
	/* An apply worker's TRUNCATE is no utility statement, and may be rolled back (S5). */
	held_flush_table(table);
	heap_routine->compat_set_new_file(table, file, persistence, frozen_xid, min_multi);
	born_frozen_note_empty_file(file);
}

void
thermos_truncate_in_place(Relation table)
{
	held_flush_table(table);
	heap_routine->relation_nontransactional_truncate(table);
	stamp_forget(table);
	pending_map_bits_forget(table);
	born_frozen_note_empty_file(compat_file_of(table));
}

void
thermos_copy_for_cluster(Relation old, Relation new, Relation index, bool use_sort,
						 TransactionId oldest_xmin, TransactionId *xid_cutoff,
						 MultiXactId *multi_cutoff, double *kept, double *removed,
						 double *recently_dead)
{
	TransactionId loader = stamp_of(old);

	/*
	 * CLUSTER must copy every version exactly once, also one that no entry matches,
	 * such as a version older than the index.  Sorting does not depend on the entries.
	 */
	bool sort = use_sort || (index != NULL && warm_index_allows_stale(index));

	heap_routine->relation_copy_for_cluster(old, new, index, sort, oldest_xmin,
											xid_cutoff, multi_cutoff, kept, removed,
											recently_dead);

	/*
	 * The rows keep their headers, so the new file needs the stamp too, unless heap
	 * would have frozen them by now (B5).
	 */
	born_frozen_forbid(new);
	if (TransactionIdIsValid(loader) && !TransactionIdPrecedes(loader, *xid_cutoff))
		stamp_write(new, loader);
	if (thermos_freeze_on_load)
		frozen_pages_set_map_after_cluster(new);
}
