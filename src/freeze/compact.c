/*
 * Writing the compact freeze record.  See README.md (F2).
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/ipc.h"
#include "utils/rel.h"

#include "freeze/compact.h"
#include "freeze/freeze.h"
#include "freeze/map_format.h"

bool compact_freeze = false;
static shmem_request_hook_type next_request_hook = NULL;

/* This hook is the first to run once every preloaded library has claimed its ID. */
static void
claim_id_after_preloading(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	record_claim_id(compact_freeze);
}

void
compact_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;

	/* A process that was not forked runs no such hook, and is told the postmaster's ID. */
	if (IsUnderPostmaster)
		record_claim_id(true);
	else
	{
		next_request_hook = shmem_request_hook;
		shmem_request_hook = claim_id_after_preloading;
	}
}

/* Where hints are logged a torn page does harm, and marking takes an image anyway. */
bool
compact_is_usable(Relation table)
{
	return compact_freeze && thermos_eager_freeze && RelationNeedsWAL(table) &&
		   !XLogHintBitIsNeeded();
}

/* The pages keep their LSNs, so that the next change to each still logs an image. */
int
compact_freeze_pages(Relation table, const Buffer *buffers, int count, Buffer map,
					 TransactionId newest_xmin, XLogRecPtr raised_at)
{
	FreezeRecord record = {.committed_by = raised_at,
						   .newest_xmin = newest_xmin,
						   .is_catalog = RelationIsAccessibleInLogicalDecoding(table)};
	Page map_page = BufferGetPage(map);
	XLogRecPtr lsn;
	int frozen = 0;

	Assert(count > 0 && count <= RECORD_MAX_PAGES);
	XLogEnsureRecordSpace(count, 0);
	LockBuffer(map, BUFFER_LOCK_EXCLUSIVE);

	START_CRIT_SECTION();
	MarkBufferDirty(map);
	XLogBeginInsert();
	XLogRegisterData((char *) &record, FREEZE_RECORD_SIZE);
	XLogRegisterBuffer(0, map, 0);
	for (int i = 0; i < count; i++)
	{
		frozen += record_freeze_page(BufferGetPage(buffers[i]));
		MarkBufferDirty(buffers[i]);
		XLogRegisterBuffer(i + 1, buffers[i], REGBUF_STANDARD | REGBUF_NO_IMAGE);
		map_bits_set_frozen((uint8 *) PageGetContents(map_page),
							BufferGetBlockNumber(buffers[i]));
	}
	lsn = XLogInsert(record_manager, RECORD_FREEZE);
	PageSetLSN(map_page, lsn);
	END_CRIT_SECTION();

	LockBuffer(map, BUFFER_LOCK_UNLOCK);
	return frozen;
}
