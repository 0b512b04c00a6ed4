/*
 * Looking less often for values to keep, where they keep changing (T1).
 *
 * A value that has changed but kept its size must be read to find that out, which can add a
 * tenth to the update.  So after a run of such misses, this backend passes over the column's
 * next values: one, then two, and so on up to LONGEST_COLUMN_PAUSE.
 *
 * Even a look at the old version's sizes adds some percent to the cheapest updates.  So after
 * a longer run of rows with nothing to keep, it passes over rows too, but fewer.  That
 * pause varies, so as not to fall into step with a pattern in the data.
 *
 * A value that is kept ends a run.  Columns are counted from 0.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/state.h"
#include "values/backoff.h"

#define COLUMN_MISSES_BEFORE_PAUSE 8
#define LONGEST_COLUMN_PAUSE 32
#define ROW_MISSES_BEFORE_PAUSE 32
#define LONGEST_ROW_PAUSE 15

typedef struct Run
{
	uint8 misses;
	uint8 skips_left;
} Run;

typedef struct ValueBackoff
{
	Run rows;
	Run columns[FLEXIBLE_ARRAY_MEMBER];
} ValueBackoff;

/* NULL if there has been no miss.  A new column invalidates the table, which frees this. */
static inline ValueBackoff *
backoff_of(Relation table)
{
	return relation_state(RelationGetRelid(table))->cached.value_backoff;
}

static ValueBackoff *
create_backoff(Relation table)
{
	RelationState *state = relation_state(RelationGetRelid(table));

	state->cached.value_backoff = MemoryContextAllocZero(
		CacheMemoryContext, offsetof(ValueBackoff, columns) +
								RelationGetNumberOfAttributes(table) * sizeof(Run));
	return state->cached.value_backoff;
}

static inline bool
take_skip(Run *run)
{
	if (run->skips_left == 0)
		return false;
	run->skips_left--;
	return true;
}

/* Should all of this row's values be taken for changed, without a look at the old version? */
bool
values_backoff_skips_row(Relation table)
{
	ValueBackoff *backoff = backoff_of(table);

	return backoff != NULL && take_skip(&backoff->rows);
}

/* Should this value be taken for changed, without a comparison? */
bool
values_backoff_skips_column(Relation table, int column)
{
	ValueBackoff *backoff = backoff_of(table);

	return backoff != NULL && take_skip(&backoff->columns[column]);
}

/* Note whether a look at an old version found any value to keep. */
void
values_backoff_note_row(Relation table, bool has_kept)
{
	ValueBackoff *backoff = backoff_of(table);
	Run *run;

	if (backoff == NULL && has_kept)
		return;
	run = &(backoff != NULL ? backoff : create_backoff(table))->rows;
	run->misses = has_kept ? 0 : run->misses + 1;
	if (run->misses > ROW_MISSES_BEFORE_PAUSE + LONGEST_ROW_PAUSE)
		run->misses = ROW_MISSES_BEFORE_PAUSE;
	run->skips_left = Max(run->misses - ROW_MISSES_BEFORE_PAUSE, 0);
}

/* Note how a comparison ended. */
void
values_backoff_note_column(Relation table, int column, bool was_kept)
{
	ValueBackoff *backoff = backoff_of(table);
	Run *run;

	if (backoff == NULL && was_kept)
		return;
	run = &(backoff != NULL ? backoff : create_backoff(table))->columns[column];
	run->misses = was_kept ? 0 : run->misses + 1;
	run->misses = Min(run->misses, COLUMN_MISSES_BEFORE_PAUSE + LONGEST_COLUMN_PAUSE);
	run->skips_left = Max(run->misses - COLUMN_MISSES_BEFORE_PAUSE, 0);
}
