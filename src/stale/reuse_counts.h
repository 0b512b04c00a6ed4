/*
 * Telling vacuum that an entry which it has seen was used again, or deleted (W10).
 *
 * Either event adds to a shared count, which many entries share.  So a count that
 * has not moved proves that neither happened, and one that has proves nothing.
 */
#ifndef THERMOS_STALE_REUSE_COUNTS_H
#define THERMOS_STALE_REUSE_COUNTS_H

#include "storage/itemptr.h"
#include "utils/rel.h"

extern void warm_watch_init(void);

/* Without preloading there are no counts, and no entry is known to be undisturbed. */
extern bool warm_watch_is_available(void);

/* For vacuum, during its sweep of the index.  Exact under the lock of the leaf. */
extern uint32 warm_watch_count(Relation index, const ItemPointerData *root);

/* Disturb only if the watch is on.  Both need the exclusive lock of the entry's leaf. */
extern bool warm_watch_is_on(Relation index);
extern void warm_watch_disturb(Relation index, const ItemPointerData *root);

#endif
