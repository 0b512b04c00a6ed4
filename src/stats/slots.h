/*
 * The shared counts: one slot for each table that thermos has worked on.
 */
#ifndef THERMOS_STATS_SLOTS_H
#define THERMOS_STATS_SLOTS_H

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/spin.h"

#include "stats/frozen_ahead.h"

/* Up to COUNT_PAGES_FROZEN_BY_VACUUM, in the order of pg_stat_get_thermos()'s columns. */
typedef enum ThermosCounter
{
	COUNT_HOT_UPDATES,		/* same page, no index entry changed */
	COUNT_WARM_UPDATES,		/* same page, some entries changed */
	COUNT_ORDINARY_UPDATES, /* heap's path; at most one reason follows */
	COUNT_NOT_WARM_INDEX,	/* an index forbade it, or every index changed */
	COUNT_NOT_WARM_PAGE_FULL,
	COUNT_NOT_WARM_OLD_SNAPSHOT, /* versions that cannot be pruned yet */
	COUNT_ENTRIES_AVOIDED,
	COUNT_STALE_ENTRIES_MET,
	COUNT_STALE_ENTRIES_REMOVED,
	COUNT_CHAINS_CERTIFIED,
	COUNT_PAGES_BORN_FROZEN,
	COUNT_PAGES_SETTLED,
	COUNT_PAGES_FROZEN_BY_VACUUM,
	COUNT_WAL_BYTES_SAVED, /* a lower bound; what thermos adds to heap's WAL is negative */
	COUNT_ENTRIES_SORTED, /* index entries that were held, and written in key order */
	COUNT_LARGE_VALUES_KEPT,
	THERMOS_COUNTERS
} ThermosCounter;

typedef struct SlotKey
{
	Oid database;
	Oid table;
} SlotKey;

typedef struct Slot
{
	SlotKey key;
	pg_atomic_uint64 counts[THERMOS_COUNTERS];
	pg_atomic_uint64 since; /* a TimestampTz */
	FrozenAhead frozen_ahead;
	slock_t frozen_ahead_lock;
} Slot;

#define SLOTS_DEFAULT_CAPACITY 10000
extern int slots_capacity; /* thermos.stats_max_tables */

extern void slots_init(void);

/*
 * Until a process has attached, it finds no slot and no room.  Call both before the
 * first use; they do nothing the second time.  slots_attach_dynamic() may run a
 * subtransaction, so its caller must hold no LWLock.
 */
extern void slots_attach_preloaded(void);
extern void slots_attach_dynamic(void);

/*
 * These return the slot of a table of this database, locked until slots_release(), or
 * NULL.  slots_find() cannot fail.  slots_claim() makes the slot if there is room.
 */
extern Slot *slots_find(Oid table);
extern Slot *slots_claim(Oid table);
extern void slots_release(Slot *slot);

extern bool slots_have_room(void);

/* InvalidOid stands for every table of this database. */
extern void slots_reset(Oid table);

#endif
