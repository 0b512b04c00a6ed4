/*
 * Letting rows move off a full page early, while moving is cheap.
 */
#ifndef THERMOS_ROOM_GATHER_H
#define THERMOS_ROOM_GATHER_H

#include "storage/buf.h"
#include "utils/rel.h"

/* The figure that awaits the cost of a move in the current statement, if any. */
extern struct RoomFigure *room_moving_figure;

extern void room_begin_move(Relation table, bool heap_adds_entries);
extern void room_end_move(void);

extern bool room_is_gathering(Relation table, Buffer buffer);

#endif
