/*
 * How long the settle worker may work beside inserters.
 */
#ifndef THERMOS_SETTLE_PACE_H
#define THERMOS_SETTLE_PACE_H

#include "datatype/timestamp.h"

/* When to stop in a tick of this length that begins now.  DT_NOEND if it need not. */
extern TimestampTz settle_pace_deadline(TimestampTz now, int tick_ms);

#endif
