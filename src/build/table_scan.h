/*
 * What the two table scans of an index build have in common.
 */
#ifndef THERMOS_BUILD_TABLE_SCAN_H
#define THERMOS_BUILD_TABLE_SCAN_H

#include "access/heapam.h"
#include "nodes/execnodes.h"

typedef struct BuildScan
{
	Relation table;
	IndexInfo *info;
	HeapScanDesc scan;
	EState *executor;
	ExprState *predicate;
	TupleTableSlot *slot;
	bool reports_progress;

	/* The current version, and its page. */
	HeapTuple version;
	BlockNumber block;
	OffsetNumber roots[MaxHeapTuplesPerPage];

	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
} BuildScan;

extern void build_scan_begin(BuildScan *build, TableScanDesc scan, IndexInfo *info,
							 bool reports_progress);
extern bool build_scan_next(BuildScan *build);
extern ItemPointerData build_scan_root(BuildScan *build);
extern bool build_scan_form_entry(BuildScan *build);
extern void build_scan_end(BuildScan *build);

#endif
