/*
 * Flushing held entries around utility statements.
 */
#ifndef THERMOS_SORTED_UTILITY_H
#define THERMOS_SORTED_UTILITY_H

extern void sorted_utility_init(void);

#endif
