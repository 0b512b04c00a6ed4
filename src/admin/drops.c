/*
 * Keeping users' tables from being dropped along with the extension; see README.md.
 *
 * An event trigger moves the extension out of the way of DROP SCHEMA and DROP OWNED.  A
 * hook refuses any cascade that still reaches the access method.  Another hook lets a
 * restore create the extension in pg_catalog, where the trigger may have moved it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_am.h"
#include "catalog/pg_authid_d.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_shdepend.h"
#include "commands/defrem.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "admin/drops.h"
#include "compat/admin.h"

typedef struct ExtensionRow
{
	Oid oid; /* InvalidOid if the extension is not installed */
	Oid schema;
	Oid owner;
} ExtensionRow;

static object_access_hook_type next_access_hook = NULL;
static ProcessUtility_hook_type next_utility;

/*
 * Our row of pg_extension.  Here and below, a NULL snapshot stands for the catalog's.
 */
static ExtensionRow
extension_row_read(Snapshot snapshot)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	ExtensionRow extension = {InvalidOid};
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("thermos"));
	scan = systable_beginscan(catalog, ExtensionNameIndexId, true, snapshot, 1, &key);
	row = systable_getnext(scan);
	if (HeapTupleIsValid(row))
	{
		Form_pg_extension form = (Form_pg_extension) GETSTRUCT(row);

		extension = (ExtensionRow){form->oid, form->extnamespace, form->extowner};
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return extension;
}

static ObjectAddress *
new_address(Oid class, Oid object)
{
	ObjectAddress *address = palloc(sizeof(ObjectAddress));

	ObjectAddressSet(*address, class, object);
	return address;
}

/* The addresses of all objects that have a dependency of this type on the object. */
static List *
dependents_of(Oid class, Oid object, char type, Snapshot snapshot)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	List *dependents = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(class));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, snapshot,
							  lengthof(keys), keys);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_depend form = (Form_pg_depend) GETSTRUCT(row);

		if (form->deptype == type)
			dependents = lappend(dependents, new_address(form->classid, form->objid));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return dependents;
}

/* The addresses of the extension itself and of its members. */
static List *
extension_objects(Oid extension, Snapshot snapshot)
{
	return lcons(
		new_address(ExtensionRelationId, extension),
		dependents_of(ExtensionRelationId, extension, DEPENDENCY_EXTENSION, snapshot));
}

static Oid
owner_of_schema(Oid schema)
{
	HeapTuple row = SearchSysCache1(NAMESPACEOID, ObjectIdGetDatum(schema));
	Oid owner;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "the schema of extension thermos has vanished");
	owner = ((Form_pg_namespace) GETSTRUCT(row))->nspowner;
	ReleaseSysCache(row);
	return owner;
}

/* Nobody can drop pg_catalog, and it is on every search path. */
static void
move_to_catalog(const ExtensionRow *extension)
{
	char *old_schema = get_namespace_name(extension->schema);

	(void) AlterExtensionNamespace("thermos", "pg_catalog", NULL);
	ereport(NOTICE,
			(errmsg("extension \"thermos\" has moved from schema \"%s\" to pg_catalog",
					old_schema),
			 errdetail("Its tables would be dropped with it.")));
}

/* DROP OWNED never applies to the bootstrap superuser. */
static void
give_to_bootstrap_superuser(const ExtensionRow *extension)
{
	ListCell *cell;

	foreach(cell, extension_objects(extension->oid, NULL))
		compat_reassign_object(lfirst(cell), extension->owner, BOOTSTRAP_SUPERUSERID);
	ereport(NOTICE, (errmsg("extension \"thermos\" now belongs to role \"%s\"",
							GetUserNameFromId(BOOTSTRAP_SUPERUSERID, false)),
					 errdetail("Its tables would be dropped with it.")));
}

/*
 * Run the step as the bootstrap superuser, if the user has the privileges of owner.
 * Without them the server is about to refuse the DROP anyway.  The step runs no code of
 * any user's.
 *
 * The extension's owner can add functions to it.  If that is no superuser, they must not
 * reach pg_catalog or become a superuser's, so the DROP is left for the hook to refuse.
 */
static void
step_aside(void (*step)(const ExtensionRow *), const ExtensionRow *extension, Oid owner)
{
	int security;
	Oid user;

	if (!has_privs_of_role(GetUserId(), owner))
		return;
	if (!superuser_arg(extension->owner))
		return;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID,
						   security | SECURITY_LOCAL_USERID_CHANGE);
	step(extension);
	CommandCounterIncrement();
	SetUserIdAndSecContext(user, security);
}

static void
before_drop_schema(const DropStmt *drop, const ExtensionRow *extension)
{
	if (extension->schema != PG_CATALOG_NAMESPACE &&
		list_member(drop->objects, makeString(get_namespace_name(extension->schema))))
		step_aside(move_to_catalog, extension, owner_of_schema(extension->schema));
}

static bool
drops_objects_of(const DropOwnedStmt *drop, Oid role)
{
	ListCell *cell;

	foreach(cell, drop->roles)
	{
		const RoleSpec *name = lfirst_node(RoleSpec, cell);

		if (name->roletype != ROLESPEC_PUBLIC && get_rolespec_oid(name, true) == role)
			return role != BOOTSTRAP_SUPERUSERID;
	}
	return false;
}

static void
before_drop_owned(const DropOwnedStmt *drop, const ExtensionRow *extension)
{
	Oid schema_owner = owner_of_schema(extension->schema);

	if (drops_objects_of(drop, schema_owner))
		step_aside(move_to_catalog, extension, schema_owner);
	if (drops_objects_of(drop, extension->owner))
		step_aside(give_to_bootstrap_superuser, extension, extension->owner);
}

/*
 * Frameworks empty a schema by dropping every view that pg_views lists there.  The
 * server would refuse the whole command because of ours, so ours is taken off the
 * list.  The server runs a parse tree that it may change, never a cached one.
 */
static void
before_drop_view(DropStmt *drop, const ExtensionRow *extension)
{
	ListCell *cell;

	foreach(cell, drop->objects)
	{
		RangeVar *name = makeRangeVarFromNameList(lfirst(cell));
		Oid view = RangeVarGetRelid(name, NoLock, true);

		if (!OidIsValid(view) ||
			getExtensionOfObject(RelationRelationId, view) != extension->oid)
			continue;
		ereport(NOTICE,
				(errmsg("view \"%s\" is part of extension \"thermos\", skipping",
						name->relname)));
		drop->objects = foreach_delete_current(drop->objects, cell);
	}
}

PG_FUNCTION_INFO_V1(thermos_before_drop);

/*
 * The event trigger.  It runs before the command has looked at anything, and needs no
 * preloading.  If the command then fails, what was done here is rolled back with it.
 */
Datum
thermos_before_drop(PG_FUNCTION_ARGS)
{
	ExtensionRow extension = extension_row_read(NULL);
	Node *command;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("thermos_before_drop() is an event trigger"),
						errhint("It cannot be called directly.")));
	command = ((EventTriggerData *) fcinfo->context)->parsetree;

	/* Our own update scripts mean what they say. */
	if (!OidIsValid(extension.oid) ||
		(creating_extension && CurrentExtensionObject == extension.oid))
		PG_RETURN_VOID();

	if (IsA(command, DropOwnedStmt))
		before_drop_owned((DropOwnedStmt *) command, &extension);
	else if (IsA(command, DropStmt))
	{
		DropStmt *drop = (DropStmt *) command;

		if (drop->removeType == OBJECT_SCHEMA)
			before_drop_schema(drop, &extension);
		else if (drop->removeType == OBJECT_VIEW)
			before_drop_view(drop, &extension);
	}
	PG_RETURN_VOID();
}

/* The server locks everything that a command will drop before it drops anything. */
static bool
is_being_dropped(Oid class, Oid object)
{
	LOCKTAG tag;

	if (class == RelationRelationId)
		SET_LOCKTAG_RELATION(tag, MyDatabaseId, object);
	else
		SET_LOCKTAG_OBJECT(tag, MyDatabaseId, class, object, 0);
	return compat_lock_is_mine(&tag, AccessExclusiveLock);
}

/* Only DROP OWNED keeps pg_shdepend open for writing while it drops objects. */
static bool
command_is_drop_owned(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, InvalidOid, SharedDependRelationId);
	return compat_lock_is_mine(&tag, RowExclusiveLock);
}

static bool
is_listed(const List *objects, Oid class, Oid object)
{
	const ListCell *cell;

	foreach(cell, objects)
	{
		const ObjectAddress *address = lfirst(cell);

		if (address->classId == class && address->objectId == object)
			return true;
	}
	return false;
}

/* Does the object depend on something that is being dropped, and is not one of ours? */
static bool
is_reached_from_outside(const ObjectAddress *object, const List *ours, Snapshot before)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	bool is_reached = false;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object->classId));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object->objectId));
	scan = systable_beginscan(catalog, DependDependerIndexId, true, before,
							  lengthof(keys), keys);
	while (!is_reached && HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_depend form = (Form_pg_depend) GETSTRUCT(row);

		is_reached = !is_listed(ours, form->refclassid, form->refobjid) &&
					 is_being_dropped(form->refclassid, form->refobjid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return is_reached;
}

static bool
extension_is_reached_by_cascade(Oid extension, Snapshot before)
{
	List *ours = extension_objects(extension, before);
	ListCell *cell;

	foreach(cell, ours)
	{
		if (is_reached_from_outside(lfirst(cell), ours, before))
			return true;
	}
	return false;
}

/*
 * Raises an error unless the command drops the table's schema, or all that its owner
 * has.  dropped_owner is InvalidOid if no such role is known.
 */
static void
require_own_reason_to_drop(Oid table, Oid dropped_owner, Snapshot before)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, before, 1, &key);
	row = systable_getnext(scan);
	if (HeapTupleIsValid(row))
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(row);

		if (!is_being_dropped(NamespaceRelationId, form->relnamespace) &&
			form->relowner != dropped_owner)
			ereport(
				ERROR,
				(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				 errmsg(
					 "cannot drop extension \"thermos\" by cascade, because table \"%s\" uses it",
					 NameStr(form->relname)),
				 errdetail("Nothing was dropped."),
				 errhint(
					 "Run ALTER EXTENSION thermos UPDATE, or give the extension another schema or owner first.")));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* All that others have committed, without what this command has deleted. */
static Snapshot
push_snapshot_before_command(void)
{
	CommandId command = GetActiveSnapshot()->curcid;

	PushCopiedSnapshot(GetLatestSnapshot());
	GetActiveSnapshot()->curcid = command;
	return GetActiveSnapshot();
}

/*
 * Refuse a cascade that reaches users' tables through the access method.
 *
 * This catches what the event trigger does not see: a database whose extension has not
 * been updated, a trigger that is disabled, a schema that goes with another extension.
 * The library may be loaded only in the middle of such a command, as the first thermos
 * table is dropped.  The access method is dropped after its tables, so the check is
 * made then, and its error brings the tables back.
 *
 * By then the command's text is out of reach.  Its locks tell what it drops, and its
 * snapshot still shows the catalogs as they were.
 */
static void
check_drop_of_access_method(Oid method)
{
	Snapshot before = push_snapshot_before_command();
	ExtensionRow extension = extension_row_read(before);
	bool by_cascade = extension_is_reached_by_cascade(extension.oid, before);
	ListCell *cell;

	/* If it is neither, the command names the extension. */
	if (by_cascade || command_is_drop_owned())
	{
		foreach(cell, dependents_of(AccessMethodRelationId, method, DEPENDENCY_NORMAL,
									before))
			require_own_reason_to_drop(((ObjectAddress *) lfirst(cell))->objectId,
									   by_cascade ? InvalidOid : extension.owner,
									   before);
	}
	PopActiveSnapshot();
}

static void
at_object_access(ObjectAccessType access, Oid class, Oid object, int part,
				 void *argument)
{
	if (next_access_hook != NULL)
		next_access_hook(access, class, object, part, argument);

	if (access == OAT_DROP && class == AccessMethodRelationId &&
		object == get_am_oid("thermos", true))
		check_drop_of_access_method(object);
}

void
drop_check_init(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = at_object_access;
}

/*
 * Is this CREATE EXTENSION, or pg_upgrade, creating pg_stat_thermos?
 *
 * The server lets a view be moved to pg_catalog, but not be created there.  Once the
 * extension has moved there, a restore or pg_upgrade has to do just that.  Both create
 * our C functions first, which loads the library, so the hook is in place in time.
 */
static bool
installs_our_view(const Node *command)
{
	const RangeVar *view;

	if (!IsA(command, ViewStmt) || !(creating_extension || IsBinaryUpgrade))
		return false;
	view = ((const ViewStmt *) command)->view;
	return strcmp(view->relname, "pg_stat_thermos") == 0 && superuser();
}

static void
run_utility(PlannedStmt *statement, const char *text, bool is_read_only,
			ProcessUtilityContext context, ParamListInfo parameters,
			QueryEnvironment *environment, DestReceiver *receiver,
			QueryCompletion *completion)
{
	bool is_ours = installs_our_view(statement->utilityStmt);
	int settings_level = 0;

	if (is_ours)
	{
		settings_level = NewGUCNestLevel();
		(void) set_config_option("allow_system_table_mods", "on", PGC_SUSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	}
	next_utility(statement, text, is_read_only, context, parameters, environment,
				 receiver, completion);
	if (is_ours)
		AtEOXact_GUC(true, settings_level);
}

void
catalog_home_init(void)
{
	next_utility =
		ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = run_utility;
}
