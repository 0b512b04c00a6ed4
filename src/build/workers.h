/*
 * Keeping a rebuild from running in parallel where it may have to survive an error.
 */
#ifndef THERMOS_BUILD_WORKERS_H
#define THERMOS_BUILD_WORKERS_H

extern void build_workers_init(void);

#endif
