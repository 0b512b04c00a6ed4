/*
 * The dead items of one round of vacuum, in the form that the server's index
 * vacuuming takes: an array before PostgreSQL 17, and a TidStore since.
 */
#ifndef THERMOS_COMPAT_DEAD_SET_H
#define THERMOS_COMPAT_DEAD_SET_H

#include "commands/vacuum.h"

typedef struct DeadSet DeadSet;

extern DeadSet *dead_set_create(int kilobytes, BlockNumber table_pages);

/*
 * Enter parallel mode, with the set in shared memory.  Returns NULL if no
 * worker would help.  The set ends with parallel_vacuum_end().
 */
extern DeadSet *dead_set_create_shared(int kilobytes, BlockNumber table_pages,
									   Relation table, Relation *indexes,
									   int index_count, int workers, int log_level,
									   BufferAccessStrategy strategy,
									   ParallelVacuumState **parallel);

/* Blocks come in ascending order, and so do the offsets of each. */
extern void dead_set_add(DeadSet *set, BlockNumber block, OffsetNumber *offsets,
						 int count);
extern void dead_set_clear(DeadSet *set);

extern int64 dead_set_count(const DeadSet *set);
extern Size dead_set_bytes(const DeadSet *set);
extern bool dead_set_has_room_for_page(const DeadSet *set);

/* An IndexBulkDeleteCallback, whose state is the set. */
extern bool dead_set_contains(ItemPointer tid, void *state);

#endif
