/*
 * The entries that a sweep has yet to check against the table.
 *
 * They gather over many leaves, so that the table can be read in order, and once.
 */
#ifndef THERMOS_CERTIFY_STALE_BATCH_H
#define THERMOS_CERTIFY_STALE_BATCH_H

#include "stale/stale.h"

/* The entries from one visit to a leaf, which begin where those before them end. */
typedef struct BatchLeaf
{
	BlockNumber block;
	int end;
	bool is_first_visit; /* false if the sweep may have seen it before */
} BatchLeaf;

typedef struct StaleBatch
{
	MemoryContext memory;
	Size limit;
	TestedEntry *cases;
	int case_count;
	int case_capacity;
	BatchLeaf *leaves;
	int leaf_count;
	int leaf_capacity;
	BlockNumber highest_block;
} StaleBatch;

/* It may exceed limit by the entries of one leaf, and of those split from it. */
extern void stale_batch_init(StaleBatch *batch, Size limit);
extern void stale_batch_reset(StaleBatch *batch);
extern void stale_batch_free(StaleBatch *batch);

/* Needs the leaf's lock. */
extern void stale_batch_add(StaleBatch *batch, Relation index, BlockNumber block,
							IndexTuple tuple, ItemPointer root);
extern bool stale_batch_is_full(const StaleBatch *batch);

/*
 * Tests the entries for which wanted() holds, in the table's order.  No buffer lock
 * may be held.  After an error, some are left as they were, and one is undecided.
 */
extern void stale_batch_test(const StaleTest *test, TestedEntry *cases, int count,
							 bool (*wanted)(const StaleTest *, const TestedEntry *));

#endif
