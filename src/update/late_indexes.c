/*
 * Keeping the executor from opening a table's indexes until it needs them (W3).
 *
 * Each statement opens and locks them all, which for one row of a table with many indexes
 * is much of its work.  A HOT or WARM update leaves the executor nothing to insert.  So
 * UPDATE and MERGE are shown an empty list of indexes, and an upsert only the arbiters that
 * it searches.  The first insert or ordinary update completes the list, in time because the
 * executor looks at it again after the table's callback returns.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/index.h"
#include "executor/executor.h"

#include "common/modify_table.h"
#include "common/table.h"
#include "update/late_indexes.h"

static Relation no_indexes[1];
static ModifyTableState *innermost = NULL;

/*
 * Add these indexes to those that an upsert has open.  The order is that of their OIDs, as
 * in the executor's own list, since it decides which of two violations is reported.
 */
static void
open_for_upsert(ResultRelInfo *target, const List *wanted)
{
	List *oids = list_copy(wanted);
	Relation *indexes;
	IndexInfo **infos;
	int taken_over = 0;

	for (int i = 0; i < target->ri_NumIndices; i++)
		oids = list_append_unique_oid(
			oids, RelationGetRelid(target->ri_IndexRelationDescs[i]));
	list_sort(oids, list_oid_cmp);
	indexes = palloc(list_length(oids) * sizeof(Relation));
	infos = palloc(list_length(oids) * sizeof(IndexInfo *));

	for (int i = 0; i < list_length(oids); i++)
	{
		Oid oid = list_nth_oid(oids, i);

		if (taken_over < target->ri_NumIndices &&
			RelationGetRelid(target->ri_IndexRelationDescs[taken_over]) == oid)
		{
			indexes[i] = target->ri_IndexRelationDescs[taken_over];
			infos[i] = target->ri_IndexRelationInfo[taken_over++];
			continue;
		}
		indexes[i] = index_open(oid, RowExclusiveLock);
		infos[i] = BuildIndexInfo(indexes[i]);
		if (infos[i]->ii_Unique && !indexes[i]->rd_index->indisexclusion)
			BuildSpeculativeIndexInfo(indexes[i], infos[i]);
	}
	Assert(taken_over == target->ri_NumIndices);

	target->ri_IndexRelationDescs = indexes;
	target->ri_IndexRelationInfo = infos;
	target->ri_NumIndices = list_length(oids);
}

static TupleTableSlot *
run(PlanState *node)
{
	ModifyTableState *outer = innermost;
	TupleTableSlot *slot;

	innermost = (ModifyTableState *) node;
	PG_TRY();
	{
		slot = modify_table_run(innermost);
	}
	PG_FINALLY();
	{
		innermost = outer;
	}
	PG_END_TRY();
	return slot;
}

/*
 * The lists are shortened only here, where it is certain that run() will complete them.
 * With RETURNING a node is called for each row, and later calls skip this.
 */
static TupleTableSlot *
shorten_lists_and_run(PlanState *node)
{
	ModifyTableState *writer = (ModifyTableState *) node;

	for (int i = 0; i < writer->mt_nrels; i++)
	{
		ResultRelInfo *target = &writer->resultRelInfo[i];

		if (target->ri_IndexRelationDescs != NULL ||
			!is_thermos_table(target->ri_RelationDesc))
			continue;
		if (writer->operation == CMD_INSERT)
			open_for_upsert(target, target->ri_onConflictArbiterIndexes);
		else
			target->ri_IndexRelationDescs = no_indexes;
	}
	if (node->ExecProcNodeReal == shorten_lists_and_run)
		ExecSetExecProcNode(node, run);
	return run(node);
}

/* A partitioned table has no indexes to spare: routing opens a partition's, unasked. */
static bool
is_upsert_with_other_indexes(const ModifyTableState *writer)
{
	const ResultRelInfo *target = writer->resultRelInfo;
	int arbiters = list_length(target->ri_onConflictArbiterIndexes);

	return ((ModifyTable *) writer->ps.plan)->onConflictAction == ONCONFLICT_UPDATE &&
		   arbiters > 0 &&
		   list_length(target->ri_RelationDesc->rd_indexlist) > arbiters;
}

void
late_indexes_arrange(ModifyTableState *writer)
{
	if (writer->operation != CMD_UPDATE && writer->operation != CMD_MERGE &&
		!is_upsert_with_other_indexes(writer))
		return;
	for (int i = 0; i < writer->mt_nrels; i++)
		if (is_thermos_table(writer->resultRelInfo[i].ri_RelationDesc))
		{
			modify_table_wrap(writer, shorten_lists_and_run);
			return;
		}
}

/* NULL for a partition that a row was routed to, and that the statement does not scan. */
static ResultRelInfo *
target_for(ModifyTableState *writer, Relation table)
{
	ResultRelInfo *current = &writer->resultRelInfo[writer->mt_lastResultIndex];

	if (likely(current->ri_RelationDesc == table))
		return current;
	return ExecLookupResultRelByOid(writer, RelationGetRelid(table), true, false);
}

static bool
has_short_list(const ModifyTableState *writer, const ResultRelInfo *target)
{
	if (writer->operation == CMD_INSERT)
		return target->ri_NumIndices ==
			   list_length(target->ri_onConflictArbiterIndexes);
	return target->ri_IndexRelationDescs == no_indexes;
}

/*
 * A statement that a trigger or a function runs has a later command id.  It must not open
 * our statement's indexes, as the abort of its subtransaction would close them.
 */
void
late_indexes_open(Relation table, CommandId command)
{
	ResultRelInfo *target;
	MemoryContext caller;

	if (innermost == NULL || innermost->ps.state->es_output_cid != command)
		return;
	target = target_for(innermost, table);
	if (target == NULL || !has_short_list(innermost, target))
		return;

	caller = MemoryContextSwitchTo(innermost->ps.state->es_query_cxt);
	if (innermost->operation == CMD_INSERT)
		open_for_upsert(target, RelationGetIndexList(table));
	else
	{
		target->ri_IndexRelationDescs = NULL;
		ExecOpenIndices(target, false);
	}
	MemoryContextSwitchTo(caller);
}
