/*
 * A page that a compact record freezes can reach disk before the record does.  After a
 * crash the primary would then have frozen tuples that its standbys never hear of.  The
 * refreeze flag says that this may have happened to a table, and makes the next vacuum
 * log its frozen tuples again (F3).
 *
 * Callers hold ShareUpdateExclusiveLock on the table, and no buffer lock except where
 * one is asked for.
 */
#ifndef THERMOS_FREEZE_REFREEZE_H
#define THERMOS_FREEZE_REFREEZE_H

#include "compat/vacuum_api.h"

extern bool refreeze_is_needed(Relation table);

/* Comes before a vacuum's first compact record.  Returns a flushed LSN. */
extern XLogRecPtr refreeze_set_flag(Relation table);

/* Log the page's frozen tuples again.  Needs its exclusive lock. */
extern void refreeze_page(Relation table, Buffer buffer, const Cutoffs *cutoffs);

/* Call once every frozen tuple of the table has a record in the WAL. */
extern void refreeze_clear_flag(Relation table);

#endif
