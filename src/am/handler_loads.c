/*
 * The callbacks that loads override or wrap.
 */
#include "postgres.h"

#include "access/xact.h"

#include "am/handler.h"
#include "load/buffered_load.h"
#include "load/frozen_pages.h"
#include "load/heap_path.h"
#include "load/immediate_load.h"
#include "load/pending_marks.h"
#include "load/settings.h"

/* The callbacks as they were before loads wrapped them. */
static TableAmRoutine inner;

static void
insert_many(Relation table, TupleTableSlot **slots, int count, CommandId command,
			int options, BulkInsertState bistate)
{
	buffered_load_before_access(table);
	immediate_load_insert(table, slots, count, command, options, bistate);
}

static void
insert_one(Relation table, TupleTableSlot *slot, CommandId command, int options,
		   BulkInsertState bistate)
{
	if (bistate == NULL)
	{
		buffered_load_before_access(table);
		heap_path_insert(table, slot, command, options, NULL);
	}
	else if (!buffered_load_insert(table, slot, command, options, bistate))
		insert_many(table, &(TupleTableSlot *){slot}, 1, command, options, bistate);
}

/* COPY says this whenever it turns from a partition, and may come back to it. */
static void
finish_bulk_insert(Relation table, int options)
{
	if (calling_copy() != NULL)
		pending_marks_postpone(table);
	else
	{
		buffered_load_finish(table);
		pending_marks_apply(table);
	}
}

/*
 * Every statement that reads or writes a table asks for this as it starts,
 * even one that leaves the scanning to parallel workers.
 */
static const TupleTableSlotOps *
slot_callbacks(Relation table)
{
	buffered_load_before_access(table);
	return inner.slot_callbacks(table);
}

static TableScanDesc
scan_begin(Relation table, Snapshot snapshot, int key_count, ScanKey keys,
		   ParallelTableScanDesc parallel, uint32 flags)
{
	buffered_load_before_access(table);
	return inner.scan_begin(table, snapshot, key_count, keys, parallel, flags);
}

static void
copy_for_cluster(Relation old, Relation new, Relation index, bool use_sort,
				 TransactionId oldest_xmin, TransactionId *xid_cutoff,
				 MultiXactId *multi_cutoff, double *kept, double *removed,
				 double *recently_dead)
{
	inner.relation_copy_for_cluster(old, new, index, use_sort, oldest_xmin, xid_cutoff,
									multi_cutoff, kept, removed, recently_dead);
	if (thermos_freeze_on_load)
		frozen_pages_mark_after_cluster(new);
}

static void
at_transaction_event(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		buffered_load_check_finished();
		pending_marks_apply_all();
		return;
	}
	buffered_load_reset();
	pending_marks_reset();
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subxact,
						SubTransactionId parent, void *unused)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	buffered_load_abort(subxact);
	pending_marks_abort(subxact);
}

/* Runs last, so that it can wrap any other callback. */
void
handler_add_loads(TableAmRoutine *routine)
{
	inner = *routine;

	routine->tuple_insert = insert_one;
	routine->tuple_insert_speculative = heap_path_insert_speculative;
	routine->multi_insert = insert_many;
	routine->finish_bulk_insert = finish_bulk_insert;
	routine->slot_callbacks = slot_callbacks;
	routine->scan_begin = scan_begin;
	routine->relation_copy_for_cluster = copy_for_cluster;

	load_define_settings();
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}
