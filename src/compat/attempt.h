/*
 * Running a step whose failure must not end the transaction.
 */
#ifndef THERMOS_COMPAT_ATTEMPT_H
#define THERMOS_COMPAT_ATTEMPT_H

/*
 * Runs the step in a subtransaction, in the caller's memory context.  Returns its
 * error, or NULL.  A cancel is not caught.
 */
extern ErrorData *attempt(void (*step)(void *), void *argument);

#endif
