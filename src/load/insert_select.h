/*
 * Freezing and batching INSERT ... SELECT, and INSERT with many VALUES (L4, L6).
 */
#ifndef THERMOS_LOAD_INSERT_SELECT_H
#define THERMOS_LOAD_INSERT_SELECT_H

#include "nodes/execnodes.h"

/* The innermost such statement whose rows may be born frozen, or InvalidCommandId. */
extern CommandId insert_select_command;

/* For the top node of a query that is starting. */
extern void insert_select_arrange(ModifyTableState *writer);
extern void insert_select_reset(void);

#endif
