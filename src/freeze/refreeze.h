/*
 * A table is in doubt while it may have frozen bits that no record tells of (F3).
 *
 * Callers hold ShareUpdateExclusiveLock on the table, and no buffer lock except
 * where one is asked for.
 */
#ifndef THERMOS_FREEZE_REFREEZE_H
#define THERMOS_FREEZE_REFREEZE_H

#include "compat/vacuum_api.h"

extern bool refreeze_is_needed(Relation table);

/* Comes before a vacuum's first compact record.  Returns a flushed LSN. */
extern XLogRecPtr refreeze_set_flag(Relation table);

/* Log the page's frozen bits, if they may be news.  Needs its exclusive lock. */
extern void refreeze_page(Relation table, Buffer buffer, const Cutoffs *cutoffs);

/* Every frozen bit is in the WAL by now. */
extern void refreeze_clear_flag(Relation table);

#endif
