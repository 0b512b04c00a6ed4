/*
 * The settle worker, as those who fill pages see it.  See README.md (F4).
 */
#ifndef THERMOS_SETTLE_SETTLE_H
#define THERMOS_SETTLE_SETTLE_H

#include "utils/rel.h"

extern bool thermos_settle;
extern int thermos_settle_delay;

extern void settle_init(void);
extern bool settle_serves(Relation table);

/*
 * This transaction put rows on the pages from first to last, both included.
 * Cheap enough for each row.
 */
extern void settle_note_pages(Relation table, BlockNumber first, BlockNumber last);
extern void settle_note_toast_pages(Relation table, BlockNumber first,
									BlockNumber last);
extern void settle_end_transaction(bool aborted);

#endif
