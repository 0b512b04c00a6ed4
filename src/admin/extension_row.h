/*
 * What pg_extension says of thermos.
 */
#ifndef THERMOS_ADMIN_EXTENSION_ROW_H
#define THERMOS_ADMIN_EXTENSION_ROW_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

typedef struct ExtensionRow
{
	Oid oid; /* InvalidOid if the extension is not installed */
	Oid schema;
	Oid owner;
} ExtensionRow;

/* For both, a NULL snapshot stands for the catalog's. */
extern ExtensionRow extension_row_read(Snapshot snapshot);

/* The addresses of the extension itself and of its members. */
extern List *extension_objects(Oid extension, Snapshot snapshot);

/* The addresses of all that has a dependency of this type on the object. */
extern List *dependents_of(Oid class, Oid object, char type, Snapshot snapshot);

#endif
