/*
 * Vacuum's scan of a btree, for a caller that must see keys as well as TIDs.
 */
#ifndef THERMOS_BTREE_SWEEP_H
#define THERMOS_BTREE_SWEEP_H

#include "access/nbtree.h"

typedef struct BtreeSweep BtreeSweep;

typedef struct BtreeSweeper
{
	/* Shown each entry that is not dead, under its leaf's cleanup lock. */
	void (*see_entry)(void *state, BlockNumber leaf, IndexTuple tuple, ItemPointer tid);

	/* Asked between leaves. */
	bool (*must_catch_up)(void *state);

	/*
	 * Called when it must, and at the end, with nothing pinned.  It may go back to
	 * leaves that it was shown, and delete entries there under a cleanup lock.
	 */
	void (*catch_up)(void *state, BtreeSweep *sweep);

	void *state;
} BtreeSweeper;

extern IndexBulkDeleteResult *btree_sweep(IndexVacuumInfo *info,
										  IndexBulkDeleteCallback is_dead,
										  void *is_dead_state,
										  const BtreeSweeper *sweeper);

/* For catch_up().  Takes a block that it went back to, pinned and not locked. */
extern void btree_sweep_leave_leaf(BtreeSweep *sweep, Buffer leaf, int deleted);

#endif
