/*
 * The second scan of a concurrent index build.
 */
#ifndef THERMOS_BUILD_VALIDATE_H
#define THERMOS_BUILD_VALIDATE_H

#include "access/tableam.h"
#include "nodes/execnodes.h"

extern void warm_index_validate_scan(Relation table, Relation index, IndexInfo *info,
									 Snapshot snapshot,
									 struct ValidateIndexState *state);

#endif
