/*
 * Ridding a full leaf of stale entries, so that it need not split.
 */
#ifndef THERMOS_STALE_BEFORE_SPLIT_H
#define THERMOS_STALE_BEFORE_SPLIT_H

#include "storage/buf.h"
#include "utils/rel.h"

typedef struct FullLeaf FullLeaf;

/* Copies a locked leaf into the current memory context. */
extern FullLeaf *stale_copy_full_leaf(Buffer leaf);
/* No buffer lock may be held. */
extern void stale_delete_before_split(Relation table, Relation index, FullLeaf *leaf);

#endif
