/*
 * Reading what the catalogs and the statistics say of a table.
 *
 * Opening the table would wait for its DDL.  As we hold no lock, it can change or vanish
 * between any two lookups.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_statistic.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "advise/index_facts.h"
#include "advise/table_facts.h"
#include "common/stop_event.h"
#include "compat/advise.h"
#include "room/figures.h"

/* A column ascends if its order and the rows' are correlated at least so well. */
#define ASCENDING_CORRELATION 0.9

#define ROW_OVERHEAD (MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData))

static double
count_of(PGFunction counter, Oid relation)
{
	if (!OidIsValid(relation))
		return 0;
	return (double) DatumGetInt64(
		DirectFunctionCall1(counter, ObjectIdGetDatum(relation)));
}

/* The users' heap and thermos tables that have been written to, as OIDs. */
List *
tables_to_advise(void)
{
	Oid thermos = get_table_am_oid("thermos", false);
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *tables = NIL;
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(row);

		if ((class->relkind == RELKIND_RELATION || class->relkind == RELKIND_MATVIEW) &&
			(class->relam == HEAP_TABLE_AM_OID || class->relam == thermos) &&
			class->oid >= FirstNormalObjectId &&
			class->relpersistence != RELPERSISTENCE_TEMP &&
			(count_of(pg_stat_get_tuples_inserted, class->oid) > 0 ||
			 count_of(pg_stat_get_tuples_updated, class->oid) > 0))
			tables = lappend_oid(tables, class->oid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return tables;
}

/* Adds the names of the table's parents, by partitioning or inheritance, and of theirs. */
static List *
add_ancestors(List *names, Oid table)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	check_stack_depth();
	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Oid parent = ((Form_pg_inherits) GETSTRUCT(row))->inhparent;
		TableName *name = palloc(sizeof(TableName));

		name->schema = get_namespace_name(get_rel_namespace(parent));
		name->table = get_rel_name(parent);
		if (name->schema != NULL && name->table != NULL)
			names = add_ancestors(lappend(names, name), parent);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return names;
}

/* Returns whether ANALYZE has described the column. */
static bool
read_column_statistics(const TableFacts *table, AttrNumber number, ColumnFacts *column)
{
	HeapTuple row = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(table->oid),
									Int16GetDatum(number), BoolGetDatum(false));
	Form_pg_statistic statistics;
	AttStatsSlot slot;

	if (row == NULL)
		return false;
	statistics = (Form_pg_statistic) GETSTRUCT(row);
	column->null_share = statistics->stanullfrac;
	column->width = statistics->stawidth * (1 - column->null_share);
	column->distinct = statistics->stadistinct < 0 ?
						   -statistics->stadistinct * table->rows :
						   statistics->stadistinct;

	/* ANALYZE gathers no values of over a kilobyte, and measures a pointer to TOAST. */
	column->is_large = column->may_be_large && statistics->stakind1 == 0 &&
					   (statistics->stawidth == TOAST_POINTER_SIZE ?
							table->toast_pages > 0 :
							statistics->stawidth > (int) TOAST_TUPLE_THRESHOLD / 2);
	if (get_attstatsslot(&slot, row, STATISTIC_KIND_CORRELATION, InvalidOid,
						 ATTSTATSSLOT_NUMBERS))
	{
		column->ascends =
			column->distinct > 1 && slot.numbers[0] >= ASCENDING_CORRELATION;
		free_attstatsslot(&slot);
	}
	ReleaseSysCache(row);
	return true;
}

/* Would pg_stats show the table to this user? */
static bool
may_read_statistics(Oid table)
{
	bool is_gone = false;

	return pg_class_aclcheck_ext(table, GetUserId(), ACL_SELECT, &is_gone) ==
			   ACLCHECK_OK &&
		   !is_gone && check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
}

/* Without statistics, a column is taken to have its type's usual width, and no order. */
static bool
read_columns(TableFacts *table)
{
	bool may_read = may_read_statistics(table->oid);
	bool is_described = false;

	table->columns = palloc0((table->column_count + 1) * sizeof(ColumnFacts));
	for (AttrNumber number = 1; number <= table->column_count; number++)
	{
		ColumnFacts *column = &table->columns[number];
		HeapTuple row = SearchSysCacheAttNum(table->oid, number);
		Form_pg_attribute attribute;

		if (row == NULL)
			continue;
		attribute = (Form_pg_attribute) GETSTRUCT(row);
		column->name = pstrdup(NameStr(attribute->attname));
		column->width = get_typavgwidth(attribute->atttypid, attribute->atttypmod);
		column->null_share = -1;
		column->distinct = table->rows;
		column->may_be_large = attribute->attstorage == TYPSTORAGE_EXTENDED ||
							   attribute->attstorage == TYPSTORAGE_EXTERNAL;
		ReleaseSysCache(row);

		if (may_read && read_column_statistics(table, number, column))
			is_described = true;
		column->distinct = Max(column->distinct, 1);
		table->row_bytes += column->width;
	}
	return is_described;
}

/* ANALYZE passes over a TOAST table, so each of these figures can be missing. */
static double
live_chunks(const TableFacts *table, Oid toast)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(toast));
	double counted = row != NULL ? ((Form_pg_class) GETSTRUCT(row))->reltuples : 0;
	double replaced = table->chunks_deleted * share_of(table->rows, table->updates);

	return Max(count_of(pg_stat_get_live_tuples, toast), Max(counted, replaced));
}

static void
read_counts(TableFacts *table, Oid toast)
{
	Oid oid = table->oid;

	table->inserts = count_of(pg_stat_get_tuples_inserted, oid);
	table->deletes = count_of(pg_stat_get_tuples_deleted, oid);
	table->updates = count_of(pg_stat_get_tuples_updated, oid);
	table->cold_updates =
		Max(table->updates - count_of(pg_stat_get_tuples_hot_updated, oid), 0);
	table->moved_updates = (double) compat_newpage_updates(oid);
	table->scans = count_of(pg_stat_get_numscans, oid);
	table->chunks_inserted = count_of(pg_stat_get_tuples_inserted, toast);
	table->chunks_deleted = count_of(pg_stat_get_tuples_deleted, toast);
	table->toast_pages = live_chunks(table, toast) / EXTERN_TUPLES_PER_PAGE;
}

/* pg_class has the size that the last vacuum or ANALYZE found, and rows come after it. */
static void
work_out_size(TableFacts *table, const FormData_pg_class *class, bool widths_are_known)
{
	double usable = BLCKSZ * (table->fillfactor > 0 ? table->fillfactor : 100) / 100.0;
	bool was_counted = class->reltuples > 0 && class->relpages > 1;
	double pages_per_row =
		was_counted ? class->relpages / (double) class->reltuples : 0;

	/* Bloat would pass for width, so the types' widths still set a bound. */
	if (!widths_are_known && was_counted)
		table->row_bytes = Max(Min(pages_per_row * usable - ROW_OVERHEAD,
								   Min(4 * table->row_bytes, TOAST_TUPLE_THRESHOLD)),
							   1);
	if (!was_counted)
		pages_per_row = (table->row_bytes + ROW_OVERHEAD) / usable;
	table->pages = Max(table->rows * pages_per_row, 1);
}

/* NULL if the table has been dropped. */
TableFacts *
table_facts_read(Oid oid)
{
	TableFacts *table = palloc0(sizeof(TableFacts));
	HeapTuple row;
	Form_pg_class class;

	STOP_EVENT("advice-before-table");
	row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(oid));
	if (row == NULL)
		return NULL;
	class = (Form_pg_class) GETSTRUCT(row);
	table->name =
		(TableName){get_namespace_name(class->relnamespace), NameStr(class->relname)};
	if (table->name.schema == NULL)
		return NULL;

	table->oid = oid;
	table->names = add_ancestors(list_make1(&table->name), oid);
	table->is_thermos = class->relam != HEAP_TABLE_AM_OID;
	table->is_materialized_view = class->relkind == RELKIND_MATVIEW;
	table->is_logged = class->relpersistence == RELPERSISTENCE_PERMANENT;
	table->has_triggers = class->relhastriggers;
	table->fillfactor = room_own_fillfactor(row);
	table->would_make_room = table->fillfactor == 0;
	table->column_count = class->relnatts;

	/* After a reset, n_live_tup counts only the rows that have come since. */
	table->rows = Max(count_of(pg_stat_get_live_tuples, oid), Max(class->reltuples, 1));
	read_counts(table, class->reltoastrelid);
	work_out_size(table, class, read_columns(table));
	table->indexes = index_facts_read(table, class->reltuples, &table->scans);
	return table;
}
