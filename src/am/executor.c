/*
 * Adjusting each query as it starts.  Queries are right without this; it only makes
 * them more exact and faster.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "am/executor.h"
#include "common/modify_table.h"
#include "common/table.h"
#include "compat/server.h"
#include "load/insert_select.h"
#include "room/gather.h"
#include "scan/bitmap.h"
#include "scan/strip_marks.h"
#include "scan/wrap.h"
#include "sorted/held.h"
#include "stats/slots.h"
#include "update/late_indexes.h"
#include "warm/direct_updates.h"

static ExecutorStart_hook_type next_executor_start;

/* For an index scan or an index-only scan, of any table. */
static void
prepare_index_scan(ScanState *node, Relation index)
{
	/* Another extension may have replaced its callbacks since the table's last scan. */
	if (is_thermos_table(node->ss_currentRelation))
		warm_wrap_index(index);
}

/* A partition, or a child table, can have another access method than its parent. */
static inline bool
may_write_thermos_rows(const ModifyTableState *writer)
{
	Relation table = writer->rootResultRelInfo->ri_RelationDesc;

	return writer->operation != CMD_DELETE &&
		   (is_thermos_table(table) || table->rd_rel->relhassubclass);
}

/* A walker of the plan's nodes, which prepares those that may meet a marked row. */
static bool
prepare_node(PlanState *node, void *top)
{
	if (IsA(node, BitmapHeapScanState))
	{
		if (is_thermos_table(((ScanState *) node)->ss_currentRelation))
			warm_bitmap_register((BitmapHeapScanState *) node, top);
	}
	else if (IsA(node, IndexScanState))
		prepare_index_scan((ScanState *) node,
						   ((IndexScanState *) node)->iss_RelationDesc);
	else if (IsA(node, IndexOnlyScanState))
		prepare_index_scan((ScanState *) node,
						   ((IndexOnlyScanState *) node)->ioss_RelationDesc);
	else if (IsA(node, ModifyTableState))
	{
		ModifyTableState *writer = (ModifyTableState *) node;

		late_indexes_arrange(writer);

		/* Marks must not be copied (W5).  A thermos table clears them by itself. */
		if (writer->operation == CMD_INSERT &&
			!is_thermos_table(writer->resultRelInfo->ri_RelationDesc))
			warm_strip_marks_from(outerPlanState(node));
		if (may_write_thermos_rows(writer))
			modify_table_watch_end(writer);
	}
	return planstate_tree_walker(node, prepare_node, top);
}

static void
start_query(QueryDesc *query, int flags)
{
	next_executor_start(query, flags);
	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0 || !compat_server_fits())
		return;

	/* Attach now: the query may end in an abort, which could no longer do it. */
	slots_attach_dynamic();

	if (IsA(query->planstate, ModifyTableState))
		insert_select_arrange((ModifyTableState *) query->planstate);
	(void) prepare_node(query->planstate, query->planstate);

	/* A worker knows neither of its leader's held entries (S5) nor of direct updates (D1). */
	if (query->plannedstmt->parallelModeNeeded)
	{
		held_flush_all();
		direct_updates_mark_changed_tables();
	}
	if (query->dest != NULL &&
		(query->dest->mydest == DestIntoRel || query->dest->mydest == DestTransientRel))
		warm_strip_marks_from(query->planstate);
}

static void
end_writing(ModifyTableState *node)
{
	if (any_table_is_held())
		held_flush_since(node->ps.state->es_output_cid);
	if (unlikely(room_moving_command == node->ps.state->es_output_cid))
		room_end_move();
}

void
executor_init(void)
{
	modify_table_at_end = end_writing;
	next_executor_start =
		ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_query;
}
