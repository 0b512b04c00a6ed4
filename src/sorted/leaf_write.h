/*
 * Writing sorted entries to the leaf where the first of them belongs.
 */
#ifndef THERMOS_SORTED_LEAF_WRITE_H
#define THERMOS_SORTED_LEAF_WRITE_H

#include "sorted/visit.h"

/* With fewer entries than this, a record for each beats a new page image. */
#define MANY_ENTRIES 12

typedef struct LeafOutcome
{
	int written;	 /* the visit's first entries, which are now in the index */
	bool is_blocked; /* the next one is absent, and only nbtree can insert it */
} LeafOutcome;

extern void visit_prepare(LeafVisit *visit, Relation table, Relation index,
						  KeyOrder *order);
extern void visit_descend(LeafVisit *visit, IndexTuple entry, bool to_first_of_key);
extern int count_entries_up_to(const LeafVisit *visit, const SortedEntry *entries,
							   int count, IndexTuple pivot);
extern LeafOutcome visit_write(LeafVisit *visit);

#endif
