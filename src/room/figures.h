/*
 * What each table has learned about the room that its updates need (M5).
 *
 * All sessions share the figures, and read and write them with no lock.  A race can lose
 * a lesson, or give one to the wrong table.  Either only changes which page a row is
 * offered, so every value of every field is safe.
 */
#ifndef THERMOS_ROOM_FIGURES_H
#define THERMOS_ROOM_FIGURES_H

#include "access/htup_details.h"
#include "utils/rel.h"

/* Half a page, and the line pointers that new versions take. */
#define MOST_ROOM (BLCKSZ * 17 / 32)

/* What a page keeps beside rows that are updated one at a time, as at fillfactor 90 (M8). */
#define GATHERED_ROOM (BLCKSZ / 10)

/* A row that has grown is likely to grow again. */
#define GROWTH_STEPS 2

/* In bytes: the most that was needed of late, and in this period alone. */
typedef struct Peak
{
	uint16 kept;
	uint16 seen;
} Peak;

typedef struct RoomFigure
{
	Oid database;
	Oid file; /* a new file, as after TRUNCATE, starts with no figure */

	Peak room;	  /* what a page of busy rows keeps free */
	Peak at_once; /* the part of that which is used before any can be pruned */
	Peak growth;  /* what an update adds to a row */
	Peak overlap; /* a version that is updated before its predecessor can be pruned */

	uint32 period_began_at;		/* in seconds */
	TransactionId period_began; /* and as a transaction */
	TransactionId recent;		/* where the period before began */

	/* The transactions within which a busy row's next update comes; see interval_of(). */
	uint32 intervals[2];

	int32 credit;	   /* the bytes that may yet be left free beside new rows (M3) */
	int32 pages_added; /* roomy pages, for updated rows, in this period (M2) */

	/* Of the pages that the latest moves changed, those that cost no image or read (M8). */
	uint16 free_share;
	uint32 checkpoint; /* after which that was measured */
} RoomFigure;

#define FIGURE_SETS 1024
#define FIGURES_IN_SET 4

typedef struct RoomFigures
{
	RoomFigure sets[FIGURE_SETS][FIGURES_IN_SET];
} RoomFigures;

extern int room_own_fillfactor(HeapTuple class_row);
extern bool thermos_make_room;

/* Until a process is given the shared memory, no table has a figure. */
extern void room_figures_attach(RoomFigures *shared);

/* These may read the catalog.  They return NULL for a table that is to keep no room. */
extern RoomFigure *room_figure_find(Relation table);
extern RoomFigure *room_figure_for_lesson(Relation table);
extern bool room_may_be_learned(Relation table);

extern void room_after_vacuum(Relation table);
extern int room_percent_kept(Oid table);

/*
 * Was the version written in this period or the last?  A frozen version keeps its xmin,
 * which may be from before a wraparound, so the distance is limited.
 */
static inline bool
version_is_recent(const RoomFigure *figure, const HeapTupleHeaderData *version)
{
	return HeapTupleHeaderGetRawXmin(version) - figure->recent < (1U << 28);
}

/*
 * Which of the intervals applies.  A job may wait long for its first update, and get the
 * others in quick succession.
 */
static inline int
interval_of(const HeapTupleHeaderData *version)
{
	return (version->t_infomask & HEAP_UPDATED) != 0;
}

/* In transactions.  0 for a version that is newer than now. */
static inline uint32
version_age(const HeapTupleHeaderData *version, TransactionId now)
{
	return Max((int32) (now - HeapTupleHeaderGetRawXmin(version)), 0);
}

#endif
