/*
 * Raising a recovery conflict without changing a page.
 */
#include "postgres.h"

#include "access/nbtxlog.h"
#include "access/xlog.h"
#include "access/xloginsert.h"

#include "compat/standby.h"

/*
 * Replay goes no further while a snapshot in the table's database may not see xid,
 * which must have been assigned already.  nbtree's REUSE_PAGE is the one stock
 * record that does nothing else; it names no buffer, and its block is only shown.
 */
void
compat_cancel_standby_snapshots(Relation table, TransactionId xid)
{
	FullTransactionId next = ReadNextFullTransactionId();
	FullTransactionId horizon = FullTransactionIdFromU64(
		U64FromFullTransactionId(next) - (XidFromFullTransactionId(next) - xid));
	xl_btree_reuse_page record;

	if (!RelationNeedsWAL(table) || !XLogStandbyInfoActive())
		return;

	memset(&record, 0, sizeof(record));
#if PG_VERSION_NUM >= 160000
	record.locator = table->rd_locator;
	record.snapshotConflictHorizon = horizon;
#else
	record.node = table->rd_node;
	record.latestRemovedFullXid = horizon;
#endif
	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfBtreeReusePage);
	(void) XLogInsert(RM_BTREE_ID, XLOG_BTREE_REUSE_PAGE);
}
