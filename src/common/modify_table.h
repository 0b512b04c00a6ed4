/*
 * Putting a loop of our own around ModifyTable's.
 */
#ifndef THERMOS_COMMON_MODIFY_TABLE_H
#define THERMOS_COMMON_MODIFY_TABLE_H

#include "nodes/execnodes.h"

/* Does nothing if another extension has replaced this node's loop. */
extern void modify_table_wrap(ModifyTableState *node, ExecProcNodeMtd wrapper);

/* For a wrapper: runs the loop that it replaced. */
extern TupleTableSlot *modify_table_run(ModifyTableState *node);

#endif
