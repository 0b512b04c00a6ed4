/*
 * Reaching a TOAST table, alike in every version.
 */
#ifndef THERMOS_COMPAT_TOAST_H
#define THERMOS_COMPAT_TOAST_H

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/toast_internals.h"
#include "miscadmin.h"
#include "storage/lock.h"

/* The snapshot that chunks are read with.  It may be kept in *space. */
static inline Snapshot
compat_toast_snapshot(SnapshotData *space)
{
#if PG_VERSION_NUM >= 180000
	return get_toast_snapshot();
#else
	init_toast_snapshot(space);
	return space;
#endif
}

/* At least a value's stored size.  toast_datum_size() fails an assertion for an indirect one. */
static inline Size
compat_stored_size_at_most(Datum value)
{
	return VARATT_IS_EXTERNAL_INDIRECT(DatumGetPointer(value)) ?
			   toast_raw_datum_size(value) :
			   toast_datum_size(value);
}

/* Has this transaction stored or deleted chunks there?  It then keeps the table locked. */
static inline bool
compat_toast_is_being_written(Oid toast_id)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, toast_id);
#if PG_VERSION_NUM >= 170000
	return LockHeldByMe(&tag, RowExclusiveLock, false);
#else
	return LockHeldByMe(&tag, RowExclusiveLock);
#endif
}

#endif
