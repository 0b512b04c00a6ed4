/*
 * Running an INSERT in batches (L6).
 */
#ifndef THERMOS_LOAD_INSERT_BATCH_H
#define THERMOS_LOAD_INSERT_BATCH_H

#include "nodes/execnodes.h"

/* Stands in for the loop of a statement that may be batched. */
extern TupleTableSlot *insert_batch_run(PlanState *node);

#endif
