/*
 * Keeping the executor from opening a table's indexes until it needs them.
 */
#ifndef THERMOS_UPDATE_LATE_INDEXES_H
#define THERMOS_UPDATE_LATE_INDEXES_H

#include "nodes/execnodes.h"

/* For each ModifyTable of a query that is starting. */
extern void late_indexes_arrange(ModifyTableState *writer);

/* Must be called by every insert, and by an update that leaves entries to the executor. */
extern void late_indexes_open(Relation table, CommandId command);

#endif
