/*
 * What a bitmap scan tests of a partial index, and in which order (W9).
 *
 * An index's expression may fail on a row outside its predicate, so we test the
 * predicate first.  But the planner leaves out of the plan a clause of the predicate
 * that the query implies.  Such a clause is the owner's code, which a heap table would
 * never run with the reader's rights.  So we test the scan keys that imply it in its
 * place.  If none do, and a key is an expression, we run the predicate as the table's
 * owner.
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

/* Is the clause among the conditions, or inside an AND, OR or NOT there? */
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
 * May this clause of the predicate run with the reader's rights?  It may if it is
 * vetted, or if the plan has it anyway.
 *
 * That includes the plan's filter, which keeps the query's clause where the scan keys
 * were only derived from it, as from a LIKE.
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

/*
 * Drop the clause numbers that are not needed to imply the clause, the last ones first.
 */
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

/*
 * The numbers of the scan's clauses, with those on plain columns first: they cannot
 * fail.
 */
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

/*
 * Wrap the test in IS TRUE.  AND goes on after a null, and would run the expression
 * that the test is there to guard.
 */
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
 * Return key_tests, which has a test for each of the index scan's clauses, together
 * with the tests of the index's predicate, in an order that is safe to run.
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

	Assert(list_length(key_tests) == source->biss_NumScanKeys);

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

		/*
		 * A null test that the keys imply is on a part of a key, which the reader runs.
		 */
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
