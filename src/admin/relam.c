/*
 * Changing a table's access method without rewriting it; see relam.h.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "executor/spi.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "admin/relam.h"
#include "common/remote_rows.h"
#include "compat/admin.h"

static const char *
command_name(RelamTarget target)
{
	return target == TO_THERMOS ? "thermos_convert()" : "thermos_revert()";
}

static const char *
verb(RelamTarget target)
{
	return target == TO_THERMOS ? "convert" : "revert";
}

static const char *
method_name(RelamTarget target)
{
	return target == TO_THERMOS ? "thermos" : "heap";
}

/* The lock keeps DROP EXTENSION from missing a table that is being converted. */
static Oid
lock_thermos_am(void)
{
	LockDatabaseObject(AccessMethodRelationId, get_table_am_oid("thermos", false), 0,
					   AccessShareLock);
	return get_table_am_oid("thermos", false);
}

static void
require_ownership(Oid table)
{
	char *name = get_rel_name(table);

	if (name == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", table)));
	if (!compat_user_owns_relation(table))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(table)),
					   name);
}

static void
require_user_table(Relation table)
{
	const char *name = RelationGetRelationName(table);
	char kind = table->rd_rel->relkind;

	if (kind != RELKIND_RELATION && kind != RELKIND_MATVIEW &&
		kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("cannot change the access method of \"%s\"", name),
						errdetail_relkind_not_supported(kind),
						errhint("Name a table or a materialized view.")));

	if (RelationGetRelid(table) < FirstNormalObjectId || IsSystemRelation(table))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot change the access method of system catalog \"%s\"", name),
			 errhint("System catalogs always use heap.")));

	if (RELATION_IS_OTHER_TEMP(table))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("\"%s\" is a temporary table of another session", name),
						errhint("Change it in the session that created it.")));
}

void
relam_require_heap_pages(Relation table)
{
	Oid current = table->rd_rel->relam;

	if (OidIsValid(current) && current != HEAP_TABLE_AM_OID &&
		current != get_table_am_oid("thermos", false))
		ereport(
			ERROR,
			(errcode(ERRCODE_WRONG_OBJECT_TYPE),
			 errmsg("\"%s\" uses access method \"%s\"", RelationGetRelationName(table),
					get_am_name(current)),
			 errdetail("Only heap and thermos share their files' format."),
			 errhint(
				 "ALTER TABLE ... SET ACCESS METHOD rewrites a table of any kind.")));
}

static bool
must_change(Relation table, RelamTarget target, Oid thermos)
{
	if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE &&
		!COMPAT_PARTITIONED_TABLES_HAVE_AM)
		return false;
	return (table->rd_rel->relam == thermos) != (target == TO_THERMOS);
}

/*
 * Citus passes the ALTER TABLE of run_equivalent_ddl() on to the shards, and would rewrite
 * those that have not changed yet.  They cannot be changed from here: a revert cannot run
 * inside the transaction that Citus opens on their servers.
 */
static void
require_shards_changed(Oid table, RelamTarget target)
{
	if (RELKIND_HAS_STORAGE(get_rel_relkind(table)) && table_has_shards(table) &&
		!shards_all_use(table, method_name(target)))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot %s \"%s\" before its shards", verb(target),
					get_rel_name(table)),
			 errdetail(
				 "Citus keeps its rows in shards, and not all are known to use %s.",
				 method_name(target)),
			 errhint(
				 "Run the program \"thermos %s\", which changes both.  Or first call thermos_%s on the shards, with run_command_on_placements.",
				 verb(target), verb(target))));
}

/* Is this descendant's storage out of our reach?  If so, says where to change it. */
static bool
skip_descendant(Oid oid, RelamTarget target)
{
	if (get_rel_relkind(oid) == RELKIND_FOREIGN_TABLE)
		ereport(NOTICE, (errmsg("skipping foreign %s \"%s\"",
								get_rel_relispartition(oid) ? "partition" : "table",
								get_rel_name(oid)),
						 errhint("Run %s on its own server.", command_name(target))));
	else if (isOtherTempNamespace(get_rel_namespace(oid)))
		ereport(NOTICE, (errmsg("skipping \"%s\", a temporary table of another session",
								get_rel_name(oid)),
						 errhint("Run %s in that session.", command_name(target))));
	else
		return false;
	return true;
}

/* Checks one locked member of the tree, and says whether it must change. */
static bool
examine(Oid oid, bool is_root, RelamTarget target, Oid thermos)
{
	Relation table;
	bool changes;

	if (!is_root && skip_descendant(oid, target))
		return false;

	require_ownership(oid);
	table = relation_open(oid, NoLock);
	require_user_table(table);
	relam_require_heap_pages(table);

	/* An open scan would go on with the callbacks that it began with. */
	CheckTableNotInUse(table, verb(target));

	changes = must_change(table, target, thermos);
	relation_close(table, NoLock);
	require_shards_changed(oid, target);
	return changes;
}

/* Refuses what it can before queueing for a lock that would stop other users. */
static void
lock_root(Oid root, LOCKMODE mode)
{
	Relation table;

	require_ownership(root);
	table = relation_open(root, AccessShareLock);
	require_user_table(table);
	relation_close(table, AccessShareLock);

	LockRelationOid(root, mode);
}

/*
 * Does the call cover the root's descendants?  Unless its second argument says, it covers
 * partitions and chunks, which only hold their parent's rows.  An inheritance child is a
 * table in its own right.
 */
static bool
covers_descendants(FunctionCallInfo fcinfo, RelamTarget target)
{
	Oid root = PG_GETARG_OID(0);

	if (PG_NARGS() > 1)
		return PG_GETARG_BOOL(1);
	if (get_rel_relkind(root) == RELKIND_PARTITIONED_TABLE || table_is_hypertable(root))
		return true;

	if (find_inheritance_children(root, NoLock) != NIL)
		ereport(
			NOTICE,
			(errmsg("skipping the inheritance children of \"%s\"", get_rel_name(root)),
			 errhint("To %s them too, pass children => true.", verb(target))));
	return false;
}

List *
relam_lock_tables(FunctionCallInfo fcinfo, RelamTarget target, LOCKMODE mode)
{
	Oid root = PG_GETARG_OID(0);
	List *tree = list_make1_oid(root);
	List *changing = NIL;
	ListCell *cell;
	Oid thermos;

	PreventCommandIfReadOnly(command_name(target));
	PreventCommandIfParallelMode(command_name(target));

	thermos = lock_thermos_am();
	lock_root(root, mode);
	if (covers_descendants(fcinfo, target))
		tree = find_all_inheritors(root, mode, NULL);

	foreach(cell, tree)
	{
		if (examine(lfirst_oid(cell), lfirst_oid(cell) == root, target, thermos))
			changing = lappend_oid(changing, lfirst_oid(cell));
	}
	if (changing == NIL && RELKIND_HAS_STORAGE(get_rel_relkind(root)))
		ereport(NOTICE, (errmsg("\"%s\" already uses %s", get_rel_name(root),
								method_name(target))));
	return changing;
}

/*
 * Update pg_class.relam.  The tuple lock keeps this from losing an in-place update of
 * the same row, such as vacuum makes.
 */
static void
store_relam(Oid table, Oid relam)
{
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple row = SearchSysCacheLockedCopy1(RELOID, ObjectIdGetDatum(table));
	ItemPointerData locked;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "table %u vanished while locked", table);

	locked = row->t_self;
	((Form_pg_class) GETSTRUCT(row))->relam = relam;
	CatalogTupleUpdate(catalog, &locked, row);
	UnlockTuple(catalog, &locked, InplaceUpdateTupleLock);

	heap_freetuple(row);
	table_close(catalog, RowExclusiveLock);
}

static void
store_dependency(Oid table, Oid relam)
{
	ObjectAddress dependent = {RelationRelationId, table, 0};
	ObjectAddress method = {AccessMethodRelationId, relam, 0};

	deleteDependencyRecordsForClass(RelationRelationId, table, AccessMethodRelationId,
									DEPENDENCY_NORMAL);
	if (OidIsValid(relam))
		recordDependencyOn(&dependent, &method, DEPENDENCY_NORMAL);
}

/*
 * An index's relcache entry may hold callbacks that were chosen for the old access
 * method.
 */
static void
invalidate_indexes(Oid oid)
{
	Relation table = table_open(oid, NoLock);
	ListCell *cell;

	Assert(CheckRelationLockedByMe(table, AccessExclusiveLock, false));

	foreach(cell, RelationGetIndexList(table))
		CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
	table_close(table, NoLock);
}

/*
 * Runs the ALTER TABLE that the change stands for.  After relam_change() it finds
 * nothing to rewrite.  But event triggers, and other extensions' hooks, see it as they
 * would see the real one, and an error of theirs undoes the change.
 */
static void
run_equivalent_ddl(Oid table, RelamTarget target)
{
	char kind = get_rel_relkind(table);
	const char *method = method_name(target);
	char *command;

	/* Citus refuses DEFAULT. */
	if (target == TO_HEAP && kind == RELKIND_PARTITIONED_TABLE &&
		!table_has_shards(table))
		method = "DEFAULT";

	/* This command never recurses, so it needs no ONLY, which TimescaleDB refuses. */
	command =
		psprintf("ALTER %s %s SET ACCESS METHOD %s",
				 kind == RELKIND_MATVIEW ? "MATERIALIZED VIEW" : "TABLE",
				 quote_qualified_identifier(
					 get_namespace_name(get_rel_namespace(table)), get_rel_name(table)),
				 method);

	SPI_connect();
	if (SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run \"%s\"", command);
	SPI_finish();
}

void
relam_rewrite_as_heap(List *tables)
{
	ListCell *cell;

	foreach(cell, tables)
		run_equivalent_ddl(lfirst_oid(cell), TO_HEAP);
}

/* Updating pg_class also invalidates the plans that use the table. */
void
relam_change(List *tables, RelamTarget target)
{
	Oid method = target == TO_THERMOS ? lock_thermos_am() : HEAP_TABLE_AM_OID;
	ListCell *cell;

	foreach(cell, tables)
	{
		Oid table = lfirst_oid(cell);
		Oid relam = method;

		/* Its future partitions follow default_table_access_method again. */
		if (target == TO_HEAP && get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
			relam = InvalidOid;

		store_relam(table, relam);
		store_dependency(table, relam);
		invalidate_indexes(table);
		InvokeObjectPostAlterHook(RelationRelationId, table, 0);
	}
	CommandCounterIncrement();

	foreach(cell, tables)
		run_equivalent_ddl(lfirst_oid(cell), target);
}
