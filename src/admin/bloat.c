/*
 * Measuring what awaits vacuum.  thermos_bloat gives pgstattuple's figures for a table,
 * which that gives for heap tables only, and thermos_backlog samples its indexes.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/heapam.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_authid_d.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "admin/relam.h"
#include "compat/admin.h"
#include "compat/server.h"
#include "stale/backlog.h"
#include "stats/result_row.h"
#include "warm/chain.h"
#include "warm/marks.h"

typedef struct Versions
{
	int64 count;
	int64 bytes;
} Versions;

typedef struct Space
{
	BlockNumber pages;
	Versions live;
	Versions dead;
	int64 free_bytes;
	int64 live_suspects;
} Space;

/* No row's contents are shown, but their number is, even under row security. */
static void
require_right_to_measure(Relation table)
{
	if (!compat_user_owns_relation(RelationGetRelid(table)) &&
		!has_privs_of_role(GetUserId(), ROLE_PG_STAT_SCAN_TABLES))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied to measure \"%s\"",
							   RelationGetRelationName(table)),
						errhint("Its owner and members of pg_stat_scan_tables may.")));
}

static void
require_readable_pages(Relation table)
{
	const char *name = RelationGetRelationName(table);

	if (!RELKIND_HAS_TABLE_AM(table->rd_rel->relkind))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("cannot measure \"%s\"", name),
						errdetail_relkind_not_supported(table->rd_rel->relkind),
						errhint("Name a table, a partition or a materialized view.")));
	if (RELATION_IS_OTHER_TEMP(table))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("\"%s\" is a temporary table of another session", name),
						errhint("Measure it in the session that created it.")));
	if (!RelationIsPermanent(table) && RecoveryInProgress())
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("unlogged table \"%s\" has no contents on a standby", name),
				 errhint("Measure it on the primary.")));
	relam_require_heap_pages(table);
}

/* The caller holds a lock on the page.  Work in progress counts as live. */
static void
measure_page(Space *space, Relation table, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	SnapshotData latest;

	InitDirtySnapshot(latest);
	space->free_bytes += PageIsNew(page) ? BLCKSZ : (int64) PageGetExactFreeSpace(page);

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		Versions *kind = &space->dead;
		HeapTupleData version;

		if (!warm_has_version_at(page, offset))
			continue;
		warm_version_at(table, buffer, offset, &version);
		if (HeapTupleSatisfiesVisibility(&version, &latest, buffer))
		{
			kind = &space->live;
			space->live_suspects += warm_is_suspect(version.t_data);
		}
		kind->count++;
		kind->bytes += version.t_len;
	}
}

static Space
measure(Relation table)
{
	Space space = {.pages = RelationGetNumberOfBlocks(table)};
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);

	for (BlockNumber block = 0; block < space.pages; block++)
	{
		Buffer buffer =
			ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, strategy);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		measure_page(&space, table, buffer);
		UnlockReleaseBuffer(buffer);
		CHECK_FOR_INTERRUPTS();
	}
	FreeAccessStrategy(strategy);
	return space;
}

static Datum
percent(int64 part, int64 whole)
{
	return Float8GetDatum(
		whole == 0 ? 0 : rint(10000.0 * (double) part / (double) whole) / 100);
}

static Datum
result_row(FunctionCallInfo call, const Space *space)
{
	int64 bytes = (int64) space->pages * BLCKSZ;
	Datum values[] = {Int64GetDatum(bytes),
					  Int64GetDatum(space->live.count),
					  Int64GetDatum(space->live.bytes),
					  percent(space->live.bytes, bytes),
					  Int64GetDatum(space->dead.count),
					  Int64GetDatum(space->dead.bytes),
					  percent(space->dead.bytes, bytes),
					  Int64GetDatum(space->free_bytes),
					  percent(space->free_bytes, bytes),
					  Int64GetDatum(space->live_suspects)};
	bool isnull[lengthof(values)] = {0};

	return result_row_of(call, values, isnull, lengthof(values));
}

PG_FUNCTION_INFO_V1(thermos_bloat);

Datum
thermos_bloat(PG_FUNCTION_ARGS)
{
	Relation table = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Space space;

	compat_require_fit();
	require_right_to_measure(table);
	require_readable_pages(table);
	space = measure(table);
	relation_close(table, AccessShareLock);
	return result_row(fcinfo, &space);
}

static void
add_backlog_row(ReturnSetInfo *result, Relation table, Relation index)
{
	WarmBacklog backlog = warm_backlog_of_index(table, index, NULL);
	Datum values[] = {ObjectIdGetDatum(RelationGetRelid(index)),
					  Int64GetDatum((int64) backlog.entries),
					  Int64GetDatum((int64) backlog.stale_entries),
					  Int64GetDatum((int64) backlog.empty_leaves)};
	bool isnull[lengthof(values)] = {0};

	tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
}

PG_FUNCTION_INFO_V1(thermos_backlog);

Datum
thermos_backlog(PG_FUNCTION_ARGS)
{
	Relation table = relation_open(PG_GETARG_OID(0), AccessShareLock);
	ListCell *cell;

	compat_require_fit();
	require_right_to_measure(table);
	require_readable_pages(table);
	InitMaterializedSRF(fcinfo, 0);

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (warm_backlog_applies(index))
			add_backlog_row((ReturnSetInfo *) fcinfo->resultinfo, table, index);
		index_close(index, AccessShareLock);
	}
	relation_close(table, AccessShareLock);
	return (Datum) 0;
}
