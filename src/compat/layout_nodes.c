/*
 * Probes of the parse and plan nodes that thermos reads; see layout_probe.h.
 *
 * The server copies a node into one of its own size, whatever the type.
 */
#include "postgres.h"

#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"

#include "compat/layout_probe.h"

#define NODE(type)                                                                     \
	{                                                                                  \
#type, T_##type, sizeof(type)                                                  \
	}

static const struct
{
	const char *name;
	NodeTag tag;
	Size size;
} node_types[] = {
	NODE(RawStmt),			 NODE(PrepareStmt),	  NODE(InsertStmt),
	NODE(UpdateStmt),		 NODE(MergeStmt),	  NODE(MergeWhenClause),
	NODE(OnConflictClause),	 NODE(RangeVar),	  NODE(ResTarget),
	NODE(TargetEntry),		 NODE(FuncExpr),	  NODE(OpExpr),
	NODE(ScalarArrayOpExpr), NODE(CoerceViaIO),	  NODE(PlannedStmt),
	NODE(BitmapAnd),		 NODE(BitmapOr),	  NODE(BitmapIndexScan),
	NODE(ModifyTable),		 NODE(Result),		  NODE(SampleScan),
	NODE(IndexScan),		 NODE(IndexOnlyScan), NODE(BitmapHeapScan),
	NODE(TidScan),			 NODE(TidRangeScan),  NODE(FunctionScan),
	NODE(TableFuncScan),	 NODE(ValuesScan),	  NODE(ForeignScan),
	NODE(NestLoop),			 NODE(MergeJoin),	  NODE(HashJoin),
	NODE(Memoize),			 NODE(Limit),		  NODE(WindowAgg),
	NODE(BoolExpr),			 NODE(BooleanTest),	  NODE(Param),
	NODE(RowCompareExpr),
};

const char *
layout_node_mismatch(void)
{
	for (Size i = 0; i < lengthof(node_types); i++)
	{
		Node *empty = palloc0(node_types[i].size + SPARE_ROOM);

		NodeSetTag(empty, node_types[i].tag);
		if (!layout_has_size(copyObjectImpl(empty), node_types[i].size))
			return node_types[i].name;
	}
	return NULL;
}
