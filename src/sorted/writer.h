/*
 * Writing a store's entries to their index, a leaf at a time.
 */
#ifndef THERMOS_SORTED_WRITER_H
#define THERMOS_SORTED_WRITER_H

#include "sorted/store.h"

extern void write_store(Relation table, Relation index, const EntryStore *store,
						bool is_unchanged);

#endif
