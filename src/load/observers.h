/*
 * Whether something that runs during a load could look at its table.
 */
#ifndef THERMOS_LOAD_OBSERVERS_H
#define THERMOS_LOAD_OBSERVERS_H

#include "nodes/execnodes.h"
#include "utils/rel.h"

typedef enum ObserverKind
{
	/* Takes a new snapshot, so it would miss rows that are still queued (L6). */
	OBSERVER_VOLATILE,
	/* Or uses the statement's snapshot, which must not see frozen rows (L4). */
	OBSERVER_ANY
} ObserverKind;

extern bool observer_in_expression(Node *expression, ObserverKind kind);
extern bool observer_in_plan(PlanState *node, ObserverKind kind);
extern bool observer_in_checks(Relation table, ObserverKind kind);
extern bool observer_in_columns(Relation table, ObserverKind kind);

#endif
