/*
 * The stamp that says which transaction loaded a file with frozen rows (B2).
 *
 * Heap shows a frozen row to every snapshot.  The stamp tells the few snapshots
 * that are older than the load to ignore the freezing; see stamp_filter.h.
 */
#ifndef THERMOS_FREEZE_STAMP_H
#define THERMOS_FREEZE_STAMP_H

#include "access/transam.h"
#include "access/xact.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

extern TransactionId stamp_read(Relation table);
extern void stamp_forget(Relation table);
extern void stamp_write(Relation table, TransactionId loader);
extern void stamp_remove(Relation table);
extern void stamp_expire(Relation table, TransactionId oldest_xmin);
extern bool stamp_loader_is_unseen(TransactionId loader, Snapshot snapshot);

/*
 * The top-level xid of the transaction that loaded the table's file, or
 * InvalidTransactionId.  The relcache entry keeps the answer until it is
 * invalidated, as it is whenever the table gets another file.  It is not in the
 * table's RelationState, because this is asked for each row and must cost no lookup.
 */
static inline TransactionId
stamp_of(Relation table)
{
	const TransactionId *cached = table->rd_amcache;

	return likely(cached != NULL) ? *cached : stamp_read(table);
}

static inline bool
stamp_is_own(Relation table)
{
	TransactionId loader = stamp_of(table);

	return TransactionIdIsValid(loader) && loader == GetTopTransactionIdIfAny();
}

/*
 * Could the table have frozen rows that this snapshot must not see?  One that is not
 * MVCC sees a row once its transaction has committed or is this one, frozen or not.
 */
static inline bool
stamp_is_unseen(Relation table, Snapshot snapshot)
{
	TransactionId loader;

	if (snapshot == NULL || snapshot->snapshot_type != SNAPSHOT_MVCC)
		return false;
	loader = stamp_of(table);
	return TransactionIdIsValid(loader) &&
		   !NormalTransactionIdPrecedes(loader, snapshot->xmin) &&
		   stamp_loader_is_unseen(loader, snapshot);
}

#endif
