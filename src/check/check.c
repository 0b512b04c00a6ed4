/*
 * thermos_check(): which tables it reads, for whom, and in what order.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "check/entries.h"
#include "check/gin.h"
#include "common/remote_rows.h"
#include "common/stop_event.h"
#include "common/table.h"
#include "compat/server.h"
#include "sorted/held.h"
#include "warm/rights.h"

#define LEAST_SORT_MEMORY_KB 64

/* Faults that make a table unsafe to read with the server's own routines. */
#define UNSAFE_TO_READ                                                                 \
	((1U << FAULT_UNREADABLE) | (1U << FAULT_DAMAGED_PAGE) |                           \
	 (1U << FAULT_DAMAGED_ROW) | (1U << FAULT_BROKEN_CHAIN) |                          \
	 (1U << FAULT_DAMAGED_INDEX))

static List *
open_valid_indexes(Relation table, Oid kind)
{
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_rel->relam == kind && index->rd_index->indisvalid)
			indexes = lappend(indexes, index);
		else
			index_close(index, AccessShareLock);
	}
	return indexes;
}

static void
check_pages(Check *check, List *entry_checks, List *gin_checks)
{
	BlockNumber block_count = RelationGetNumberOfBlocks(check->table);
	CheckedPage *page = palloc(sizeof(CheckedPage));
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "thermos check page", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);

	for (BlockNumber block = 0; block < block_count; block++)
	{
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		check_page(check, block, page);
		foreach(cell, entry_checks)
			entry_check_page(lfirst(cell), page);
		foreach(cell, gin_checks)
			gin_check_page(lfirst(cell), page);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
}

/* Take a snapshot, sort each index's entries, and read the table once beside them. */
static void
check_pages_and_indexes(Check *check)
{
	List *btrees = open_valid_indexes(check->table, BTREE_AM_OID);
	List *gins = open_valid_indexes(check->table, GIN_AM_OID);
	List *indexes = list_concat_copy(btrees, gins);
	int memory_kb =
		Max(maintenance_work_mem / Max(list_length(indexes), 1), LEAST_SORT_MEMORY_KB);
	List *entry_checks = NIL;
	List *gin_checks = NIL;
	ListCell *cell;

	/* An index owes nothing to a snapshot from before it was valid. */
	check->snapshot = RegisterSnapshot(GetLatestSnapshot());
	check->strategy = GetAccessStrategy(BAS_BULKREAD);

	foreach(cell, btrees)
		entry_checks =
			lappend(entry_checks, entry_check_begin(check, lfirst(cell), memory_kb));
	foreach(cell, gins)
		gin_checks =
			lappend(gin_checks, gin_check_begin(check, lfirst(cell), memory_kb));
	STOP_EVENT("check-after-indexes");
	check_pages(check, entry_checks, gin_checks);
	check_map_past_end(check);

	foreach(cell, entry_checks)
		entry_check_end(lfirst(cell));
	foreach(cell, gin_checks)
		gin_check_end(lfirst(cell));
	foreach(cell, indexes)
		index_close(lfirst(cell), AccessShareLock);
	UnregisterSnapshot(check->snapshot);
}

/* Returns a bit for each kind of fault found. */
static uint32
check_one_table(Check check)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "thermos check",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);

	check_pages_and_indexes(&check);
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(context);
	return check.faults_seen;
}

/* As in amcheck, the indexes' comparison functions too run as the table's owner. */
static void
check_table_and_toast(ReturnSetInfo *result, Relation table, bool is_partition)
{
	Check check = {.result = result, .table = table, .name_table = is_partition};
	SavedRights saved;

	warm_become_owner(table->rd_rel->relowner, true, &saved);
	if (OidIsValid(table->rd_rel->reltoastrelid))
	{
		Relation toast = relation_open(table->rd_rel->reltoastrelid, AccessShareLock);
		Check toast_check = {.result = result, .table = toast, .name_table = true};

		check.toast_is_damaged = (check_one_table(toast_check) & UNSAFE_TO_READ) != 0;
		relation_close(toast, AccessShareLock);
	}
	check_one_table(check);
	warm_restore_rights(&saved);
}

/* Says at the given level why a relation cannot be checked, if so. */
static bool
is_checkable(Relation table, int level)
{
	const char *name = RelationGetRelationName(table);

	/* A sequence has heap's routine too. */
	if (!RELKIND_HAS_TABLE_AM(table->rd_rel->relkind) ||
		(!is_thermos_table(table) && table->rd_tableam != heap_routine))
		ereport(level, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("cannot check \"%s\"", name),
						errdetail("It is not a thermos or heap table."),
						errhint("To check an index, name its table.")));
	else if (RELATION_IS_OTHER_TEMP(table))
		ereport(level, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot check \"%s\"", name),
						errdetail("It is a temporary table of another session."),
						errhint("Check it from that session.")));
	else if (!RelationIsPermanent(table) && RecoveryInProgress())
		ereport(level, (errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
						errmsg("cannot check \"%s\"", name),
						errdetail("A standby has no copy of an unlogged table."),
						errhint("Check it on the primary.")));
	else
		return true;
	return false;
}

/* Partitions, or a hypertable's chunks: the right to read the parent covers their rows. */
static void
check_partitions(ReturnSetInfo *result, Relation parent)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(RelationGetRelid(parent), AccessShareLock, NULL))
	{
		Relation table = relation_open(lfirst_oid(cell), NoLock);

		if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE &&
			is_checkable(table, NOTICE))
			check_table_and_toast(result, table, true);
		relation_close(table, NoLock);
	}
}

static void
check_compressed_tables(ReturnSetInfo *result, Relation hypertable)
{
	ListCell *cell;

	foreach(cell, compressed_tables_of(RelationGetRelid(hypertable)))
	{
		/* Decompressing a chunk drops the table. */
		Relation table = try_relation_open(lfirst_oid(cell), AccessShareLock);

		if (table == NULL)
			continue;
		if (is_checkable(table, NOTICE))
			check_table_and_toast(result, table, true);
		relation_close(table, AccessShareLock);
	}
}

/* The result tells of every row, so the caller must be allowed to read them all. */
static void
require_right_to_read(Relation table)
{
	AclResult right =
		pg_class_aclcheck(RelationGetRelid(table), GetUserId(), ACL_SELECT);

	if (right != ACLCHECK_OK)
		aclcheck_error(right, get_relkind_objtype(table->rd_rel->relkind),
					   RelationGetRelationName(table));
	if (check_enable_rls(RelationGetRelid(table), InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to check \"%s\"",
						RelationGetRelationName(table)),
				 errdetail("Row-level security may hide some of its rows from you."),
				 errhint("Check it as a role that bypasses row-level security.")));
}

/* An empty result must not pass for a verdict on rows that were never read. */
static void
tell_of_rows_elsewhere(Relation table)
{
	const char *name = RelationGetRelationName(table);

	if (table_has_shards(RelationGetRelid(table)))
		ereport(WARNING, (errmsg("skipping the shards of \"%s\"", name),
						  errhint("The program \"thermos check\" checks them.")));
	else if (table->rd_rel->relkind == RELKIND_RELATION &&
			 find_inheritance_children(RelationGetRelid(table), NoLock) != NIL)
		ereport(NOTICE, (errmsg("skipping the inheritance children of \"%s\"", name),
						 errhint("Name each, or run the program \"thermos check\".")));
	else if (compressed_tables_of(RelationGetRelid(table)) != NIL)
		ereport(
			NOTICE,
			(errmsg("skipping the compressed rows of \"%s\"", name),
			 errhint("Name its hypertable, or run the program \"thermos check\".")));
}

PG_FUNCTION_INFO_V1(thermos_check);

Datum
thermos_check(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Relation table = try_relation_open(PG_GETARG_OID(0), AccessShareLock);

	compat_require_fit();
	if (table == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("relation with OID %u does not exist", PG_GETARG_OID(0))));
	require_right_to_read(table);
	held_flush_all();
	InitMaterializedSRF(fcinfo, 0);

	if (table_is_hypertable(RelationGetRelid(table)))
	{
		check_partitions(result, table);
		check_compressed_tables(result, table);
	}
	else
	{
		tell_of_rows_elsewhere(table);
		if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
			check_partitions(result, table);
		else if (is_checkable(table, ERROR))
			check_table_and_toast(result, table, false);
	}

	relation_close(table, AccessShareLock);
	return (Datum) 0;
}
