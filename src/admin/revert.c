/*
 * thermos_revert: hand a table back to heap, which knows nothing of stale index
 * entries.  README.md in this directory says why these steps remove them all.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/vacuum.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "admin/horizon.h"
#include "admin/leftovers.h"
#include "admin/relam.h"
#include "common/stop_event.h"
#include "compat/admin.h"
#include "compat/server.h"
#include "freeze/stamp.h"
#include "warm/pause.h"

/* How long to wait for old snapshots: before one is known to matter, and after. */
#define FIRST_WAIT_MS 100
#define DEFAULT_WAIT_MS 5000

#define MAX_VACUUMS 5

static bool
index_was_altered(Oid oid)
{
	Relation index = index_open(oid, AccessShareLock);
	bool altered = CheckRelationLockedByMe(index, ShareUpdateExclusiveLock, true);

	index_close(index, AccessShareLock);
	return altered;
}

/*
 * Has this transaction changed the table or an index of it?  Every change leaves a
 * lock, so the locks tell.  The revert's own ShareUpdateExclusiveLock on the table does
 * not count.
 */
static bool
changed_in_this_transaction(Relation table)
{
	bool changed = CheckRelationLockedByMe(table, RowExclusiveLock, false) ||
				   CheckRelationLockedByMe(table, ShareLock, true);
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
		changed |= index_was_altered(lfirst_oid(cell));
	return changed && TransactionIdIsValid(GetTopTransactionIdIfAny());
}

/*
 * A vacuum is not rolled back.  An index that came back by a rollback would
 * keep entries for rows that the vacuum had removed.
 */
static void
require_no_own_changes(Oid oid)
{
	Relation table = table_open(oid, NoLock);

	if (changed_in_this_transaction(table))
		ereport(ERROR,
				(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				 errmsg("cannot revert \"%s\" in a transaction that has changed it",
						RelationGetRelationName(table)),
				 errdetail("Reverting vacuums the table."), errhint("Commit first.")));
	table_close(table, NoLock);
}

/* On return every WARM update of these tables has ended, and none can begin. */
static void
stop_warm_updates(List *tables)
{
	List *tags = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		LOCKTAG *tag = palloc(sizeof(LOCKTAG));

		warm_pause(lfirst_oid(cell));
		SET_LOCKTAG_RELATION(*tag, MyDatabaseId, lfirst_oid(cell));
		tags = lappend(tags, tag);
	}
	WaitForLockersMultiple(tags, ShareLock, false);
}

/*
 * Run thermos's vacuum, inside the caller's transaction.
 *
 * It does not truncate, because that lock would assign an xid and so hold back the
 * horizon.  It uses no parallel workers, which need a real VACUUM command to lead them.
 */
static void
vacuum_table(Relation table, BufferAccessStrategy strategy)
{
	VacuumParams params = {.options = VACOPT_VACUUM,
						   .freeze_min_age = -1,
						   .freeze_table_age = -1,
						   .multixact_freeze_min_age = -1,
						   .multixact_freeze_table_age = -1,
						   .log_min_duration = -1,
						   .index_cleanup = VACOPTVALUE_ENABLED,
						   .truncate = VACOPTVALUE_DISABLED,
						   .nworkers = -1};

	Assert(CheckRelationLockedByMe(table, ShareUpdateExclusiveLock, true));
	Assert(ActiveSnapshotSet());

	table_relation_vacuum(table, &params, strategy);

	/* The cached pg_class row must show the new totals, as it is about to be copied. */
	(void) GetCurrentCommandId(true);
	CommandCounterIncrement();
}

/*
 * Vacuum once, and say whether heap could now read the table.
 *
 * If every snapshot sees every WARM update (no_old_snapshots), it is enough that no
 * chain has an entry too many.  Otherwise an old snapshot may see a version with
 * another key, so no suspect may be left at all.
 */
static bool
vacuum_leaves_clean(Relation table, bool no_old_snapshots)
{
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_VACUUM);
	bool is_clean;

	/* For index expressions: the statement's own snapshot may be unprotected. */
	PushActiveSnapshot(GetLatestSnapshot());
	vacuum_table(table, strategy);
	STOP_EVENT("revert_vacuumed");
	is_clean = no_old_snapshots ? !leftovers_has_stale_entries(table, strategy) :
								  !leftovers_has_suspects(table, strategy);
	PopActiveSnapshot();

	/* Heap would show a load's frozen rows to the snapshots that keep its stamp (B5). */
	is_clean &= !TransactionIdIsValid(stamp_read(table));

	FreeAccessStrategy(strategy);
	return is_clean;
}

static void
refuse_for_old_snapshot(Relation table, const Horizon *horizon)
{
	const char *name = RelationGetRelationName(table);

	ereport(
		ERROR,
		(errcode(ERRCODE_OBJECT_IN_USE),
		 TransactionIdIsValid(stamp_of(table)) ?
			 errmsg("cannot revert \"%s\" while a snapshot is older than its load",
					name) :
			 errmsg(
				 "cannot revert \"%s\" while an old snapshot needs its stale index entries",
				 name),
		 horizon_errdetail(horizon)));
}

/*
 * Wait and vacuum in turn until heap can read the table, or raise an error.  The first
 * wait is short, because an old snapshot is often not in the way.
 */
static void
remove_stale_entries(Relation table, Horizon horizon)
{
	const char *name = RelationGetRelationName(table);
	int patience = LockTimeout > 0 ? LockTimeout : DEFAULT_WAIT_MS;

	if (vacuum_leaves_clean(
			table, horizon_wait(&horizon, table, Min(FIRST_WAIT_MS, patience))))
		return;

	for (int vacuums = 1; vacuums < MAX_VACUUMS; vacuums++)
	{
		if (!horizon_wait(&horizon, table, patience))
			refuse_for_old_snapshot(table, &horizon);
		if (vacuum_leaves_clean(table, true))
			return;

		/* A row that died meanwhile may keep its entries until nobody sees it. */
		horizon_renew(&horizon);
	}

	ereport(
		ERROR,
		(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		 errmsg("cannot revert \"%s\" because vacuum left stale index entries", name),
		 errdetail("Vacuum skips the indexes of a table that is close to wraparound."),
		 errhint(
			 "Run VACUUM and try again, or use ALTER TABLE ... SET ACCESS METHOD heap.")));
}

/* As in VACUUM, index expressions run as the owner and their settings do not last. */
static void
prepare_for_heap(Oid oid, const Horizon *horizon)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "thermos revert", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context = MemoryContextSwitchTo(context);
	Relation table = table_open(oid, NoLock);
	int settings_level = NewGUCNestLevel();
	int security;
	Oid user;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(table->rd_rel->relowner,
						   security | SECURITY_RESTRICTED_OPERATION);
	compat_use_maintenance_search_path();

	remove_stale_entries(table, *horizon);

	AtEOXact_GUC(false, settings_level);
	SetUserIdAndSecContext(user, security);
	table_close(table, NoLock);
	MemoryContextSwitchTo(caller_context);
	MemoryContextDelete(context);
}

static List *
those_with_storage(List *tables)
{
	List *stored = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE)
			stored = lappend_oid(stored, lfirst_oid(cell));
	}
	return stored;
}

PG_FUNCTION_INFO_V1(thermos_revert);

Datum
thermos_revert(PG_FUNCTION_ARGS)
{
	Oid root = PG_GETARG_OID(0);
	List *tables = relam_lock_tables(fcinfo, TO_HEAP, ShareUpdateExclusiveLock);
	List *stored = those_with_storage(tables);
	Horizon horizon;
	ListCell *cell;

	if (tables == NIL)
		PG_RETURN_VOID();

	/*
	 * Thermos's vacuum cannot run on a server that it refuses, so rewrite the tables.
	 * No query on them works there, so the rewrite's lock stops none.
	 */
	if (!compat_server_fits())
	{
		relam_rewrite_as_heap(tables);
		PG_RETURN_VOID();
	}

	foreach(cell, stored)
		require_no_own_changes(lfirst_oid(cell));

	stop_warm_updates(stored);
	horizon = horizon_begin(fcinfo);
	STOP_EVENT("revert_paused");

	foreach(cell, stored)
		prepare_for_heap(lfirst_oid(cell), &horizon);

	/* Parents before their partitions, as queries lock them. */
	foreach(cell, list_concat(list_make1_oid(root), tables))
		LockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
	relam_change(tables, TO_HEAP);
	PG_RETURN_VOID();
}
