/*
 * What loads need that differs between versions.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "executor/executor.h"
#include "storage/lmgr.h"

#include "common/asserts.h"
#include "compat/load.h"

/*
 * Add at least one page to the table, and at most wanted.  Returns how many.
 * Their buffers are pinned and not locked, so others may use them first.
 */
int
compat_extend_table(Relation table, BufferAccessStrategy strategy, int wanted,
					Buffer *buffers)
{
	bool shared = !RELATION_IS_LOCAL(table);
	uint32 added = 1;

	Assert(wanted > 0);
	Assert(no_buffer_is_locked());

#if PG_VERSION_NUM >= 160000
	ExtendBufferedRelBy(BMR_REL(table), MAIN_FORKNUM, strategy,
						shared ? 0 : EB_SKIP_EXTENSION_LOCK, wanted, buffers, &added);
#else
	/* Each page is a write of its own here, so more at once would save nothing. */
	if (shared)
		LockRelationForExtension(table, ExclusiveLock);
	buffers[0] = ReadBufferExtended(table, MAIN_FORKNUM, P_NEW, RBM_NORMAL, strategy);
	if (shared)
		UnlockRelationForExtension(table, ExclusiveLock);
#endif
	return (int) added;
}

/* Pinned and locked for reading.  InvalidBuffer if the index has never had an entry. */
Buffer
compat_btree_last_leaf(Relation index)
{
#if PG_VERSION_NUM >= 170000
	return _bt_get_endpoint(index, 0, true);
#else
	return _bt_get_endpoint(index, 0, true, NULL);
#endif
}

/*
 * Insert the row's index entries.  The table has no deferrable constraint, so nothing
 * is left to recheck.
 */
void
compat_index_new_row(ResultRelInfo *target, TupleTableSlot *slot, EState *estate)
{
	Assert(no_buffer_is_locked());

#if PG_VERSION_NUM >= 160000
	(void) ExecInsertIndexTuples(target, slot, estate, false, false, NULL, NIL, false);
#else
	(void) ExecInsertIndexTuples(target, slot, estate, false, false, NULL, NIL);
#endif
}
