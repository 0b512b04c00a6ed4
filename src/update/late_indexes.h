/*
 * Keeping the executor from opening a table's indexes until it needs them.
 */
#ifndef THERMOS_UPDATE_LATE_INDEXES_H
#define THERMOS_UPDATE_LATE_INDEXES_H

#include "nodes/execnodes.h"

/* For the top node of a query that is starting. */
extern void late_indexes_arrange(ModifyTableState *writer);

/* Must be called before an update tells the executor to insert entries. */
extern void late_indexes_open(Relation table, CommandId command);

#endif
