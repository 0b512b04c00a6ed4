/*
 * The file that takes the counts across a clean restart.
 *
 * Only the process that starts and stops the server uses it, while no other runs.  A failure
 * is logged, and costs only the counts.
 */
#ifndef THERMOS_STATS_SAVED_SLOTS_H
#define THERMOS_STATS_SAVED_SLOTS_H

#include "access/xlogdefs.h"

/* An open file of records that all have one size. */
typedef struct SavedSlots
{
	FILE *file;
	Size record_size;
	XLogRecPtr checkpoint; /* that of the shutdown */
} SavedSlots;

/* False unless the server has just shut down cleanly. */
extern bool saved_slots_create(SavedSlots *saved, Size record_size);
extern void saved_slots_write(SavedSlots *saved, const void *record);
extern void saved_slots_finish(SavedSlots *saved);

/* False unless there is a file.  It is removed when the last read returns false. */
extern bool saved_slots_open(SavedSlots *saved, Size record_size);
extern bool saved_slots_read(SavedSlots *saved, void *record);

#endif
