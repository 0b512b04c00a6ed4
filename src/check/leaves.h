/*
 * thermos_check()'s reading of a btree.
 */
#ifndef THERMOS_CHECK_LEAVES_H
#define THERMOS_CHECK_LEAVES_H

#include "access/itup.h"

#include "check/report.h"

/* One (key, TID), and where it was seen.  Only leaf_entry_size() bytes count. */
typedef struct LeafEntry
{
	BlockNumber leaf;
	BlockNumber right_sibling;
	bool killed;		 /* hinted dead */
	bool may_swap_bytes; /* with an equal key, as a posting list splits */
	union
	{
		IndexTupleData tuple; /* never a posting list */
		PGAlignedBlock space;
	} key;
} LeafEntry;

static inline Size
leaf_entry_size(LeafEntry *entry)
{
	return offsetof(LeafEntry, key) + IndexTupleSize(&entry->key.tuple);
}

typedef void (*LeafEntrySink)(LeafEntry *entry, void *argument);

/*
 * Checks the leaves and the order of their entries, and hands each entry to the sink.
 * Returns false if damage hid some.
 */
extern bool check_leaves(Check *check, Relation index, LeafEntrySink sink,
						 void *argument);

/* The leaf that holds the entry now, share-locked; InvalidBuffer if it is gone. */
extern Buffer lock_leaf_of_entry(Relation index, LeafEntry *entry);

#endif
