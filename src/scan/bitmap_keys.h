/*
 * Binding a bitmap scan's conditions to the values that its indexes were searched for.
 */
#ifndef THERMOS_SCAN_BITMAP_KEYS_H
#define THERMOS_SCAN_BITMAP_KEYS_H

#include "nodes/execnodes.h"

typedef struct BitmapKeys BitmapKeys;

typedef bool (*BitmapTest)(void *state, TupleTableSlot *row);

extern BitmapKeys *bitmap_keys_create(BitmapHeapScanState *node);
extern Expr *bitmap_keys_bind(BitmapKeys *keys, List *path, int clause_number);
extern Expr *bitmap_keys_callback(BitmapKeys *keys, BitmapTest test, void *state);
extern ExprState *bitmap_keys_compile(BitmapKeys *keys, Expr *condition);

#endif
