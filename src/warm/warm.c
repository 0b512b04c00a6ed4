/*
 * Setting WARM up in a process, and in each query.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/guc.h"

#include "build/swapped_files.h"
#include "build/workers.h"
#include "common/table.h"
#include "scan/wrap.h"
#include "stale/clean_indexes.h"
#include "stale/reuse_counts.h"
#include "update/narrow.h"
#include "update/table.h"
#include "warm/direct_updates.h"
#include "warm/vetting.h"
#include "warm/warm.h"

static void
prepare_index_scan(ScanState *node, Relation index)
{
	if (!is_thermos_table(node->ss_currentRelation))
		return;

	/* Another extension may have replaced its callbacks since the table's last scan. */
	warm_wrap_index(index);

	/* A worker cannot tell that its leader has made direct updates. */
	if (node->ps.state->es_plannedstmt->parallelModeNeeded)
		direct_updates_mark_all(node->ss_currentRelation);
}

static bool
prepare_node(PlanState *node, void *unused)
{
	if (IsA(node, BitmapHeapScanState))
	{
		if (is_thermos_table(((ScanState *) node)->ss_currentRelation))
			warm_bitmap_register((BitmapHeapScanState *) node);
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

		/* A thermos table takes the marks off by itself. */
		if (writer->operation == CMD_INSERT &&
			!is_thermos_table(writer->resultRelInfo->ri_RelationDesc))
			warm_strip_marks_from(outerPlanState(node));
	}
	return planstate_tree_walker(node, prepare_node, NULL);
}

void
warm_prepare_query(QueryDesc *query)
{
	(void) prepare_node(query->planstate, NULL);
	if (query->dest != NULL &&
		(query->dest->mydest == DestIntoRel || query->dest->mydest == DestTransientRel))
		warm_strip_marks_from(query->planstate);
}

void
warm_init(void)
{
	DefineCustomBoolVariable(
		"thermos.warm_updates",
		"Adds entries only to the indexes whose keys an update changes.", NULL,
		&warm_updates, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"thermos.trust_index_functions",
		"Lets WARM updates change entries that functions other than built-in ones compute.",
		"Each such function must give one result whatever the role and settings, be "
		"safe in parallel workers, and need no search_path.",
		&warm_trust_index_functions, false, PGC_SUSET, 0, NULL, NULL, NULL);

	warm_vetting_init();
	warm_table_init();
	warm_narrow_init();
	warm_wrap_init();
	reuse_counts_init();
	clean_indexes_init();
	build_workers_init();
	direct_updates_init();
	swapped_files_init();
}
