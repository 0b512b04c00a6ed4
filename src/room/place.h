/*
 * Choosing the page for a row, in a table that keeps room.
 */
#ifndef THERMOS_ROOM_PLACE_H
#define THERMOS_ROOM_PLACE_H

#include "executor/tuptable.h"
#include "utils/rel.h"

/* Call these just before heap's insert or update, with no buffer locked. */
extern void room_place_new_row(Relation table, TupleTableSlot *slot);
extern void room_place_moved_row(Relation table, const HeapTupleData *old,
								 HeapTuple version, bool room_would_help);

/* For a load, which fills pages by itself. */
typedef struct RoomForLoad
{
	Size to_leave; /* on each page that it fills */
	Size to_spare; /* it passes over a page that has no more than this free */
} RoomForLoad;

extern RoomForLoad room_for_load(Relation table);
extern void room_note_left(Relation table, Size room);

#endif
