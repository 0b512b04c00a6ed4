/*
 * Keeping the large values that an update writes back unchanged.  See README.md.
 */
#ifndef THERMOS_VALUES_KEEP_H
#define THERMOS_VALUES_KEEP_H

#include "common/table.h"

extern bool keep_large_values;

typedef struct KeptValues
{
	HeapTuple version; /* a copy of the new version, with the old one's values in it */
	int count;
	Size wal_saved; /* a lower bound, in bytes */
} KeptValues;

extern bool values_keep(Relation table, ItemPointer old_tid, HeapTuple given,
						KeptValues *kept);
extern void values_finish(Relation table, KeptValues *kept, HeapTuple given,
						  bool was_updated);

#endif
