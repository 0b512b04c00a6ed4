/*
 * The table scans that feed an index build.
 */
#ifndef THERMOS_BUILD_BUILD_H
#define THERMOS_BUILD_BUILD_H

#include "access/tableam.h"
#include "nodes/execnodes.h"

extern double warm_index_build_range_scan(
	Relation table, Relation index, IndexInfo *info, bool allow_sync, bool any_visible,
	bool progress, BlockNumber first_block, BlockNumber block_count,
	IndexBuildCallback callback, void *callback_state, TableScanDesc scan);
extern void warm_index_validate_scan(Relation table, Relation index, IndexInfo *info,
									 Snapshot snapshot,
									 struct ValidateIndexState *state);

#endif
