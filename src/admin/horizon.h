/*
 * Waiting for old snapshots to end, from inside a statement that has its own.
 */
#ifndef THERMOS_ADMIN_HORIZON_H
#define THERMOS_ADMIN_HORIZON_H

#include "fmgr.h"
#include "utils/rel.h"

typedef struct Horizon
{
	/* The goal: no snapshot misses a transaction that precedes this. */
	TransactionId barrier;
	/* Nothing will read with this session's snapshot again. */
	bool snapshot_is_spent;
} Horizon;

/* Both set the barrier just after the transactions that have ended so far. */
extern Horizon horizon_begin(FunctionCallInfo call);
extern void horizon_renew(Horizon *horizon);

/* Is the barrier reached within that time?  Also lets go of a spent snapshot. */
extern bool horizon_wait(const Horizon *horizon, Relation table, int milliseconds);

/* Inside ereport(): a detail and a hint that name what keeps it from being reached. */
extern int horizon_errdetail(const Horizon *horizon);

#endif
