/*
 * Putting pruning off while a page has room.
 */
#ifndef THERMOS_WARM_PRUNING_H
#define THERMOS_WARM_PRUNING_H

#include "storage/buf.h"
#include "storage/off.h"
#include "utils/rel.h"

/* For a lookup of the row at root.  Needs only a pin, as the answer is a guess. */
extern bool warm_pruning_can_wait(Relation table, Buffer buffer, OffsetNumber root);

#endif
