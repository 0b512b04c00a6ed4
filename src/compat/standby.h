/*
 * Recovery conflicts: raising one from the primary, and resolving one in redo.
 */
#ifndef THERMOS_COMPAT_STANDBY_H
#define THERMOS_COMPAT_STANDBY_H

#include "access/xlogreader.h"
#include "storage/standby.h"
#include "utils/rel.h"

#include "compat/file.h"

extern void compat_cancel_standby_snapshots(Relation table, TransactionId xid);

/* Ends the snapshots, in the database of the record's block 0, that miss horizon. */
static inline void
compat_cancel_old_snapshots(XLogReaderState *reader, TransactionId horizon,
							bool is_catalog)
{
	CompatFile file;

	XLogRecGetBlockTag(reader, 0, &file, NULL, NULL);
#if PG_VERSION_NUM >= 160000
	ResolveRecoveryConflictWithSnapshot(horizon, is_catalog, file);
#else
	ResolveRecoveryConflictWithSnapshot(horizon, file);
#endif
}

#endif
