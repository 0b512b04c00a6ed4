/*
 * Running a step whose failure must not end the transaction.
 */
#ifndef THERMOS_COMPAT_ATTEMPT_H
#define THERMOS_COMPAT_ATTEMPT_H

#include "access/xact.h"

/* Before PostgreSQL 17, no subtransaction can begin in parallel mode. */
#define ATTEMPTS_WORK_IN_PARALLEL (PG_VERSION_NUM >= 170000)

static inline bool
can_attempt(void)
{
	return ATTEMPTS_WORK_IN_PARALLEL || !IsInParallelMode();
}

/*
 * Runs the step in a subtransaction, in the caller's memory context.  Returns its
 * error, or NULL.  A cancel is not caught.
 */
extern ErrorData *attempt(void (*step)(void *), void *argument);

#endif
