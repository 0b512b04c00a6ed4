/*
 * Choosing the page for a row, in a table that keeps room.
 */
#ifndef THERMOS_ROOM_PLACE_H
#define THERMOS_ROOM_PLACE_H

#include "executor/tuptable.h"
#include "utils/rel.h"

#include "room/figures.h"

/* Call these just before heap's insert or update, with no buffer locked. */
extern void room_place_new_row(Relation table, TupleTableSlot *slot);
extern void room_place_moved_row(Relation table, const HeapTupleData *old,
								 HeapTuple version, bool room_would_help,
								 bool is_alone);

/* For a load, which fills pages by itself. */
extern BlockNumber room_find_page_for_load(Relation table, const RoomFigure *figure,
										   Size length, Size *room);
extern void room_note_new_rows(RoomFigure *figure, Size size);

#endif
