/*
 * Comparing versions column by column, without detoasting.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "warm/columns.h"
#include "warm/vetting.h"

/* The whole row, column 0, always counts as changed. */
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
 * Every column that the index's keys, included columns or predicate name, as in
 * the set that heap_update consults.  The relcache's expressions will not do: it
 * simplifies them first, which runs the owner's functions as the current user.
 */
Bitmapset *
warm_index_columns(Relation index)
{
	Bitmapset *columns = NULL;

	for (int i = 0; i < IndexRelationGetNumberOfAttributes(index); i++)
	{
		AttrNumber attnum = index->rd_index->indkey.values[i];

		if (attnum != InvalidAttrNumber)
			columns = bms_add_member(columns, COLUMN_MEMBER(attnum));
	}
	pull_varattnos(warm_index_definition(index, Anum_pg_index_indexprs), 1, &columns);
	pull_varattnos(warm_index_definition(index, Anum_pg_index_indpred), 1, &columns);
	return columns;
}
