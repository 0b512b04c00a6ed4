/*
 * Rechecking marked versions in a bitmap scan.
 */
#ifndef THERMOS_SCAN_BITMAP_H
#define THERMOS_SCAN_BITMAP_H

#include "nodes/execnodes.h"

#include "compat/bitmap.h"

extern const BitmapFilter warm_bitmap_filter;
extern void warm_bitmap_register(BitmapHeapScanState *node, PlanState *top);

#endif
