/*
 * Ridding a full leaf of stale entries, so that it need not split.
 */
#ifndef THERMOS_STALE_BEFORE_SPLIT_H
#define THERMOS_STALE_BEFORE_SPLIT_H

#include "storage/buf.h"
#include "utils/rel.h"

typedef struct ShedLeaf ShedLeaf;

/* Copies a locked leaf into the current memory context. */
extern ShedLeaf *warm_shed_begin(Buffer leaf);
/* No buffer lock may be held. */
extern void warm_shed(Relation table, Relation index, ShedLeaf *leaf);

#endif
