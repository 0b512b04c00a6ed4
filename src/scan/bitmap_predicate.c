/*
 * What a bitmap scan tests of a partial index, and in which order.
 *
 * An index's expression may fail on a row outside its predicate, so that comes first.
 * But the planner leaves out a clause of it that the query's clauses imply.  Such a
 * clause is not the reader's code, and must not run with the reader's rights.  Keys that
 * imply it are tested in its place.  If none do, it is run as the table's owner.
 */
#include "postgres.h"

#include "access/skey.h"
#include "executor/tuptable.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/rel.h"

#include "scan/bitmap_predicate.h"
#include "warm/entry.h"
#include "warm/vetting.h"

static bool
mentions(List *conditions, Node *clause)
{
	ListCell *cell;

	foreach(cell, conditions)
	{
		Node *condition = lfirst(cell);

		if (equal(condition, clause) ||
			(IsA(condition, BoolExpr) &&
			 mentions(((BoolExpr *) condition)->args, clause)))
			return true;
	}
	return false;
}

/*
 * The keys may not imply a clause that the planner left out, if they were derived
 * from the query's, as from a LIKE.  The query's is then in the filter.
 */
static bool
reader_may_run(BitmapHeapScanState *node, Relation index, Node *clause)
{
	BitmapHeapScan *plan = (BitmapHeapScan *) node->ss.ps.plan;

	return mentions(plan->bitmapqualorig, clause) ||
		   mentions(plan->scan.plan.qual, clause) || warm_index_is_vetted(index) ||
		   warm_expression_is_vetted(clause);
}

/* Do the index scan's clauses with these numbers imply the predicate's clause? */
static bool
implies(BitmapIndexScan *plan, List *numbers, Node *clause)
{
	List *premises = NIL;
	ListCell *cell;

	foreach(cell, numbers)
		premises = lappend(premises, list_nth(plan->indexqualorig, lfirst_int(cell)));
	return predicate_implied_by(list_make1(clause), premises, false);
}

/* Those of the numbers that it takes to imply the clause, preferring the early ones. */
static List *
needed_to_imply(BitmapIndexScan *plan, List *numbers, Node *clause)
{
	for (int i = list_length(numbers) - 1; i >= 0; i--)
	{
		List *fewer = list_delete_nth_cell(list_copy(numbers), i);

		if (implies(plan, fewer, clause))
			numbers = fewer;
	}
	return numbers;
}

static bool
is_on_expression(BitmapIndexScanState *source, int number)
{
	const int16 *columns = source->biss_RelationDesc->rd_index->indkey.values;

	return columns[source->biss_ScanKeys[number].sk_attno - 1] == InvalidAttrNumber;
}

/* The numbers of the scan's clauses.  Those on columns cannot fail, and so lead. */
static List *
columns_first(BitmapIndexScanState *source)
{
	List *on_columns = NIL;
	List *on_expressions = NIL;

	for (int i = 0; i < source->biss_NumScanKeys; i++)
	{
		if (!is_on_expression(source, i))
			on_columns = lappend_int(on_columns, i);
		else
			on_expressions = lappend_int(on_expressions, i);
	}
	return list_concat(on_columns, on_expressions);
}

/* AND goes on after a null, and would run what the test is there to guard. */
Expr *
bitmap_guard(Expr *test)
{
	BooleanTest *is_true = makeNode(BooleanTest);

	is_true->arg = test;
	is_true->booltesttype = IS_TRUE;
	is_true->location = -1;
	return (Expr *) is_true;
}

static bool
row_has_entry(void *eval, TupleTableSlot *row)
{
	WarmEntry entry;

	warm_entry_of_version(eval, ExecFetchSlotHeapTuple(row, false, NULL), &entry);
	warm_eval_reset(eval);
	return entry.present;
}

/* Tests the whole predicate, as an index scan does. */
static Expr *
test_as_owner(BitmapHeapScanState *node, BitmapIndexScanState *source, BitmapKeys *keys)
{
	return bitmap_keys_callback(keys, row_has_entry,
								warm_eval_create(node->ss.ss_currentRelation,
												 source->biss_RelationDesc,
												 WARM_AS_OWNER));
}

/*
 * key_tests has a test for each of the source's clauses.  Returns them with the
 * predicate, in a safe order: the keys that imply a clause of it take that one's place.
 */
List *
bitmap_add_predicate(BitmapHeapScanState *node, BitmapIndexScanState *source,
					 BitmapKeys *keys, List *key_tests)
{
	BitmapIndexScan *plan = (BitmapIndexScan *) source->ss.ps.plan;
	List *predicate = RelationGetIndexPredicate(source->biss_RelationDesc);
	List *tests = NIL;
	List *numbers;
	List *untested;
	ListCell *cell;

	if (predicate == NIL)
		return key_tests;
	ChangeVarNodes((Node *) predicate, 1, (int) plan->scan.scanrelid, 0);
	numbers = columns_first(source);
	untested = list_copy(numbers);

	foreach(cell, predicate)
	{
		Node *clause = lfirst(cell);
		List *stand_ins = NIL;
		ListCell *number;

		/* Keys imply a null test only of a part of themselves, which is the reader's. */
		if (reader_may_run(node, source->biss_RelationDesc, clause) ||
			(IsA(clause, NullTest) && implies(plan, numbers, clause)))
			tests = lappend(tests, bitmap_guard((Expr *) clause));
		else if (implies(plan, numbers, clause))
			stand_ins = needed_to_imply(plan, numbers, clause);
		/* The filter drops a row outside the predicate, unless a key fails on it first. */
		else if (numbers != NIL && is_on_expression(source, llast_int(numbers)))
			tests = lappend(tests, test_as_owner(node, source, keys));

		foreach(number, stand_ins)
			if (list_member_int(untested, lfirst_int(number)))
				tests = lappend(tests,
								bitmap_guard(list_nth(key_tests, lfirst_int(number))));
		untested = list_difference_int(untested, stand_ins);
	}
	foreach(cell, untested)
		tests = lappend(tests, list_nth(key_tests, lfirst_int(cell)));
	return tests;
}
