/*
 * Writing the ascending unique keys of a COPY batch together.
 */
#ifndef THERMOS_SORTED_UNIQUE_KEYS_H
#define THERMOS_SORTED_UNIQUE_KEYS_H

#include "executor/tuptable.h"

#include "sorted/held.h"

extern HeldIndex *unique_keys_choose_index(Relation table, HeldTable *held);
extern int unique_keys_write(Relation table, HeldIndex *index, TupleTableSlot **slots,
							 int count);

#endif
