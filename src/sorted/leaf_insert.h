/*
 * Adding a few entries to a leaf, with a WAL record for each tuple.
 */
#ifndef THERMOS_SORTED_LEAF_INSERT_H
#define THERMOS_SORTED_LEAF_INSERT_H

#include "sorted/visit.h"

extern int leaf_insert_entries(const LeafVisit *visit);

#endif
