/*
 * Letting rows move off a full page early, while moving is cheap.
 */
#ifndef THERMOS_ROOM_GATHER_H
#define THERMOS_ROOM_GATHER_H

#include "storage/buf.h"
#include "utils/rel.h"

/* The command whose move is being measured, or InvalidCommandId.  An abort resets it. */
extern CommandId room_moving_command;

extern void room_begin_move(Relation table, CommandId command, bool heap_adds_entries);
extern void room_end_move(void);

extern bool room_is_gathering(Relation table, Buffer buffer);

#endif
