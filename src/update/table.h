/*
 * What a writer keeps about a table and its indexes.
 */
#ifndef THERMOS_UPDATE_TABLE_H
#define THERMOS_UPDATE_TABLE_H

#include "executor/tuptable.h"
#include "nodes/bitmapset.h"

#include "common/state.h"
#include "warm/entry.h"
#include "warm/index_rules.h"

typedef struct WarmIndex
{
	Oid oid;
	WarmTolerance tolerance;
	bool computes;
	bool vetted;
	bool exact; /* equal keys mean identical entries */
	bool deduplicates;
	Bitmapset *columns;
	Bitmapset *detoasted_columns; /* that a scan's recheck may have to detoast */
	IndexEval *eval;

	/* For an unvetted index: the tests for null that its predicate begins with. */
	Bitmapset *requires_null;
	Bitmapset *requires_value;

	/* For counting the entries that an update avoids. */
	bool may_omit_rows;		  /* for another reason than the next */
	AttrNumber omits_null_of; /* a column, or InvalidAttrNumber */

	/* For the current update. */
	Relation relation; /* open, or NULL */
	bool changes;
	WarmEntry entry;
} WarmIndex;

/*
 * Holds the compiled expressions of a table's vetted, or its unvetted, indexes.  Vetted
 * ones outlast their transaction: compiling them anew would be much of a short one's work.
 */
typedef struct WarmCompiled
{
	MemoryContext memory;
	uint64 epoch;
	Oid user;
} WarmCompiled;

typedef struct WarmTable
{
	Relation relation;
	RelationState *state;
	MemoryContext memory;

	/*
	 * The workspace, which only the tables that were updated lately have.  The indexes'
	 * evaluation state is in it too.
	 */
	MemoryContext workspace;
	MemoryContext row_memory;
	WarmCompiled vetted;
	WarmCompiled unvetted;
	TupleTableSlot *old_values;
	TupleTableSlot *new_values;

	/* All that the indexes read.  Summarizing indexes play no part in WARM. */
	Bitmapset *column_set;
	int column_count;
	AttrNumber *columns;  /* ascending */
	bool has_expressions; /* in some index, or its predicate */
	int index_count;
	WarmIndex *indexes; /* those most likely to refuse, or cheapest to ask, first */
} WarmTable;

extern void warm_table_init(void);
extern WarmTable *warm_table_acquire(Relation relation);
extern void warm_table_close_indexes(WarmTable *table, bool failed);
extern void warm_table_release(WarmTable *table);
extern IndexEval *warm_table_eval(WarmTable *table, WarmIndex *index);

#endif
