/*
 * Giving a chain one more entry in a btree.
 */
#ifndef THERMOS_UPDATE_INSERT_H
#define THERMOS_UPDATE_INSERT_H

#include "update/table.h"

/* Both work on index->entry, the entry of the current update's new version. */
extern bool warm_place_is_taken(WarmTable *table, WarmIndex *index, ItemPointer root);
extern void warm_insert_entry(WarmTable *table, WarmIndex *index, ItemPointer root);

#endif
