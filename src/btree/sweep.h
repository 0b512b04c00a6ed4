/*
 * Vacuum's scan of a btree, for a caller that must see keys as well as TIDs.
 */
#ifndef THERMOS_BTREE_SWEEP_H
#define THERMOS_BTREE_SWEEP_H

#include "access/nbtree.h"

typedef struct BtreeSweeper
{
	/* Shown each entry that is not dead, under its leaf's cleanup lock. */
	void (*see_entry)(void *state, IndexTuple tuple, ItemPointer tid);

	/*
	 * Called after each leaf, which is pinned and not locked.  Returns how many
	 * more entries it deleted there.
	 */
	int (*finish_leaf)(void *state, Buffer leaf);

	void *state;
} BtreeSweeper;

extern IndexBulkDeleteResult *btree_sweep(IndexVacuumInfo *info,
										  IndexBulkDeleteResult *stats,
										  IndexBulkDeleteCallback is_dead,
										  void *is_dead_state,
										  const BtreeSweeper *sweeper);

#endif
