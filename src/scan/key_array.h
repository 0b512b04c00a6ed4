/*
 * Testing "key op ANY (array)" for many keys.
 */
#ifndef THERMOS_SCAN_KEY_ARRAY_H
#define THERMOS_SCAN_KEY_ARRAY_H

#include "access/skey.h"
#include "nodes/execnodes.h"

typedef struct KeyArray KeyArray;

extern KeyArray *key_array_create(BitmapIndexScanState *source, ScanKey key,
								  ScalarArrayOpExpr *clause);
extern bool key_array_matches(KeyArray *array, Datum value);

#endif
