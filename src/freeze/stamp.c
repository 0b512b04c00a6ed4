/*
 * Storing a file's stamp; see stamp.h.
 *
 * It is kept in pd_prune_xid of the visibility map's first page, which PostgreSQL
 * does not use there.  So it follows the file to standbys, backups and other
 * tablespaces, and goes when the file does.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/asserts.h"
#include "compat/standby.h"
#include "freeze/map_image.h"
#include "freeze/stamp.h"
#include "stats/savings.h"

/* What the map's first page holds, which may be a stamp that has long expired. */
static TransactionId
stored_stamp(Relation table)
{
	Buffer map = InvalidBuffer;
	TransactionId loader;

	(void) visibilitymap_get_status(table, 0, &map);
	if (!BufferIsValid(map))
		return InvalidTransactionId;
	LockBuffer(map, BUFFER_LOCK_SHARE);
	loader = ((PageHeader) BufferGetPage(map))->pd_prune_xid;
	UnlockReleaseBuffer(map);
	return loader;
}

/*
 * Does a stored stamp still count?  Thermos removes a stamp before relfrozenxid passes
 * it.  Heap's vacuum does not, so a file that has been heap's may have one that has
 * wrapped around.
 */
static bool
is_in_use(Relation table, TransactionId loader)
{
	return TransactionIdIsNormal(loader) &&
		   !TransactionIdPrecedes(loader, table->rd_rel->relfrozenxid) &&
		   TransactionIdPrecedes(loader, ReadNextTransactionId());
}

static void
remember(Relation table, TransactionId loader)
{
	if (table->rd_amcache == NULL)
		table->rd_amcache = MemoryContextAlloc(CacheMemoryContext, sizeof(loader));
	*(TransactionId *) table->rd_amcache = loader;
}

/*
 * Read the stamp, and cache it in the relcache entry for stamp_of().
 *
 * The cache cannot miss a new stamp, because other sessions cannot open a file until
 * its loader has committed.  The loader's parallel workers can, and nothing would tell
 * them when the leader stamps it, so they treat an empty table as stamped already.
 */
TransactionId
stamp_read(Relation table)
{
	TransactionId loader;

	if (IsParallelWorker() && RelationGetNumberOfBlocks(table) == 0)
		loader = GetTopTransactionIdIfAny();
	else
	{
		loader = stored_stamp(table);
		if (!is_in_use(table, loader))
			loader = InvalidTransactionId;
	}
	remember(table, loader);
	return loader;
}

/* The file has been emptied in place, which invalidates no relcache entry. */
void
stamp_forget(Relation table)
{
	remember(table, InvalidTransactionId);
}

/*
 * Store and log the stamp, or remove it if loader is invalid.  Locks the map's page.
 *
 * To get a stamp, the file must be new in this transaction, so that no other session
 * has cached its absence.  It must not yet hold the loader's frozen rows (B2).
 */
void
stamp_write(Relation table, TransactionId loader)
{
	uint64 start = savings_wal_so_far();
	Buffer map = InvalidBuffer;
	Page page;

	Assert(no_buffer_is_locked());

	visibilitymap_pin(table, 0, &map);
	page = BufferGetPage(map);
	LockBuffer(map, BUFFER_LOCK_EXCLUSIVE);

	START_CRIT_SECTION();
	((PageHeader) page)->pd_prune_xid = loader;
	MarkBufferDirty(map);

	/* The bits lie where a standard page has its hole, which the image leaves out. */
	if (RelationNeedsWAL(table))
		log_newpage_buffer(map, !map_page_has_bits(page));
	END_CRIT_SECTION();

	UnlockReleaseBuffer(map);
	remember(table, loader);

	/* A removal's image is the one that heap's vacuum logs as it sets its first bit. */
	if (TransactionIdIsValid(loader))
		savings_charge(table, start);
}

/* The caller knows that no snapshot on any server needs the stamp, if there is one. */
void
stamp_remove(Relation table)
{
	if (TransactionIdIsValid(stored_stamp(table)))
		stamp_write(table, InvalidTransactionId);
}

/*
 * Vacuum removes a stamp that every snapshot here sees (B5), before it advances
 * relfrozenxid to oldest_xmin at most.  A standby may have older snapshots.  They are
 * cancelled, as they would be when heap's vacuum set the same pages all-visible.
 */
void
stamp_expire(Relation table, TransactionId oldest_xmin)
{
	TransactionId loader = stored_stamp(table);

	if (is_in_use(table, loader))
	{
		uint64 start = savings_wal_so_far();

		if (!TransactionIdPrecedes(loader, oldest_xmin))
			return;
		compat_cancel_standby_snapshots(table, loader);
		savings_charge(table, start);
	}
	stamp_remove(table);
}

/*
 * Is the snapshot older than the load?  The loader's own snapshots always count as
 * older: one taken before a load's command must not see that command's rows.
 */
bool
stamp_loader_is_unseen(TransactionId loader, Snapshot snapshot)
{
	return TransactionIdIsCurrentTransactionId(loader) ||
		   XidInMVCCSnapshot(loader, snapshot);
}
