/*
 * Whether an index would accept an entry.
 *
 * An index stores a value as it is given, compressed or not.  So two entries with the same
 * values can differ in size, and the index can accept the one and refuse the other.
 */
#ifndef THERMOS_WARM_ENTRY_SIZE_H
#define THERMOS_WARM_ENTRY_SIZE_H

#include "warm/entry.h"

extern bool warm_entry_fits_btree(Relation index, const WarmEntry *entry);
extern bool warm_entry_is_as_acceptable(IndexEval *eval, Relation index,
										const WarmEntry *accepted,
										const WarmEntry *entry);

#endif
