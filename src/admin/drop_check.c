/*
 * Refusing a cascade that reaches users' tables through the access method.
 *
 * This is for whatever the event trigger does not see: a database whose extension has
 * not been updated, a trigger that is disabled, a schema that goes with another
 * extension.  The library may be loaded only in the middle of such a command, as the
 * first thermos table is dropped.  The access method is dropped after its tables, so
 * the check is made then, and the error brings the tables back.
 *
 * By then the command's text is out of reach, but two things tell what it does.  The
 * server locks everything that it will drop before it drops anything, and the
 * command's snapshot still shows the catalogs as they were.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_shdepend.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "admin/drops.h"
#include "admin/extension_row.h"
#include "compat/lock.h"

static object_access_hook_type next_access_hook = NULL;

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
