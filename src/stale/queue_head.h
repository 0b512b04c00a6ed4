/*
 * Deleting the stale entries at the head of a queue several at a time (W10).
 */
#ifndef THERMOS_STALE_QUEUE_HEAD_H
#define THERMOS_STALE_QUEUE_HEAD_H

#include "utils/rel.h"

extern bool stale_deletion_can_wait(Relation index, BlockNumber leaf, int count);

#endif
