/*
 * The settle worker, as those who fill pages see it.
 */
#ifndef THERMOS_SETTLE_H
#define THERMOS_SETTLE_H

#include "utils/rel.h"

/*
 * This transaction put rows on the pages from first to last, both included.
 * Cheap enough for each row.  Not for critical sections.
 */
extern void settle_note_pages(Relation table, BlockNumber first, BlockNumber last);

#endif
