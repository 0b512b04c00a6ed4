/*
 * Tables that must take no WARM update, because heap may come to own their files.
 */
#ifndef THERMOS_WARM_PAUSE_H
#define THERMOS_WARM_PAUSE_H

#include "utils/rel.h"

/* thermos.warm_updates, which stops them in every table. */
extern bool warm_updates;

/*
 * Ask before each WARM update, holding the table's RowExclusiveLock and no
 * buffer lock.  Cheap, but may read the catalog after an invalidation.
 */
extern bool warm_is_paused(Relation table);

/* Such a table is paused for good.  Reads the catalog. */
extern bool warm_is_repack_copy(Form_pg_class table);

/*
 * Lasts until the transaction ends.  A transaction that already holds a lock on
 * the table may not notice, so the caller must then wait for its writers.
 */
extern void warm_pause(Oid table);

#endif
