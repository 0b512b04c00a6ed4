/*
 * Giving a chain one more entry in an index.
 */
#ifndef THERMOS_UPDATE_INSERT_H
#define THERMOS_UPDATE_INSERT_H

#include "update/table.h"

/* Both are about the index's entry for the update in hand. */
extern bool warm_place_is_taken(WarmTable *table, WarmIndex *index, ItemPointer root);
extern void warm_insert_entry(WarmTable *table, WarmIndex *index, ItemPointer root);

#endif
