/*
 * Making heap_update overlook some indexed columns when it decides on HOT.
 *
 * It copies the set of such columns from the relcache as it starts, so the
 * relcache holds a narrower set for that one call.  An invalidation during the
 * call frees the narrower set, and makes the full one out of date.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/memutils.h"

#include "compat/heap.h"
#include "update/narrow.h"

/* heap_update runs no user code, so there is one at a time. */
static Oid narrowed_table = InvalidOid;
static Bitmapset *full_set;
static bool invalidated;

static void
on_invalidation(Datum unused, Oid relid)
{
	if (!OidIsValid(relid) || relid == narrowed_table)
		invalidated = true;
}

void
warm_narrow_init(void)
{
	CacheRegisterRelcacheCallback(on_invalidation, (Datum) 0);
}

void
warm_narrow(Relation table, const Bitmapset *overlooked)
{
	MemoryContext caller;
	Bitmapset *narrower;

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
	narrowed_table = RelationGetRelid(table);
	invalidated = false;
}

void
warm_widen(Relation table, bool failed)
{
	if (narrowed_table != RelationGetRelid(table))
		return;
	narrowed_table = InvalidOid;

	/* An error can come between the relcache's rebuild and our callback. */
	if (invalidated || failed)
	{
		compat_forget_hot_blocking(table);
		bms_free(full_set);
		return;
	}
	bms_free(compat_hot_blocking(table));
	compat_hot_blocking(table) = full_set;
}
