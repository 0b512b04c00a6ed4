/*
 * Keeping marks out of other tables.
 */
#ifndef THERMOS_SCAN_STRIP_MARKS_H
#define THERMOS_SCAN_STRIP_MARKS_H

#include "nodes/execnodes.h"

extern void warm_strip_marks_from(PlanState *node);

#endif
