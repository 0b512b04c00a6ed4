/*
 * Reading a TOAST table, alike in every version.
 */
#ifndef THERMOS_COMPAT_TOAST_H
#define THERMOS_COMPAT_TOAST_H

#include "access/toast_internals.h"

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

#endif
