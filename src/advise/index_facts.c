/*
 * Reading what the catalogs and the statistics say of a table's indexes.
 *
 * Opening an index would wait for REINDEX and other DDL.  As we hold no lock, it can vanish
 * between any two lookups.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/itup.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "advise/index_facts.h"
#include "common/stop_event.h"
#include "compat/heap.h"
#include "warm/columns.h"
#include "warm/vetting.h"

/* For an expression's value, of which we read no statistics. */
#define EXPRESSION_BYTES 16

/* How full splits leave a btree's leaves. */
#define USUAL_FILL 0.7

/* Is it one of the indexes that decide whether an update is HOT or WARM? */
static bool
concerns_updates(const FormData_pg_index *index, Oid method)
{
	const IndexAmRoutine *routine = GetIndexAmRoutineByAmId(method, true);

	return index->indislive && routine != NULL && !compat_method_summarizes(routine);
}

/* NULL for an expression, or for a column that came after the table was read. */
static const ColumnFacts *
column_numbered(const TableFacts *table, AttrNumber number)
{
	return number > 0 && number <= table->column_count ? &table->columns[number] : NULL;
}

static double
tuple_bytes(const TableFacts *table, const FormData_pg_index *index)
{
	double bytes = sizeof(IndexTupleData);

	for (int i = 0; i < index->indnatts; i++)
	{
		const ColumnFacts *column = column_numbered(table, index->indkey.values[i]);

		bytes += column != NULL ? column->width : EXPRESSION_BYTES;
	}
	return (double) MAXALIGN((Size) Max(bytes, sizeof(IndexTupleData) + 1));
}

/*
 * A btree's new entry goes after those with its key, so there are no more places to insert
 * at than keys.  Where a column ascends, only the columns before it spread new keys out.
 */
static void
count_places(IndexFacts *facts, const TableFacts *table, const FormData_pg_index *index)
{
	double rows = Max(table->rows * facts->held, 1);
	double keys = 1;
	double new_places = -1;

	for (int i = 0; i < index->indnkeyatts; i++)
	{
		const ColumnFacts *column = column_numbered(table, index->indkey.values[i]);

		if (column != NULL && column->ascends && new_places < 0)
			new_places = keys;
		keys = Min(keys * (column != NULL ? column->distinct : rows), rows);
	}
	facts->distinct_keys = facts->is_unique ? rows : keys;
	facts->old_key_pages = facts->new_key_pages = facts->pages;
	if (facts->method == BTREE_AM_OID)
	{
		facts->old_key_pages = Min(facts->pages, facts->distinct_keys);
		facts->new_key_pages =
			new_places < 0 ? facts->old_key_pages : Min(facts->pages, new_places);
	}
}

/* counted_rows is the table's reltuples, which was counted along with the index's. */
static void
work_out_size(IndexFacts *facts, const TableFacts *table,
			  const FormData_pg_class *class, double counted_rows)
{
	double counted_entries;

	facts->held = facts->is_partial ? share_of(class->reltuples, counted_rows) : 1;
	facts->entries = facts->is_ready && facts->method != BRIN_AM_OID ? facts->held : 0;

	counted_entries = counted_rows * facts->held;
	facts->stored_bytes = (facts->tuple_bytes + sizeof(ItemIdData)) / USUAL_FILL;
	if (counted_entries > 0 && class->relpages > 2)
		facts->stored_bytes = (double) class->relpages * BLCKSZ / counted_entries;
	facts->pages = Max(table->rows * facts->held * facts->stored_bytes / BLCKSZ, 1);
}

/* The rows that pass the tests for null with which the predicate begins, if any (W1). */
static double
computed_share(const TableFacts *table, HeapTuple index_row)
{
	Node *predicate = warm_stored_definition(index_row, Anum_pg_index_indpred);
	List *clauses = make_ands_implicit((Expr *) predicate);
	double share = 1;
	ListCell *cell;

	foreach(cell, clauses)
	{
		const NullTest *test = lfirst(cell);
		const ColumnFacts *column;

		if (!IsA(test, NullTest) || !IsA(test->arg, Var))
			break;
		column = column_numbered(table, ((const Var *) test->arg)->varattno);
		if (column != NULL && column->null_share >= 0)
			share *= test->nulltesttype == IS_NULL ? column->null_share :
													 1 - column->null_share;
	}
	return share;
}

static bool
reads_large_value(const TableFacts *table, HeapTuple index_row)
{
	Bitmapset *columns = NULL;
	int member = -1;

	pull_varattnos(warm_stored_definition(index_row, Anum_pg_index_indexprs), 1,
				   &columns);
	pull_varattnos(warm_stored_definition(index_row, Anum_pg_index_indpred), 1,
				   &columns);
	while ((member = bms_next_member(columns, member)) >= 0)
	{
		const ColumnFacts *column =
			column_numbered(table, (AttrNumber) MEMBER_COLUMN(member));

		if (column != NULL && column->is_large)
			return true;
	}
	return false;
}

/* Could comparing two of its keys run a user's function? */
static bool
may_compare_by_users_code(HeapTuple index_row)
{
	bool isnull;
	const oidvector *classes = (const oidvector *) DatumGetPointer(
		SysCacheGetAttr(INDEXRELID, index_row, Anum_pg_index_indclass, &isnull));

	for (int i = 0; i < classes->dim1; i++)
	{
		Oid type;

		if (classes->values[i] >= FirstNormalObjectId)
			return true;
		type = get_opclass_input_type(classes->values[i]);
		if (type == RECORDOID || (IsPolymorphicType(type) && type != ANYENUMOID))
			return true;
	}
	return false;
}

static const char *
name_to_show(const TableFacts *table, const FormData_pg_class *class)
{
	const char *name = NameStr(class->relname);
	bool is_visible = RelnameGetRelid(name) == class->oid;

	return quote_qualified_identifier(is_visible ? NULL : table->name.schema, name);
}

/* NULL if the index is gone, or has no bearing on updates. */
static IndexFacts *
read_index(const TableFacts *table, HeapTuple index_row, double counted_rows)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(index_row);
	HeapTuple class_row;
	Form_pg_class class;
	IndexFacts *facts;

	STOP_EVENT("advice-before-index");
	class_row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(index->indexrelid));
	if (class_row == NULL)
		return NULL;
	class = (Form_pg_class) GETSTRUCT(class_row);
	if (!concerns_updates(index, class->relam))
		return NULL;

	facts = palloc0(sizeof(IndexFacts));
	facts->name = name_to_show(table, class);
	facts->method = class->relam;
	facts->rules = warm_index_rules(class->relam, index_row);
	facts->keys = warm_definition_columns(index_row, index->indnkeyatts);
	facts->is_trusted = warm_functions_are_trusted(facts->rules.vetted);
	facts->is_ready = index->indisready;
	facts->is_partial = !heap_attisnull(index_row, Anum_pg_index_indpred, NULL);
	facts->is_plain =
		!facts->is_partial && heap_attisnull(index_row, Anum_pg_index_indexprs, NULL);
	facts->is_unique = index->indisunique;
	facts->is_sortable = class->relam == BTREE_AM_OID && index->indisvalid &&
						 !index->indisexclusion &&
						 !may_compare_by_users_code(index_row);
	facts->reads_large_value = facts->rules.obstacle == WARM_OBSTACLE_NONE &&
							   reads_large_value(table, index_row);
	facts->computed = computed_share(table, index_row);
	facts->tuple_bytes = tuple_bytes(table, index);
	work_out_size(facts, table, class, counted_rows);
	count_places(facts, table, index);
	return facts;
}

/* The table's IndexFacts.  Adds the indexes' scans to *scans. */
List *
index_facts_read(const TableFacts *table, double counted_rows, double *scans)
{
	Relation catalog = table_open(IndexRelationId, AccessShareLock);
	List *indexes = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_index_indrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table->oid));
	scan = systable_beginscan(catalog, IndexIndrelidIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Datum oid = ObjectIdGetDatum(((Form_pg_index) GETSTRUCT(row))->indexrelid);
		IndexFacts *facts = read_index(table, row, counted_rows);

		*scans +=
			(double) DatumGetInt64(DirectFunctionCall1(pg_stat_get_numscans, oid));
		if (facts != NULL)
			indexes = lappend(indexes, facts);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return indexes;
}
