/*
 * Updating a row: the table first, then the marks, then the indexes (W3, W5).
 *
 * plan.c decides whether the update can stay in its chain, narrow.c makes heap_update
 * keep it there, and insert.c adds the entries.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "pgstat.h"

#include "common/stop_event.h"
#include "room/learn.h"
#include "settle/toast.h"
#include "stale/clean_indexes.h"
#include "stats/counters.h"
#include "stats/savings.h"
#include "update/backoff.h"
#include "update/full_page.h"
#include "update/insert.h"
#include "update/late_indexes.h"
#include "update/narrow.h"
#include "update/plan.h"
#include "update/update.h"
#include "values/keep.h"
#include "warm/chain.h"
#include "warm/direct_updates.h"
#include "warm/marks.h"
#include "warm/pause.h"

/* The callback's arguments, and its result. */
typedef struct Update
{
	Relation relation;
	ItemPointerData old_tid;
	HeapTuple given; /* the executor's new version */
	HeapTuple
		version; /* what heap gets: the same, or a copy that keeps old values (T1) */
	CommandId command;
	Snapshot crosscheck;
	bool wait;
	TM_FailureData *failure;
	LockTupleMode *lock_mode;
	CompatUpdateIndexes *update_indexes;
	TM_Result result;
} Update;

/*
 * The marks to put on the new version before heap_update, whose WAL record then carries
 * them at no cost.
 */
static uint16
marks_for_new_version(const WarmPlan *plan, CommandId command)
{
	bool may_be_hot = plan->outcome == WARM_PLAN_SAME_ENTRIES ||
					  plan->outcome == WARM_PLAN_SWITCHED_OFF;

	if (plan->outcome == WARM_PLAN_NEW_ENTRIES)
		return plan->suspicion | warm_suspicion(plan->old_marks);
	if (warm_suspicion(plan->old_marks) != 0 && may_be_hot)
		return plan->old_marks;
	/*
	 * This command is older than the current one.  A scan that this transaction opened
	 * in between can see the new version, and may hold a stale entry of the chain.
	 */
	if (plan->old_marks != 0 && command < GetCurrentCommandId(false))
		return WARM_CERTIFIED;
	return 0;
}

/* Call heap_update, with the new version marked as the plan requires. */
static void
update_heap(Update *update, const WarmPlan *plan)
{
	HeapTupleHeader header = update->version->t_data;

	warm_clear_marks(header);
	header->t_infomask2 |= marks_for_new_version(plan, update->command);
	update->result =
		compat_heap_update(update->relation, &update->old_tid, update->version,
						   update->command, update->crosscheck, update->wait,
						   update->failure, update->lock_mode, update->update_indexes);
	/* The executor's copy may go on to a transition table or another table. */
	warm_clear_marks(header);
	if (update->result == TM_Ok)
		direct_updates_discount(update->relation, HeapTupleIsHeapOnly(update->version));
}

/*
 * After a HOT update, mark the new version if the old one became suspect while
 * heap_update waited for its lock.
 */
static void
pass_on_suspicion(Update *update, const WarmPlan *plan)
{
	/* The row is ours now, so nobody else changes its marks. */
	uint16 suspicion = warm_suspicion(plan->old.t_data->t_infomask2);
	WarmChain chain;
	OffsetNumber root;

	Assert(update->result == TM_Ok && HeapTupleIsHeapOnly(update->version));

	if (suspicion == 0 || suspicion == marks_for_new_version(plan, update->command))
		return;

	LockBuffer(plan->buffer, BUFFER_LOCK_SHARE);
	root = warm_chain_find(BufferGetPage(plan->buffer),
						   ItemPointerGetOffsetNumber(&update->old_tid), &chain);
	LockBuffer(plan->buffer, BUFFER_LOCK_UNLOCK);
	warm_mark_chain(update->relation, plan->buffer, root, suspicion);
}

#ifdef USE_ASSERT_CHECKING
/* Does the plan's chain end in this version, with the plan's mark on every member? */
static bool
chain_is_marked(const WarmPlan *plan, HeapTuple version)
{
	Page page = BufferGetPage(plan->buffer);
	WarmChain chain;
	bool marked;

	LockBuffer(plan->buffer, BUFFER_LOCK_SHARE);
	warm_chain_read(page, plan->root, &chain);
	marked = chain.length > 1 && chain.offsets[chain.length - 1] ==
									 ItemPointerGetOffsetNumber(&version->t_self);
	for (int i = 0; i < chain.length; i++)
		marked &= warm_is_suspect_in(warm_header_at(page, chain.offsets[i]),
									 plan->suspicion == WARM_SUSPECT);
	LockBuffer(plan->buffer, BUFFER_LOCK_UNLOCK);
	return marked;
}
#endif

/*
 * Finish a WARM update whose new version is on the page: mark the chain, and only then
 * add the entries.  In the other order, a scan could follow a new entry to an unmarked
 * old version, and return it.
 */
static void
add_entries(WarmTable *table, const WarmPlan *plan, HeapTuple version)
{
	MemoryContext caller = MemoryContextSwitchTo(table->row_memory);
	ItemPointerData root;

	Assert(ItemPointerGetBlockNumber(&version->t_self) ==
		   BufferGetBlockNumber(plan->buffer));

	warm_mark_chain(table->relation, plan->buffer, plan->root, plan->suspicion);
	Assert(chain_is_marked(plan, version));

	/*
	 * Heap has counted the old version as dead, and pruning will take that back.  But
	 * its stale entry stays until vacuum comes, so count one more.
	 */
	pgstat_update_heap_dead_tuples(table->relation, -1);
	STOP_EVENT("update-after-marks");

	ItemPointerSet(&root, BufferGetBlockNumber(plan->buffer), plan->root);
	for (int i = 0; i < table->index_count; i++)
	{
		WarmIndex *index = &table->indexes[i];

		if (!index->changes || !index->entry.present)
			continue;
		warm_insert_entry(table, index, &root);
		STOP_EVENT("update-after-index");
	}
	MemoryContextSwitchTo(caller);
}

static void
count_ordinary_update(Relation relation, WarmOutcome outcome)
{
	counters_add(relation, COUNT_ORDINARY_UPDATES, 1);
	if (outcome == WARM_PLAN_INDEX_REFUSES)
		counters_add(relation, COUNT_NOT_WARM_INDEX, 1);
	else if (outcome == WARM_PLAN_OLD_SNAPSHOT)
		counters_add(relation, COUNT_NOT_WARM_OLD_SNAPSHOT, 1);
	else if (outcome != WARM_PLAN_SWITCHED_OFF && outcome != WARM_PLAN_ROW_BUSY)
		counters_add(relation, COUNT_NOT_WARM_PAGE_FULL, 1);
}

/*
 * The entries that heap would surely have written, and this update did not.  Whether a
 * partial index holds the row is not worth running its predicate for, so it never counts.
 */
static int
entries_avoided(const WarmTable *table, HeapTuple version)
{
	int count = 0;

	for (int i = 0; i < table->index_count; i++)
	{
		const WarmIndex *index = &table->indexes[i];

		if (index->changes || index->may_omit_rows)
			continue;
		if (index->omits_null_of == InvalidAttrNumber ||
			!heap_attisnull(version, index->omits_null_of,
							RelationGetDescr(table->relation)))
			count++;
	}
	return count;
}

/*
 * Mark the chain, add the entries and count, according to what heap_update did: it may
 * have left the page though the plan was to stay.  table is NULL if no index was asked.
 */
static void
finish_update(Update *update, WarmTable *table, const WarmPlan *plan)
{
	Relation relation = update->relation;

	if (update->result != TM_Ok)
		return;
	if (!HeapTupleIsHeapOnly(update->version))
	{
		count_ordinary_update(relation, plan->outcome);
		return;
	}

	STOP_EVENT("update-after-heap");
	if (table != NULL && plan->outcome == WARM_PLAN_NEW_ENTRIES)
	{
		add_entries(table, plan, update->version);
		counters_add(relation, COUNT_WARM_UPDATES, 1);
	}
	else
	{
		pass_on_suspicion(update, plan);
		counters_add(relation, COUNT_HOT_UPDATES, 1);
	}
	if (table != NULL)
		room_after_update_in_page(relation, plan->buffer, &plan->old, update->version);
	if (table != NULL && plan->changed_columns != NULL)
		savings_count_avoided_entries(relation,
									  entries_avoided(table, update->version));
}

/*
 * Plan and make an update that may stay in its chain.  Releases table.
 *
 * The table's state and its relcache entry outlive an error, so both are put back
 * before the error is passed on.
 */
static void
update_with_indexes(Update *update, WarmTable *table, WarmPlan *plan)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		warm_plan_indexes(table, update->version, update->given, update->command, plan);
		if (plan->outcome == WARM_PLAN_NEW_ENTRIES)
		{
			/* Vacuum must know our xid and these indexes before the table changes (W13). */
			(void) GetCurrentTransactionId();
			for (int i = 0; i < table->index_count; i++)
				if (table->indexes[i].changes)
					clean_index_note_change(table->indexes[i].relation);
		}
		STOP_EVENT("update-before-heap");

		/* Overlooking the unchanged columns too saves heap from comparing them again. */
		if (warm_plan_stays_in_chain(plan))
			warm_narrow(update->relation, table->column_set);
		else
			late_indexes_open(update->relation, update->command);
		update_heap(update, plan);
		warm_widen(update->relation, false);

		finish_update(update, table, plan);
		if (plan->changed_columns != NULL)
			warm_table_close_indexes(table, false);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		warm_widen(update->relation, true);
		warm_table_close_indexes(table, true);
		warm_table_release(table);
		PG_RE_THROW();
	}
	PG_END_TRY();
	warm_table_release(table);
}

/* Plan the update and make it.  Returns whether it counts as a refusal (backoff.h). */
static bool
update_planned(Update *update, RelationState *state)
{
	Relation relation = update->relation;
	bool enabled = warm_updates && !warm_is_paused(relation);
	WarmTable *table = NULL;
	WarmPlan plan;
	bool is_refused = false;

	warm_plan_look(relation, &update->old_tid, update->version, &plan);
	if (plan.outcome == WARM_PLAN_SAME_ENTRIES)
	{
		table = enabled ? warm_table_acquire(relation) : NULL;
		if (table == NULL)
			plan.outcome = WARM_PLAN_SWITCHED_OFF;
	}
	else if (enabled && plan.outcome != WARM_PLAN_ROW_BUSY)
		is_refused = full_page_prepare(relation, state, update->version, update->given,
									   update->command, &plan);

	if (table != NULL)
		update_with_indexes(update, table, &plan);
	else
	{
		/* Better to wait for an index's lock now than with the row locked. */
		late_indexes_open(relation, update->command);
		update_heap(update, &plan);
		finish_update(update, NULL, &plan);
	}
	ReleaseBuffer(plan.buffer);
	return is_refused || plan.outcome == WARM_PLAN_INDEX_REFUSES;
}

/*
 * May the update go to heap without a look at the old version?  A wide row costs so
 * much that its plan does not matter.  An old command may have to pass on the certified
 * mark; see marks_for_new_version().
 */
static bool
plan_can_be_skipped(const Update *update, const RelationState *state)
{
	return backoff_skips_plan(state, update->command) &&
		   update->version->t_len <= TOAST_TUPLE_THRESHOLD &&
		   update->command == GetCurrentCommandId(false);
}

/*
 * Leave the update to heap, and return whether it began a new chain.  If it did not, its
 * version may have joined a suspect chain with no mark.
 */
static bool
update_unplanned(Update *update)
{
	static const WarmPlan refused = {.outcome = WARM_PLAN_INDEX_REFUSES};
	WarmPlan plan;

	update_heap(update, &refused);
	if (update->result != TM_Ok || !HeapTupleIsHeapOnly(update->version))
	{
		finish_update(update, NULL, &refused);
		return true;
	}

	warm_plan_look(update->relation, &update->old_tid, update->version, &plan);
	plan.outcome = refused.outcome;
	finish_update(update, NULL, &plan);
	ReleaseBuffer(plan.buffer);
	return false;
}

/* The tuple_update callback. */
TM_Result
warm_tuple_update(Relation relation, ItemPointer old_tid, TupleTableSlot *slot,
				  CommandId command, Snapshot snapshot, Snapshot crosscheck, bool wait,
				  TM_FailureData *failure, LockTupleMode *lock_mode,
				  CompatUpdateIndexes *update_indexes)
{
	bool is_copy;
	Update update = {
		.relation = relation,
		.old_tid = *old_tid,
		.given = ExecFetchSlotHeapTuple(slot, true, &is_copy),
		.command = command,
		.crosscheck = crosscheck,
		.wait = wait,
		.failure = failure,
		.lock_mode = lock_mode,
		.update_indexes = update_indexes,
	};
	RelationState *state = relation_state(RelationGetRelid(relation));
	KeptValues kept;
	bool is_refused;

	update.given->t_tableOid = slot->tts_tableOid = RelationGetRelid(relation);
	update.version = update.given;
	if (unlikely(row_has_large_values(update.given)) &&
		values_keep(relation, &update.old_tid, update.given, &kept))
		update.version = kept.version;

	is_refused = plan_can_be_skipped(&update, state) ? update_unplanned(&update) :
													   update_planned(&update, state);
	backoff_note_row(state, command, is_refused);

	if (unlikely(row_has_large_values(update.version)) && update.result == TM_Ok)
		settle_note_toast_of_update(relation, update.version);
	if (unlikely(update.version != update.given))
		values_finish(relation, &kept, update.given, update.result == TM_Ok);

	if (update.result == TM_Ok && compat_executor_inserts(*update_indexes))
		late_indexes_open(relation, command);
	slot->tts_tid = update.given->t_self;
	if (is_copy)
		pfree(update.given);
	return update.result;
}
