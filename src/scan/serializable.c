/*
 * Searching a marked chain under SERIALIZABLE (W6).
 *
 * Heap's search would take a predicate lock on the visible version even if the scan
 * then drops it, which causes needless serialization failures.  And it stops at that
 * version.  On a heap table a later version with another key has an entry of its own,
 * through which a scan notices the conflict, so stopping would miss conflicts.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "storage/predicate.h"

#include "common/asserts.h"
#include "scan/serializable.h"
#include "warm/chain.h"
#include "warm/marks.h"

/* Return the position in the chain of the version that the snapshot sees, or -1. */
static int
find_visible(Relation table, Buffer buffer, const WarmChain *chain, Snapshot snapshot,
			 bool *all_dead)
{
	Assert(buffer_is_locked(buffer));

	*all_dead = true;
	for (int i = 0; i < chain->length; i++)
	{
		HeapTupleData version;

		warm_version_at(table, buffer, chain->offsets[i], &version);
		if (HeapTupleSatisfiesVisibility(&version, snapshot, buffer))
		{
			*all_dead = false;
			return i;
		}
		*all_dead =
			*all_dead && warm_version_life(table, buffer, &version) == WARM_DEAD;
	}
	return -1;
}

/*
 * Set reached for each version from the visible one on, or for all if none is visible.
 *
 * The tests may run expressions, so the buffer is not locked.  A version that cannot be
 * tested counts as reached, unless it is like a visible one that was not: a conflict
 * too many is safe.
 */
static void
test_versions(Relation table, Buffer buffer, const WarmChain *chain, int visible,
			  const WarmReach *reach, bool *reached)
{
	HeapTupleData seen;

	Assert(buffer_is_pinned_but_not_locked(buffer));

	if (visible >= 0)
		warm_version_at(table, buffer, chain->offsets[visible], &seen);
	for (int i = Max(visible, 0); i < chain->length; i++)
	{
		HeapTupleData version;

		warm_version_at(table, buffer, chain->offsets[i], &version);
		if (reach == NULL)
			reached[i] = true;
		else if (i == visible || reach->can_test(reach->state, &version))
			reached[i] = reach->reaches(reach->state, buffer, &version);
		else
			reached[i] = visible < 0 || reached[visible] ||
						 !reach->alike(reach->state, &seen, &version);
	}
}

/* Check the reached versions for conflicts, and predicate-lock the visible one. */
static void
record_reads(Relation table, Buffer buffer, const WarmChain *chain, int visible,
			 Snapshot snapshot, const bool *reached)
{
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (int i = Max(visible, 0); i < chain->length; i++)
	{
		HeapTupleData version;

		if (!reached[i])
			continue;
		warm_version_at(table, buffer, chain->offsets[i], &version);
		HeapCheckForSerializableConflictOut(i == visible, table, &version, buffer,
											snapshot);
		if (i == visible)
			PredicateLockTID(table, &version.t_self, snapshot,
							 HeapTupleHeaderGetXmin(version.t_data));
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
}

/*
 * Return the offset of the version that the scan should return from the chain at root,
 * or InvalidOffsetNumber.  The buffer is pinned and not locked.  reach is NULL if the
 * scan reaches every version.
 */
OffsetNumber
warm_search_serializable(Relation table, Buffer buffer, OffsetNumber root,
						 Snapshot snapshot, const WarmReach *reach, bool *all_dead)
{
	bool reached[MaxHeapTuplesPerPage];
	WarmChain chain;
	int visible;

	Assert(IsolationIsSerializable());
	Assert(buffer_is_pinned_but_not_locked(buffer));

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	warm_chain_read(BufferGetPage(buffer), root, &chain);
	if (!warm_chain_has_bit(BufferGetPage(buffer), &chain, WARM_MARKS))
	{
		HeapTupleData version;
		ItemPointerData tid;
		bool found;

		ItemPointerSet(&tid, BufferGetBlockNumber(buffer), root);
		found = heap_hot_search_buffer(&tid, table, buffer, snapshot, &version,
									   all_dead, true);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		return found ? ItemPointerGetOffsetNumber(&tid) : InvalidOffsetNumber;
	}
	visible = find_visible(table, buffer, &chain, snapshot, all_dead);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	test_versions(table, buffer, &chain, visible, reach, reached);
	record_reads(table, buffer, &chain, visible, snapshot, reached);
	return visible >= 0 && reached[visible] ? chain.offsets[visible] :
											  InvalidOffsetNumber;
}
