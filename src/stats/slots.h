/*
 * The shared counts: one slot for each table that thermos has worked on.
 */
#ifndef THERMOS_STATS_SLOTS_H
#define THERMOS_STATS_SLOTS_H

#include "datatype/timestamp.h"
#include "port/atomics.h"

#include "stats/counters.h"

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
} Slot;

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
