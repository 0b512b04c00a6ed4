/*
 * The event trigger that takes the extension out of a DROP's way.
 *
 * It runs before the command has looked at anything, and needs no preloading.  If the
 * command then fails, what was done here is rolled back with it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid_d.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "admin/extension_row.h"
#include "compat/owner.h"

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
 * Takes the step if the user has the privileges of owner.  Otherwise the command is
 * about to be refused.  The step itself needs a superuser, and runs no user's code.
 */
static void
step_aside(void (*step)(const ExtensionRow *), const ExtensionRow *extension, Oid owner)
{
	int security;
	Oid user;

	if (!has_privs_of_role(GetUserId(), owner))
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
