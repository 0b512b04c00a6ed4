/*
 * Rebuilding the indexes of a heap table that was given a thermos table's file (D2).
 *
 * A tool that rewrites a table online fills a copy, replays changes on it, and then
 * exchanges the two tables' files in pg_class.  If the copy followed
 * default_table_access_method, a heap table can so receive indexes with stale entries,
 * and would return rows through them.  So a transaction that has updated pg_class looks
 * for such an exchange before it commits.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_am_d.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "build/swapped_files.h"
#include "compat/file.h"
#include "compat/stats.h"
#include "warm/pause.h"

/* A file, and a table that has it or had it. */
typedef struct TableFile
{
	Oid tablespace;
	Oid number;
	Oid table;
} TableFile;

/*
 * The relations that this transaction may have changed in pg_class.  They are of any kind,
 * and most are never opened by thermos, so they get no RelationState.
 */
static List *invalidated = NIL;

static bool
has_updated_pg_class(void)
{
	PgStat_TableStatus *status = compat_table_counts(RelationRelationId);

	return status != NULL && status->trans != NULL;
}

/* Hears of this transaction's changes as each command ends, and of others' too. */
void
swapped_files_note_invalidation(Oid relation)
{
	MemoryContext caller;

	if (relation < FirstNormalObjectId || !IsTransactionState() ||
		!has_updated_pg_class())
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	invalidated = lappend_oid(invalidated, relation);
	MemoryContextSwitchTo(caller);
}

static TableFile *
file_in_row(Form_pg_class row)
{
	TableFile *file = palloc(sizeof(TableFile));

	*file = (TableFile){row->reltablespace, row->relfilenode, row->oid};
	return file;
}

static int
compare_files(const ListCell *a, const ListCell *b)
{
	return memcmp(lfirst(a), lfirst(b), offsetof(TableFile, table));
}

/* Adds the relation's file if it is a heap table's, and this transaction wrote its row. */
static List *
add_heap_file(List *files, Oid relation)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	Form_pg_class form;

	if (!HeapTupleIsValid(row))
		return files;
	form = (Form_pg_class) GETSTRUCT(row);
	if (form->relam == HEAP_TABLE_AM_OID && OidIsValid(form->relfilenode) &&
		(row->t_data->t_infomask & HEAP_UPDATED) != 0 &&
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)))
		files = lappend(files, file_in_row(form));
	ReleaseSysCache(row);
	return files;
}

/* Adds the files that the relation has had as a thermos table, by its rows, old or new. */
static List *
add_thermos_files(List *files, Relation pg_class, Oid relation, Oid thermos)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relation));
	scan = systable_beginscan(pg_class, ClassOidIndexId, true, SnapshotAny, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(row);

		if (form->relam == thermos && !warm_is_repack_copy(form))
			files = lappend(files, file_in_row(form));
	}
	systable_endscan(scan);
	return files;
}

/* The tables in heap_files whose file another table has in thermos_files. */
static List *
receivers(List *heap_files, List *thermos_files)
{
	List *tables = NIL;
	ListCell *given = NULL;
	ListCell *cell;

	list_sort(heap_files, compare_files);
	list_sort(thermos_files, compare_files);
	cell = list_head(heap_files);
	foreach(given, thermos_files)
	{
		while (cell != NULL && compare_files(cell, given) < 0)
			cell = lnext(heap_files, cell);
		/* A table that keeps its own file has been through thermos_revert. */
		if (cell != NULL && compare_files(cell, given) == 0 &&
			((TableFile *) lfirst(cell))->table != ((TableFile *) lfirst(given))->table)
			tables =
				list_append_unique_oid(tables, ((TableFile *) lfirst(cell))->table);
	}
	return tables;
}

static List *
heap_tables_with_thermos_files(List *relations)
{
	Oid thermos = get_table_am_oid("thermos", true);
	List *heap_files = NIL;
	List *thermos_files = NIL;
	Relation pg_class;
	ListCell *cell;

	if (!OidIsValid(thermos))
		return NIL;
	foreach(cell, relations)
		heap_files = add_heap_file(heap_files, lfirst_oid(cell));
	if (heap_files == NIL)
		return NIL;

	pg_class = table_open(RelationRelationId, AccessShareLock);
	foreach(cell, relations)
	{
		CHECK_FOR_INTERRUPTS();
		thermos_files =
			add_thermos_files(thermos_files, pg_class, lfirst_oid(cell), thermos);
	}
	table_close(pg_class, AccessShareLock);
	return receivers(heap_files, thermos_files);
}

/* Before the commit, when other sessions will begin to use the exchanged files. */
void
swapped_files_rebuild_indexes(void)
{
	List *relations;
	ListCell *cell;

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()) || !has_updated_pg_class())
		return;

	/* The last command's changes have not been announced yet. */
	CommandCounterIncrement();
	relations = list_copy(invalidated);
	list_sort(relations, list_oid_cmp);
	list_deduplicate_oid(relations);

	foreach(cell, heap_tables_with_thermos_files(relations))
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		compat_reindex_table(lfirst_oid(cell));
		PopActiveSnapshot();
	}
}

/* The memory goes with the transaction's. */
void
swapped_files_reset(void)
{
	invalidated = NIL;
}
