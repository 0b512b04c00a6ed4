/*
 * What a bitmap scan tests of a partial index, and in which order.
 */
#ifndef THERMOS_SCAN_BITMAP_PREDICATE_H
#define THERMOS_SCAN_BITMAP_PREDICATE_H

#include "scan/bitmap_keys.h"

extern List *bitmap_add_predicate(BitmapHeapScanState *node,
								  BitmapIndexScanState *source, BitmapKeys *keys,
								  List *key_tests);

extern Expr *bitmap_guard(Expr *test);

#endif
