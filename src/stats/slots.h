/*
 * The shared counts: one slot for each table that thermos has worked on.
 */
#ifndef THERMOS_SLOTS_H
#define THERMOS_SLOTS_H

#include "datatype/timestamp.h"
#include "port/atomics.h"

#include "stats/counters.h"

typedef struct Slot
{
	pg_atomic_uint64 counts[THERMOS_COUNTERS];
	pg_atomic_uint64 since; /* a TimestampTz */
} Slot;

#define NO_SLOT (-1)

extern void slots_init(void);

/* Tables are those of this database.  These three take no lock and cannot fail. */
extern int slots_find(Oid table);
extern Slot *slots_get(int number, Oid table);
extern void slots_reset(Oid table);

/* These two may allocate, and wait for an LWLock. */
extern int slots_claim(Oid table);
extern bool slots_have_room(void);

#endif
