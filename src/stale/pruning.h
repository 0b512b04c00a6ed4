/*
 * When an index scan prunes, and which standby snapshots its pruning has cancelled.
 */
#ifndef THERMOS_STALE_PRUNING_H
#define THERMOS_STALE_PRUNING_H

#include "storage/buf.h"
#include "storage/off.h"
#include "utils/rel.h"

/* For a lookup of the row at root.  Needs only a pin, as the answer is a guess. */
extern bool warm_pruning_can_wait(Relation table, Buffer buffer, OffsetNumber root);

/* While this is valid, scans must leave their pruning to warm_prune_if_due(). */
extern TransactionId warm_awaited_horizon;

extern void warm_prune_if_due(Relation table, Buffer buffer);
extern bool warm_conflict_is_harmless(Relation table, TransactionId horizon);

#endif
