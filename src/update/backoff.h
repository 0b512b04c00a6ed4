/*
 * Not planning the updates of a statement whose rows keep taking heap's path (W2).
 *
 * If a statement changes every index, or a unique key, of row after row, planning each
 * update only makes it slower than on heap.  So after a run of such refusals, most rows
 * go to heap unplanned.  The first that shows otherwise ends the run.
 */
#ifndef THERMOS_UPDATE_BACKOFF_H
#define THERMOS_UPDATE_BACKOFF_H

#include "common/state.h"

/* After a run of this many refusals, one row in so many is planned. */
#define BACKOFF_RUN 32

/* How many rows in a row the indexes have refused in this command. */
static inline uint64
backoff_run(const RelationState *state, CommandId command)
{
	return state->transaction.refused_command == command ? state->transaction.refusals :
														   0;
}

static inline bool
backoff_skips_plan(const RelationState *state, CommandId command)
{
	uint64 run = backoff_run(state, command);

	return run > BACKOFF_RUN && run % BACKOFF_RUN != 0;
}

/*
 * A row whose page is full takes heap's path without a look at the indexes.  That look
 * would cost a small statement more than backing off can save it, so the first rows of
 * a run count as refused on trust.
 */
static inline bool
backoff_needs_proof(const RelationState *state, CommandId command)
{
	return backoff_run(state, command) >= BACKOFF_RUN / 2;
}

static inline void
backoff_note_row(RelationState *state, CommandId command, bool was_refused)
{
	state->transaction.refusals = was_refused ? backoff_run(state, command) + 1 : 0;
	state->transaction.refused_command = command;
}

#endif
