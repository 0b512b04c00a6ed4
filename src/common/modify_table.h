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

/*
 * am/executor.c's work for a wrapped node that has written its last row.  EXPLAIN ANALYZE counts
 * it as the node's.  modify_table_watch_end() wraps a node that has no wrapper yet.
 */
extern void (*modify_table_at_end)(ModifyTableState *node);
extern void modify_table_watch_end(ModifyTableState *node);

#endif
