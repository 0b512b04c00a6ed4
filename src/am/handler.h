/*
 * The access method's table of callbacks.
 */
#ifndef THERMOS_AM_HANDLER_H
#define THERMOS_AM_HANDLER_H

#include "access/tableam.h"

extern void handler_init(void);
extern void handler_add_loads(TableAmRoutine *routine);

#endif
