/*
 * Batching INSERT ... SELECT, and INSERT with many VALUES (L6).
 */
#ifndef THERMOS_LOAD_INSERT_SELECT_H
#define THERMOS_LOAD_INSERT_SELECT_H

#include "nodes/execnodes.h"

/* Decides which statements are batched. */
extern void insert_select_install_hooks(void);

/* Runs such a statement; stock_loop is the node's own way to do so. */
extern TupleTableSlot *insert_batch_run(ModifyTableState *insert,
										ExecProcNodeMtd stock_loop);

#endif
