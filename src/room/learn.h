/*
 * Learning from updates how much room a table needs.
 */
#ifndef THERMOS_ROOM_LEARN_H
#define THERMOS_ROOM_LEARN_H

#include "access/htup.h"
#include "storage/buf.h"
#include "utils/rel.h"

#include "common/state.h"

/* Whether an update that finds its page full would have been WARM or HOT. */
typedef enum RoomGuess
{
	ROOM_WOULD_HELP,
	ROOM_WOULD_NOT_HELP,
	ROOM_MUST_ASK /* the caller asks the indexes, and reports to room_note_answer() */
} RoomGuess;

extern RoomGuess room_guess(Relation table, RelationState *state, CommandId command);
extern void room_note_answer(RelationState *state, CommandId command, bool would_help);

/* buffer holds the old version, and is pinned and not locked. */
extern void room_learn_from_full_page(Relation table, const RelationState *state,
									  Buffer buffer, const HeapTupleData *old,
									  HeapTuple version);
extern void room_after_update_in_page(Relation table, Buffer buffer,
									  const HeapTupleData *old, HeapTuple version);
extern bool room_ask_for_pruning(Relation table, Buffer buffer);

#endif
