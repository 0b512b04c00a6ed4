/*
 * INSERT ... SELECT, and INSERT with many VALUES: freezing their rows (L4), and writing
 * them in batches (L6).
 *
 * ModifyTable still runs, and fires the statement's triggers, but it reads from a
 * stand-in for its source.  The stand-in hands it the first few rows, which is all that
 * a small statement has, and inserts the others itself.
 *
 * Every INSERT comes to insert_select_arrange(), at the end of this file.  So whatever
 * takes work to find out waits until the statement has shown itself to be large; see
 * rest_can_be_batched().
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"

#include "common/modify_table.h"
#include "common/stop_event.h"
#include "common/table.h"
#include "compat/load.h"
#include "load/born_frozen.h"
#include "load/entry_forecast.h"
#include "load/heap_path.h"
#include "load/insert_select.h"
#include "load/observers.h"
#include "load/page_builder.h"
#include "load/pending_map_bits.h"
#include "sorted/rows.h"

#define ROWS_BEFORE_BATCHING 8

typedef struct InsertBatch
{
	PlanState stand_in; /* must be first */
	PlanState *source;
	ModifyTableState *insert;
	ResultRelInfo *target;
	EState *estate;
	int64 rows_handed_over;
	CommandId first_command; /* the current one when the first row was asked for */

	int options;
	PageBuilder builder;
	EntryForecast *forecast;
	TupleTableSlot *index_slot;
	PGAlignedBlock *index_row_space;
} InsertBatch;

CommandId insert_select_command = InvalidCommandId;

static void
index_new_row(InsertBatch *batch, TupleTableSlot *slot)
{
	sorted_note_rows(batch->builder.table, &slot, 1, batch->estate->es_output_cid, 0);
	compat_index_new_row(batch->target, slot, batch->estate);
}

/*
 * The page builder's listener: insert the index entries of a row that it has written.
 */
static void
index_queued_row(const QueuedRow *row, ItemPointer tid, void *listener)
{
	InsertBatch *batch = listener;
	HeapTupleData tuple;

	CHECK_FOR_INTERRUPTS();
	ResetPerTupleExprContext(batch->estate);
	queued_row_to_tuple(row, batch->index_row_space, &tuple);
	tuple.t_self = *tid;
	tuple.t_tableOid = RelationGetRelid(batch->builder.table);

	ExecStoreHeapTuple(&tuple, batch->index_slot, false);
	index_new_row(batch, batch->index_slot);
	ExecClearTuple(batch->index_slot);
	STOP_EVENT("load-in-indexes");
}

/* ModifyTable has opened the indexes, and checked the source's row type. */
static void
begin_batching(InsertBatch *batch)
{
	Relation table = batch->target->ri_RelationDesc;

	batch->options = born_frozen_prepare(table, 0);
	batch->forecast = entry_forecast_begin(batch->target);
	page_builder_init(&batch->builder, table, batch->estate->es_output_cid,
					  batch->options, NULL, PAGE_BUILDER_MAX_PAGES);
	batch->builder.origin.heap_logs_each = true;
	if (batch->target->ri_NumIndices == 0)
		return;

	batch->index_slot = ExecInitExtraTupleSlot(batch->estate, RelationGetDescr(table),
											   &TTSOpsHeapTuple);
	batch->index_row_space = palloc(sizeof(PGAlignedBlock));
	page_builder_listen(&batch->builder, index_queued_row, batch);
}

/* Expressions over the table's columns expect a slot with its descriptor. */
static TupleTableSlot *
as_table_row(const InsertBatch *batch, TupleTableSlot *slot)
{
	TupleTableSlot *row = batch->target->ri_newTupleSlot;

	if (slot != row)
		ExecCopySlot(row, slot);
	row->tts_tableOid = RelationGetRelid(batch->builder.table);
	return row;
}

/* Compute generated columns and check constraints, in ModifyTable's order. */
static TupleTableSlot *
complete_row(const InsertBatch *batch, TupleTableSlot *slot)
{
	Relation table = batch->builder.table;
	const TupleConstr *constraints = RelationGetDescr(table)->constr;

	slot->tts_tableOid = RelationGetRelid(table);
	if (constraints != NULL)
	{
		if (constraints->has_generated_stored || constraints->num_check > 0)
			slot = as_table_row(batch, slot);
		if (constraints->has_generated_stored)
			ExecComputeStoredGenerated(batch->target, batch->estate, slot, CMD_INSERT);
		ExecConstraints(batch->target, slot, batch->estate);
	}
	if (table->rd_rel->relispartition)
		ExecPartitionCheck(batch->target, slot, batch->estate, true);
	return slot;
}

/*
 * Write the queue, and then insert this row through heap.  That is for a row that an
 * index may refuse, and for a wide one, whose index entries need the values as they
 * were before toasting.
 */
static void
insert_at_once(InsertBatch *batch, TupleTableSlot *slot)
{
	slot = as_table_row(batch, slot);
	page_builder_flush(&batch->builder);
	heap_path_load(batch->builder.table, &slot, 1, batch->estate->es_output_cid,
				   batch->options, NULL);
	if (batch->target->ri_NumIndices > 0)
		index_new_row(batch, slot);
}

/*
 * Has a function in the query run a command that could read the table?  A stable
 * function can call a volatile one unseen, but the command counter shows it.
 */
static bool
other_command_ran(const InsertBatch *batch)
{
	return GetCurrentCommandId(false) != batch->first_command;
}

/*
 * Insert the source's rows in batches, from the one in slot on.  Returns the first row
 * that is left to ModifyTable, if any, with the queue written.
 */
static TupleTableSlot *
insert_rows(InsertBatch *batch, TupleTableSlot *slot)
{
	bool is_foreseen = true;

	begin_batching(batch);
	while (is_foreseen && !TupIsNull(slot) && !other_command_ran(batch))
	{
		slot = complete_row(batch, slot);
		is_foreseen = entry_forecast_accepts(batch->forecast, slot);
		if (!is_foreseen || !page_builder_add(&batch->builder, slot))
			insert_at_once(batch, slot);
		if (batch->insert->canSetTag)
			batch->estate->es_processed++;

		if (is_foreseen && observer_in_next_row(batch->source))
		{
			page_builder_flush(&batch->builder);
			is_foreseen = false;
		}
		ResetPerTupleExprContext(batch->estate);
		slot = ExecProcNode(batch->source);
	}
	page_builder_finish(&batch->builder);
	return slot;
}

/* These are known, or worth finding out, only once some rows are in. */
static bool
rest_can_be_batched(const InsertBatch *batch)
{
	return batch->target->ri_projectNew == NULL &&
		   entry_forecast_is_possible(batch->target) &&
		   !observer_in_insert(batch->insert, batch->source);
}

/* The stand-in's ExecProcNode. */
static TupleTableSlot *
next_row_for_modify_table(PlanState *stand_in)
{
	InsertBatch *batch = (InsertBatch *) stand_in;
	TupleTableSlot *slot;

	/* Once the id counts as used, the next command has to take another. */
	if (batch->rows_handed_over == 0)
		batch->first_command = GetCurrentCommandId(true);

	slot = ExecProcNode(batch->source);
	if (batch->rows_handed_over++ == ROWS_BEFORE_BATCHING && !TupIsNull(slot) &&
		rest_can_be_batched(batch))
		return insert_rows(batch, slot);
	return slot;
}

/*
 * Run ModifyTable with the stand-in as its source.  Without RETURNING, one call runs
 * the whole statement.
 */
static TupleTableSlot *
insert_batch_run(PlanState *node)
{
	ModifyTableState *insert = castNode(ModifyTableState, node);
	InsertBatch *batch = palloc0(sizeof(InsertBatch));
	TupleTableSlot *result;

	batch->stand_in.ExecProcNode = next_row_for_modify_table;
	batch->source = outerPlanState(insert);
	batch->insert = insert;
	batch->target = insert->resultRelInfo;
	batch->estate = insert->ps.state;

	/* After an error the executor's nodes are freed, and not visited. */
	outerPlanState(insert) = &batch->stand_in;
	result = modify_table_run(insert);
	outerPlanState(insert) = batch->source;
	return result;
}

static bool
is_values_of_at_most(const Plan *source, int rows)
{
	return IsA(source, ValuesScan) &&
		   list_length(((const ValuesScan *) source)->values_lists) <= rows;
}

/*
 * Is the INSERT a load (L4)?  A few rows of VALUES are not.  Nor is an upsert or a
 * writable CTE, which can change a page within the command that fills it.
 */
static bool
is_load(const ModifyTableState *insert)
{
	const ModifyTable *plan = (ModifyTable *) insert->ps.plan;
	const Plan *source = outerPlan(plan);

	if (IsA(source, Result) && outerPlan(source) == NULL)
		return false;
	if (is_values_of_at_most(source, ROWS_BEFORE_BATCHING))
		return false;
	return plan->onConflictAction == ONCONFLICT_NONE &&
		   !insert->ps.state->es_plannedstmt->hasModifyingCTE;
}

/* Foreign keys and deferrable constraints are row triggers too. */
static bool
triggers_see_rows(const TriggerDesc *triggers)
{
	return triggers != NULL &&
		   (triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
			triggers->trig_insert_new_table);
}

static bool
may_be_batched(const ModifyTableState *insert)
{
	const ModifyTable *plan = (ModifyTable *) insert->ps.plan;
	Relation table = insert->resultRelInfo->ri_RelationDesc;

	/* Beginning a batch takes more work than it can save on a few rows. */
	if (is_values_of_at_most(outerPlan(plan), 2 * ROWS_BEFORE_BATCHING))
		return false;
	return plan->returningLists == NIL && plan->withCheckOptionLists == NIL &&
		   is_thermos_table(table) && page_builder_can_write(table, 0) &&
		   !triggers_see_rows(insert->resultRelInfo->ri_TrigDesc);
}

/*
 * Run an INSERT whose rows may be born frozen.
 *
 * ModifyTable may put the rows in any partition, so thermos_tuple_insert() decides for
 * each table, and knows the rows by insert_select_command.  An error leaves that
 * variable set, but to the id of a command that inserts no more.
 */
static TupleTableSlot *
run_and_freeze(PlanState *node)
{
	ModifyTableState *insert = castNode(ModifyTableState, node);
	CommandId outer = insert_select_command;
	TupleTableSlot *result;

	insert_select_command = node->state->es_output_cid;
	result = may_be_batched(insert) ? insert_batch_run(node) : modify_table_run(insert);
	insert_select_command = outer;
	if (TupIsNull(result))
		pending_map_bits_apply_all();
	return result;
}

void
insert_select_arrange(ModifyTableState *writer)
{
	if (writer->operation != CMD_INSERT || !is_load(writer))
		return;
	if (born_frozen_is_possible())
		modify_table_wrap(writer, run_and_freeze);
	else if (may_be_batched(writer))
		modify_table_wrap(writer, insert_batch_run);
}

void
insert_select_reset(void)
{
	insert_select_command = InvalidCommandId;
}
