/*
 * What thermos does at an invalidation, and as a transaction or a subtransaction ends.
 */
#ifndef THERMOS_AM_EVENTS_H
#define THERMOS_AM_EVENTS_H

extern void events_init(void);

#endif
