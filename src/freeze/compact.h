/*
 * Freezing many pages with one small record and no image (F2).
 *
 * These are thermos's only WAL records of its own, and only thermos.compact_freeze
 * writes them.  In each, block 0 is a page of the visibility map.
 */
#ifndef THERMOS_FREEZE_COMPACT_H
#define THERMOS_FREEZE_COMPACT_H

#include "access/xlogrecord.h"
#include "storage/bufpage.h"

#include "freeze/survey.h"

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

/* What RECORD_REFREEZE_FLAG does to its page.  Needs the exclusive lock. */
extern void record_set_refreeze_flag(Page map_page, bool needs_refreeze);

extern bool compact_freeze;

extern void compact_init(void);

/* Is the compact record turned on, and safe for this table on this server? */
extern bool compact_is_usable(Relation table);

/* Would setting bits be enough to make the page all-visible and all-frozen? */
static inline bool
compact_suits(const PageSurvey *survey)
{
	return survey->plain && !survey->frozen && survey_is_all_visible(survey);
}

/* Returns the number of tuples changed. */
extern int compact_freeze_pages(Relation table, const Buffer *buffers, int count,
								Buffer map, TransactionId newest_xmin,
								XLogRecPtr raised_at);

#endif
