/*
 * An observer is a function that could take a new snapshot during a load, and so miss
 * rows that are still queued (L6).  A statement that has one is not batched.
 */
#ifndef THERMOS_LOAD_OBSERVERS_H
#define THERMOS_LOAD_OBSERVERS_H

#include "nodes/execnodes.h"
#include "utils/rel.h"

extern bool observer_in_insert(ModifyTableState *insert, PlanState *source);
extern bool observer_in_next_row(PlanState *source);

#endif
