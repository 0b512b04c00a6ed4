/*
 * The pages of a table that thermos has frozen ahead of vacuum.
 *
 * Freezing a page early costs WAL at once.  It pays only when a vacuum skips the page, where
 * heap's would have logged it.  So such pages are remembered until the next vacuum.
 */
#ifndef THERMOS_STATS_FROZEN_AHEAD_H
#define THERMOS_STATS_FROZEN_AHEAD_H

#include "access/xlogdefs.h"

#include "compat/file.h"

typedef struct FrozenAhead
{
	CompatFile file;
	int64 pages;
	int64 bytes; /* what images of them would take */

	/* This part of the bytes was frozen after the checkpoint that began at redo. */
	int64 recent_bytes;
	XLogRecPtr redo;
} FrozenAhead;

/* A finished vacuum of the table. */
typedef struct VacuumPass
{
	CompatFile file;
	XLogRecPtr
		redo; /* of the last checkpoint before it; invalid if there was no vacuum */
	BlockNumber scanned_pages;
	BlockNumber skipped_pages; /* that heap's vacuum could have set all-visible */
	bool heap_logs_images; /* whole ones, of the pages that a checkpoint has passed */
} VacuumPass;

extern void frozen_ahead_add(FrozenAhead *all, const FrozenAhead *more);
extern int64 frozen_ahead_redeem(FrozenAhead *ahead, const VacuumPass *vacuum);

#endif
