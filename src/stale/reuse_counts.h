/*
 * Telling vacuum that an entry which it has seen was used again, or deleted (W10).
 *
 * Otherwise vacuum has to read an entry's table page again just before it deletes the
 * entry.  In a table larger than memory, that is a random read for each stale entry.
 *
 * Either event adds to a shared count, which many entries share.  So a count that
 * has not moved proves that neither happened, and one that has proves nothing.
 */
#ifndef THERMOS_STALE_REUSE_COUNTS_H
#define THERMOS_STALE_REUSE_COUNTS_H

#include "storage/itemptr.h"
#include "utils/rel.h"

extern void reuse_counts_init(void);

/* Without preloading there are no counts, and no entry is known to be undisturbed. */
extern bool reuse_counts_exist(void);

/* For vacuum, during its sweep of the index.  Exact under the lock of the leaf. */
extern uint32 reuse_count_read(Relation index, const ItemPointerData *root);

/* Disturb only if the watch is on.  Both need the exclusive lock of the entry's leaf. */
extern bool reuse_count_is_wanted(Relation index);
extern void reuse_count_increment(Relation index, const ItemPointerData *root);

#endif
