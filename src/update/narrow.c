/*
 * Making heap_update overlook some indexed columns when it decides on HOT.
 *
 * It copies the set of such columns from the relcache as it starts, so the
 * relcache holds a narrower set for that one call.  An invalidation during the
 * call frees the narrower set, and makes the full one out of date.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/state.h"
#include "compat/heap.h"
#include "update/narrow.h"

/* heap_update runs no user code, so only one table is narrowed at a time. */
static RelationState *narrowed = NULL;
static Bitmapset *full_set;

void
warm_narrow(Relation table, const Bitmapset *overlooked)
{
	RelationState *state = relation_state(RelationGetRelid(table));
	MemoryContext caller;
	Bitmapset *narrower;

	Assert(narrowed == NULL);

	if (!compat_hot_blocking_is_known(table))
		bms_free(RelationGetIndexAttrBitmap(table, COMPAT_HOT_BLOCKING));
	if (!compat_hot_blocking_is_known(table))
		return;

	/* On 15, where NULL means "not known", an empty difference is not NULL. */
	caller = MemoryContextSwitchTo(CacheMemoryContext);
	narrower = bms_difference(compat_hot_blocking(table), overlooked);
	MemoryContextSwitchTo(caller);

	full_set = compat_hot_blocking(table);
	compat_hot_blocking(table) = narrower;
	state->cached.is_narrowed = true;
	narrowed = state;
}

void
warm_widen(Relation table, bool failed)
{
	bool invalidated;

	if (narrowed == NULL || narrowed->relid != RelationGetRelid(table))
		return;
	invalidated = !narrowed->cached.is_narrowed;
	narrowed->cached.is_narrowed = false;
	narrowed = NULL;

	/* An error may have come after the relcache's rebuild, and before we heard of it. */
	if (invalidated || failed)
	{
		compat_forget_hot_blocking(table);
		bms_free(full_set);
		return;
	}
	bms_free(compat_hot_blocking(table));
	compat_hot_blocking(table) = full_set;
}
