/*
 * Loads whose caller needs each row's TID on return: above all, COPY.
 */
#ifndef THERMOS_LOAD_IMMEDIATE_LOAD_H
#define THERMOS_LOAD_IMMEDIATE_LOAD_H

#include "access/heapam.h"
#include "commands/copy.h"

extern CopyFromState calling_copy(void);
extern void immediate_load_insert(Relation table, TupleTableSlot **slots, int count,
								  CommandId command, int options,
								  BulkInsertState bistate);

#endif
