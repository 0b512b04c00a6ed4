/*
 * Comparing less often in a column whose values keep changing (T1).
 *
 * A value that has changed but kept its size must be read to find that out, which can add a
 * tenth to the update.  So after a run of such misses, this backend passes over the column's
 * next values: one, then two, and so on up to LONGEST_PAUSE.  A value that is kept ends that.
 *
 * Columns are counted from 0.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/state.h"
#include "values/backoff.h"

#define MISSES_BEFORE_PAUSE 8
#define LONGEST_PAUSE 32

typedef struct ValueBackoff
{
	uint8 misses; /* in a row */
	uint8 skips_left;
} ValueBackoff;

/* Should this value be taken for changed, without a comparison? */
bool
values_backoff_skips(Relation table, int column)
{
	ValueBackoff *columns =
		relation_state(RelationGetRelid(table))->cached.value_backoff;

	if (columns == NULL || columns[column].skips_left == 0)
		return false;
	columns[column].skips_left--;
	return true;
}

/* Note how a comparison ended. */
void
values_backoff_note(Relation table, int column, bool was_kept)
{
	RelationState *state = relation_state(RelationGetRelid(table));
	ValueBackoff *backoff;

	if (state->cached.value_backoff == NULL && was_kept)
		return;
	/* A new column invalidates the table, which frees the array. */
	if (state->cached.value_backoff == NULL)
		state->cached.value_backoff = MemoryContextAllocZero(
			CacheMemoryContext,
			RelationGetNumberOfAttributes(table) * sizeof(ValueBackoff));

	backoff = &state->cached.value_backoff[column];
	backoff->misses =
		was_kept ? 0 : Min(backoff->misses + 1, MISSES_BEFORE_PAUSE + LONGEST_PAUSE);
	backoff->skips_left = Max(backoff->misses - MISSES_BEFORE_PAUSE, 0);
}
