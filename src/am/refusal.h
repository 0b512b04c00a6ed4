/*
 * The access method on a server that thermos is not safe on.
 */
#ifndef THERMOS_AM_REFUSAL_H
#define THERMOS_AM_REFUSAL_H

#include "access/tableam.h"

extern const TableAmRoutine *refusal_routine(void);

#endif
