/*
 * Comparing versions column by column, without detoasting.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "warm/columns.h"
#include "warm/vetting.h"

/* Compare one column's stored bytes.  The whole row, column 0, always differs. */
static bool
same_column(TupleDesc desc, HeapTuple a, HeapTuple b, int attnum)
{
	Datum a_value;
	Datum b_value;
	bool a_null;
	bool b_null;

	if (attnum <= 0)
		return false;
	a_value = heap_getattr(a, attnum, desc, &a_null);
	b_value = heap_getattr(b, attnum, desc, &b_null);
	if (a_null || b_null)
		return a_null == b_null;
	return warm_same_value(TupleDescAttr(desc, attnum - 1), a_value, b_value);
}

/* Do the two versions have the same stored bytes in all these columns? */
bool
warm_same_columns(TupleDesc desc, HeapTuple a, HeapTuple b, const Bitmapset *columns)
{
	int member = -1;

	while ((member = bms_next_member(columns, member)) >= 0)
		if (!same_column(desc, a, b, MEMBER_COLUMN(member)))
			return false;
	return true;
}

/* Is any of these columns stored out of line? */
bool
warm_any_column_toasted(TupleDesc desc, HeapTuple version, const Bitmapset *columns)
{
	int member = -1;

	if (!HeapTupleHasExternal(version))
		return false;

	while ((member = bms_next_member(columns, member)) >= 0)
	{
		int attnum = MEMBER_COLUMN(member);
		Datum value;
		bool isnull;

		if (attnum <= 0)
			return true;
		if (TupleDescAttr(desc, attnum - 1)->attlen != -1)
			continue;
		value = heap_getattr(version, attnum, desc, &isnull);
		if (!isnull && VARATT_IS_EXTERNAL(DatumGetPointer(value)))
			return true;
	}
	return false;
}

/*
 * An index's expressions and predicate, to be walked.
 *
 * This reads the pg_index row, because the relcache simplifies expressions first, which
 * runs the owner's functions as the current user.
 */
static Node *
definition_of(HeapTuple pg_index_row)
{
	Node *expressions = warm_stored_definition(pg_index_row, Anum_pg_index_indexprs);
	Node *predicate = warm_stored_definition(pg_index_row, Anum_pg_index_indpred);

	return (Node *) list_make2(expressions, predicate);
}

/*
 * The table columns that an index names in its first attribute_count attributes, its
 * expressions and its predicate.
 */
Bitmapset *
warm_definition_columns(HeapTuple pg_index_row, int attribute_count)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(pg_index_row);
	Bitmapset *columns = NULL;

	Assert(attribute_count >= index->indnkeyatts && attribute_count <= index->indnatts);
	for (int i = 0; i < attribute_count; i++)
	{
		AttrNumber attnum = index->indkey.values[i];

		if (attnum != InvalidAttrNumber)
			columns = bms_add_member(columns, COLUMN_MEMBER(attnum));
	}
	pull_varattnos(definition_of(pg_index_row), 1, &columns);
	return columns;
}

/* Every column that the index reads, as in the set that heap_update consults. */
Bitmapset *
warm_index_columns(Relation index)
{
	return warm_definition_columns(index->rd_indextuple,
								   IndexRelationGetNumberOfAttributes(index));
}

/*
 * The columns that can change the index's entry.  For a vetted index this spares parsing
 * the definition, though it may omit a column that simplifying has taken out.
 */
Bitmapset *
warm_index_inputs(Relation index)
{
	Bitmapset *columns = NULL;

	if (!warm_index_computes(index) || !warm_index_is_vetted(index))
		return warm_index_columns(index);
	for (int i = 0; i < IndexRelationGetNumberOfAttributes(index); i++)
	{
		AttrNumber attnum = index->rd_index->indkey.values[i];

		if (attnum != InvalidAttrNumber)
			columns = bms_add_member(columns, COLUMN_MEMBER(attnum));
	}
	pull_varattnos((Node *) RelationGetIndexExpressions(index), 1, &columns);
	pull_varattnos((Node *) RelationGetIndexPredicate(index), 1, &columns);
	return columns;
}

/* A walker for warm_detoasted_columns(). */
static bool
add_detoasted_columns(Node *node, void *columns)
{
	if (node == NULL || (IsA(node, NullTest) && IsA(((NullTest *) node)->arg, Var)))
		return false;
	if (!IsA(node, Var))
		return expression_tree_walker(node, add_detoasted_columns, columns);
	if (((Var *) node)->varattno > 0 && get_typlen(((Var *) node)->vartype) == -1)
		*(Bitmapset **) columns = bms_add_member(
			*(Bitmapset **) columns, COLUMN_MEMBER(((Var *) node)->varattno));
	return false;
}

/* The columns that an index's expressions and predicate may detoast.  A null test does not. */
Bitmapset *
warm_detoasted_columns(HeapTuple pg_index_row)
{
	Bitmapset *columns = NULL;

	(void) add_detoasted_columns(definition_of(pg_index_row), (void *) &columns);
	return columns;
}
