/*
 * Finding an entry's place in a btree, and inserting it there.
 */
#ifndef THERMOS_BTREE_PROBE_H
#define THERMOS_BTREE_PROBE_H

#include "access/nbtree.h"

typedef struct BtreeProbe
{
	Buffer leaf; /* locked; invalid only after a read of an empty index */
	OffsetNumber offset;
	int posting_position; /* above 0 if the TID falls inside a posting list */
	bool killed;		  /* the tuple that holds or surrounds it is LP_DEAD */
	IndexTuple found;	  /* on the leaf, if it has an equal key with this TID */
} BtreeProbe;

extern bool btree_orders_by_tid(Relation index);
extern bool btree_deduplicates(Relation index);
extern bool btree_equal_means_identical(Relation index);
extern void btree_probe(Relation index, Relation table, IndexTuple tuple, int access,
						BtreeProbe *probe);
extern void btree_probe_look_inside(BtreeProbe *probe, ItemPointer tid);
extern bool btree_probe_has_room(const BtreeProbe *probe, IndexTuple tuple);
extern bool btree_probe_insert(Relation index, const BtreeProbe *probe,
							   IndexTuple tuple);
extern bool btree_probe_replace(Relation index, Relation table, BtreeProbe *probe,
								IndexTuple tuple);
extern void btree_probe_end(Relation index, BtreeProbe *probe);

#endif
