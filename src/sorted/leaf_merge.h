/*
 * Merging a leaf's tuples with new entries, in private memory.
 */
#ifndef THERMOS_SORTED_LEAF_MERGE_H
#define THERMOS_SORTED_LEAF_MERGE_H

#include "sorted/visit.h"

/* When to stop taking new entries.  The first is always taken, and every old tuple. */
typedef struct MergeLimits
{
	Size merged; /* the space of the tuples up to the entry */
	Size total;	 /* the same with the old tuples that follow it */
} MergeLimits;

/* The tuples point into the leaf and the entries, or are in the current memory context. */
typedef struct MergedLeaf
{
	int taken; /* of the visit's entries, from the first on */
	Size space;
	int count;
	IndexTuple tuples[2 * BLCKSZ / (sizeof(IndexTupleData) + sizeof(ItemIdData))];
} MergedLeaf;

extern bool leaf_merge(const LeafVisit *visit, MergeLimits limits, MergedLeaf *merged);

#endif
