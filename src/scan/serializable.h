/*
 * Searching a marked chain under SERIALIZABLE.
 */
#ifndef THERMOS_SCAN_SERIALIZABLE_H
#define THERMOS_SCAN_SERIALIZABLE_H

#include "access/htup.h"
#include "storage/buf.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

/*
 * Tests that the scan supplies.  They are called with the buffer pinned and not locked.
 */
typedef struct WarmReach
{
	/* Would the scan have reached this version in a heap table? */
	bool (*reaches)(void *state, Buffer buffer, HeapTuple version);
	/* Is reaches() safe for a version that the snapshot cannot see? */
	bool (*can_test)(void *state, HeapTuple version);
	/* Would reaches() give the same for both? */
	bool (*alike)(void *state, HeapTuple a, HeapTuple b);
	void *state;
} WarmReach;

extern OffsetNumber warm_search_serializable(Relation table, Buffer buffer,
											 OffsetNumber root, Snapshot snapshot,
											 const WarmReach *reach, bool *all_dead);

#endif
