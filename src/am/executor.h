/*
 * The one hook into the executor.
 */
#ifndef THERMOS_AM_EXECUTOR_H
#define THERMOS_AM_EXECUTOR_H

extern void executor_init(void);

#endif
