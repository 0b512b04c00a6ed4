/*
 * Whether a function that runs during a load could take a new snapshot, and so miss
 * rows that are still queued (L6).
 */
#ifndef THERMOS_LOAD_OBSERVERS_H
#define THERMOS_LOAD_OBSERVERS_H

#include "nodes/execnodes.h"
#include "utils/rel.h"

extern bool observer_in_plan(PlanState *node);
extern bool observer_in_checks(Relation table);

#endif
