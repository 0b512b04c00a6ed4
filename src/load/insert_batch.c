/*
 * Running an INSERT in batches (L6).
 *
 * ModifyTable still runs, and fires the statement's triggers, but it reads
 * from a stand-in for its source.  The stand-in hands it the first few rows,
 * which is all that a small statement has, and inserts the others itself.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"

#include "common/stop_event.h"
#include "compat/load.h"
#include "compat/modify_table.h"
#include "load/born_frozen.h"
#include "load/entry_forecast.h"
#include "load/heap_path.h"
#include "load/insert_batch.h"
#include "load/observers.h"
#include "load/page_builder.h"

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
	compat_index_new_row(batch->target, batch->index_slot, batch->estate);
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
 * For a row that an index may refuse, and for a wide one, whose indexes need the values
 * as they were before the toaster had them.
 */
static void
insert_at_once(InsertBatch *batch, TupleTableSlot *slot)
{
	slot = as_table_row(batch, slot);
	page_builder_flush(&batch->builder);
	heap_path_load(batch->builder.table, &slot, 1, batch->estate->es_output_cid,
				   batch->options, NULL);
	if (batch->target->ri_NumIndices > 0)
		compat_index_new_row(batch->target, slot, batch->estate);
}

/* A function can hide a volatile one, but not that it ran a command. */
static bool
other_command_ran(const InsertBatch *batch)
{
	return GetCurrentCommandId(false) != batch->first_command;
}

/* Returns the first row that it did not insert, if there is one. */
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

		ResetPerTupleExprContext(batch->estate);
		slot = ExecProcNode(batch->source);
	}
	page_builder_finish(&batch->builder);
	return slot;
}

/* The statement's CTEs, and its subqueries that run once, hang from the top node. */
static bool
observer_in_source(const InsertBatch *batch)
{
	ListCell *cell;

	foreach(cell, batch->insert->ps.initPlan)
		if (observer_in_plan(lfirst_node(SubPlanState, cell)->planstate))
			return true;
	return observer_in_plan(batch->source);
}

/* These are known, or worth finding out, only once some rows are in. */
static bool
rest_can_be_batched(const InsertBatch *batch)
{
	return batch->target->ri_projectNew == NULL &&
		   entry_forecast_is_possible(batch->target) && !observer_in_source(batch) &&
		   !observer_in_checks(batch->target->ri_RelationDesc);
}

static TupleTableSlot *
next_row_for_modify_table(PlanState *stand_in)
{
	InsertBatch *batch = (InsertBatch *) stand_in;
	TupleTableSlot *slot;

	/* Marking the id as used makes the next command take another. */
	if (batch->rows_handed_over == 0)
		batch->first_command = GetCurrentCommandId(true);

	slot = ExecProcNode(batch->source);
	if (batch->rows_handed_over++ == ROWS_BEFORE_BATCHING && !TupIsNull(slot) &&
		rest_can_be_batched(batch))
		return insert_rows(batch, slot);
	return slot;
}

/* Without RETURNING, one call of the loop runs the whole statement. */
TupleTableSlot *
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
