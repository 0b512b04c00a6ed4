/*
 * What pg_extension says of thermos; see extension_row.h.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "utils/fmgroids.h"

#include "admin/extension_row.h"

ExtensionRow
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

List *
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

List *
extension_objects(Oid extension, Snapshot snapshot)
{
	return lcons(
		new_address(ExtensionRelationId, extension),
		dependents_of(ExtensionRelationId, extension, DEPENDENCY_EXTENSION, snapshot));
}
