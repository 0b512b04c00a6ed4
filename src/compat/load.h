/*
 * What loads need that differs between versions.
 */
#ifndef THERMOS_COMPAT_LOAD_H
#define THERMOS_COMPAT_LOAD_H

#include "nodes/execnodes.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

extern int compat_extend_table(Relation table, BufferAccessStrategy strategy,
							   int wanted, Buffer *buffers);
extern Buffer compat_btree_last_leaf(Relation index);
extern void compat_index_new_row(ResultRelInfo *target, TupleTableSlot *slot,
								 EState *estate);

#endif
