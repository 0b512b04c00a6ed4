/*
 * Choosing a row's one entry in an index whose expressions follow a setting.
 */
#ifndef THERMOS_SCAN_ENTRY_CHOICE_H
#define THERMOS_SCAN_ENTRY_CHOICE_H

#include "stale/stale.h"

/*
 * Should a scan return the version through this entry, which points at root?  own is
 * what this session computes for the version, and differs from the entry only where a
 * setting could explain it.  No buffer lock may be held.
 */
extern bool warm_entry_is_chosen(const StaleTest *test, HeapTuple version,
								 WarmEntry *own, IndexTuple entry, ItemPointer root);

#endif
