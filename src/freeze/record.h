/*
 * Thermos's own WAL records, which only thermos.compact_freeze writes.
 *
 * In each, block 0 is a page of the visibility map.
 */
#ifndef THERMOS_FREEZE_RECORD_H
#define THERMOS_FREEZE_RECORD_H

#include "access/xlogrecord.h"
#include "storage/bufpage.h"

#define RECORD_FREEZE 0x00		  /* the other blocks are table pages, without images */
#define RECORD_REFREEZE_FLAG 0x10 /* the data is a bool: the new state of the flag */

#define RECORD_MAX_PAGES XLR_MAX_BLOCK_ID

typedef struct FreezeRecord
{
	XLogRecPtr committed_by; /* every xmin that it freezes had committed by then */
	TransactionId newest_xmin;
	bool is_catalog; /* logical decoding reads the table */
} FreezeRecord;

#define FREEZE_RECORD_SIZE (offsetof(FreezeRecord, is_catalog) + sizeof(bool))

/* The resource manager's id, or 0 if this server cannot write or replay them. */
extern int record_manager;

extern void record_claim_id(bool is_needed);

/* What the records do to pages, when they are written and when they are replayed. */
extern int record_freeze_page(Page page);
extern void record_set_refreeze_flag(Page map_page, bool needs_refreeze);

#endif
