/*
 * Replacing a leaf's contents, on one page or on two.
 */
#ifndef THERMOS_SORTED_LEAF_REWRITE_H
#define THERMOS_SORTED_LEAF_REWRITE_H

#include "sorted/leaf_merge.h"

extern void leaf_rewrite(const LeafVisit *visit, const MergedLeaf *merged);
extern bool leaf_split(const LeafVisit *visit, const MergedLeaf *merged,
					   Size left_space);

#endif
