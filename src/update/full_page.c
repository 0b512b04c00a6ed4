/*
 * An update whose new version does not fit on the old one's page.
 *
 * It takes heap's path whatever the indexes would say.  They are asked now and then all the
 * same: if room was all that the update lacked, the table should keep some (M1), and if they
 * would have refused it, the statement's other rows need not be planned (W2).
 */
#include "postgres.h"

#include "room/gather.h"
#include "room/learn.h"
#include "room/place.h"
#include "update/backoff.h"
#include "update/full_page.h"

/* Plan the update as if its page had room, and say whether it would stay in its chain. */
static bool
would_stay_in_chain(Relation relation, HeapTuple version, HeapTuple given,
					CommandId command, const WarmPlan *full)
{
	MemoryContext caller = CurrentMemoryContext;
	WarmTable *table = warm_table_acquire(relation);
	WarmPlan plan = *full;

	if (table == NULL)
		return false;
	plan.outcome = WARM_PLAN_SAME_ENTRIES;
	PG_TRY();
	{
		warm_plan_indexes(table, version, given, command, &plan);
		warm_table_close_indexes(table, false);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		warm_table_close_indexes(table, true);
		warm_table_release(table);
		PG_RE_THROW();
	}
	PG_END_TRY();
	warm_table_release(table);
	room_begin_move(relation, command,
					warm_plan_stays_in_chain(&plan) && plan.changed_columns != NULL);
	return warm_plan_stays_in_chain(&plan);
}

/* The cheaper question, which only the changed columns can answer with a yes. */
static bool
is_refused_anyway(Relation relation, HeapTuple version, WarmPlan *plan)
{
	WarmTable *table = warm_table_acquire(relation);
	volatile bool is_refused = false;

	if (table == NULL)
		return false;
	PG_TRY();
	{
		is_refused = warm_plan_is_plainly_refused(table, version, plan);
	}
	PG_FINALLY();
	{
		warm_table_release(table);
	}
	PG_END_TRY();
	return is_refused;
}

/*
 * Learn from the update, and choose the page that it moves to.  Returns whether it counts
 * as a refusal (backoff.h).  No buffer lock may be held.
 */
bool
full_page_prepare(Relation relation, RelationState *state, HeapTuple version,
				  HeapTuple given, CommandId command, WarmPlan *plan)
{
	RoomGuess guess = room_guess(relation, state, command);
	bool room_would_help = guess == ROOM_WOULD_HELP;
	bool is_refused = false;

	Assert(plan->outcome == WARM_PLAN_PAGE_FULL ||
		   plan->outcome == WARM_PLAN_OLD_SNAPSHOT);

	if (guess == ROOM_MUST_ASK)
	{
		room_would_help = would_stay_in_chain(relation, version, given, command, plan);
		room_note_answer(state, command, room_would_help);
	}
	if (room_would_help)
		room_learn_from_full_page(relation, state, plan->buffer, &plan->old, version);
	else
		is_refused = !backoff_needs_proof(state, command) ||
					 is_refused_anyway(relation, version, plan);

	room_place_moved_row(relation, &plan->old, version, room_would_help,
						 state->transaction.moves == 1);
	return is_refused;
}
