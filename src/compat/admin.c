/*
 * Giving one object to another role, as REASSIGN OWNED does for all of a role's.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_class.h"
#include "catalog/pg_init_privs.h"
#include "catalog/pg_type.h"
#include "commands/alter.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "compat/admin.h"

/* InvalidOid for a kind of object that has no owner. */
static Oid
owner_of(Relation catalog, const ObjectAddress *object)
{
	AttrNumber column = get_object_attnum_owner(object->classId);
	HeapTuple row;
	bool isnull;

	if (column == InvalidAttrNumber)
		return InvalidOid;
	row = get_catalog_object_by_oid(catalog, get_object_attnum_oid(object->classId),
									object->objectId);
	if (!HeapTupleIsValid(row))
		return InvalidOid;
	return DatumGetObjectId(
		heap_getattr(row, column, RelationGetDescr(catalog), &isnull));
}

/*
 * pg_dump writes a member's privileges as changes to those that it was installed
 * with.  If these named a role that is gone, the dump would not restore.
 */
static void
reassign_initial_privileges(const ObjectAddress *object, Oid old_owner, Oid new_owner)
{
#if PG_VERSION_NUM >= 170000
	ReplaceRoleInInitPriv(old_owner, new_owner, object->classId, object->objectId, 0);
#else
	Relation catalog = table_open(InitPrivsRelationId, RowExclusiveLock);
	TupleDesc columns = RelationGetDescr(catalog);
	int column = Anum_pg_init_privs_initprivs;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], Anum_pg_init_privs_objoid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object->objectId));
	ScanKeyInit(&keys[1], Anum_pg_init_privs_classoid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object->classId));
	scan = systable_beginscan(catalog, InitPrivsObjIndexId, true, NULL, lengthof(keys),
							  keys);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		bool isnull;
		Acl *old = DatumGetAclP(heap_getattr(row, column, columns, &isnull));
		Datum new = PointerGetDatum(aclnewowner(old, old_owner, new_owner));

		CatalogTupleUpdate(
			catalog, &row->t_self,
			heap_modify_tuple_by_cols(row, columns, 1, &column, &new, &isnull));
	}
	systable_endscan(scan);
	table_close(catalog, RowExclusiveLock);
#endif
}

void
compat_reassign_object(const ObjectAddress *object, Oid old_owner, Oid new_owner)
{
	Relation catalog = table_open(object->classId, RowExclusiveLock);

	Assert(superuser());

	/* The extension's only types are those of its views, and follow them. */
	if (object->classId != TypeRelationId && owner_of(catalog, object) == old_owner)
	{
		if (object->classId == RelationRelationId)
			ATExecChangeOwner(object->objectId, new_owner, true, AccessExclusiveLock);
		else
#if PG_VERSION_NUM >= 170000
			AlterObjectOwner_internal(object->classId, object->objectId, new_owner);
#else
			AlterObjectOwner_internal(catalog, object->objectId, new_owner);
#endif
		reassign_initial_privileges(object, old_owner, new_owner);
		CommandCounterIncrement();
	}
	table_close(catalog, RowExclusiveLock);
}
