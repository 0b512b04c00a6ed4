/*
 * Telling vacuum that an entry which it has seen was used again, or deleted (W10).
 *
 * Vacuum decides that an entry is stale without holding the leaf's lock, and deletes
 * it later.  In between, an UPDATE can set the key back.  It finds the entry still in
 * the index and inserts no other, so deleting it would lose the row.  Such an UPDATE
 * therefore increments a shared count, and so does anyone else who deletes the entry.
 * Vacuum reads the count before it decides and again before it deletes.  Many entries
 * share a count, so a change only means that vacuum must look at the row again.
 *
 * Without the counts it has to do that for every entry.  In a table larger than
 * memory, that is a random read for each stale entry.
 */
#ifndef THERMOS_STALE_REUSE_COUNTS_H
#define THERMOS_STALE_REUSE_COUNTS_H

#include "storage/itemptr.h"
#include "utils/rel.h"

extern void reuse_counts_init(void);

/* Without preloading there are no counts, and any entry may have been reused. */
extern bool reuse_counts_exist(void);

/* For vacuum, during its sweep of the index.  Exact under the lock of the leaf. */
extern uint32 reuse_count_read(Relation index, const ItemPointerData *root);

/* Increment only if wanted.  Both need the exclusive lock of the entry's leaf. */
extern bool reuse_count_is_wanted(Relation index);
extern void reuse_count_increment(Relation index, const ItemPointerData *root);

#endif
