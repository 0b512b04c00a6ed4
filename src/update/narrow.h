/*
 * Making heap_update overlook some indexed columns when it decides on HOT.
 */
#ifndef THERMOS_UPDATE_NARROW_H
#define THERMOS_UPDATE_NARROW_H

#include "utils/rel.h"

/* Nothing that accepts invalidations may come between this and heap_update. */
extern void warm_narrow(Relation table, const Bitmapset *overlooked);
/* Must follow, on error too.  Does nothing if nothing is narrowed. */
extern void warm_widen(Relation table, bool failed);

#endif
