/*
 * Inserting through heap, for the rows that the page builder does not take.
 */
#ifndef THERMOS_LOAD_HEAP_PATH_H
#define THERMOS_LOAD_HEAP_PATH_H

#include "access/heapam.h"

extern void heap_path_insert(Relation table, TupleTableSlot *slot, CommandId command,
							 int options, BulkInsertState bistate);
extern void heap_path_insert_speculative(Relation table, TupleTableSlot *slot,
										 CommandId command, int options,
										 BulkInsertState bistate, uint32 token);
extern void heap_path_insert_unsettled(Relation table, TupleTableSlot **slots,
									   int count, CommandId command, int options,
									   BulkInsertState bistate);
extern void heap_path_load(Relation table, TupleTableSlot **slots, int count,
						   CommandId command, int options, BulkInsertState bistate);

#endif
