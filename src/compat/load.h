/*
 * What loads need that differs between versions.
 */
#ifndef THERMOS_COMPAT_LOAD_H
#define THERMOS_COMPAT_LOAD_H

#include "nodes/execnodes.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#if PG_VERSION_NUM >= 160000
typedef RelFileLocator CompatFile;
#define compat_file_of(table) (&(table)->rd_locator)
#define compat_same_file RelFileLocatorEquals
#define compat_file_subxact(table) ((table)->rd_newRelfilelocatorSubid)
#define compat_first_file_subxact(table) ((table)->rd_firstRelfilelocatorSubid)
#define compat_set_new_file relation_set_new_filelocator
#else
typedef RelFileNode CompatFile;
#define compat_file_of(table) (&(table)->rd_node)
#define compat_same_file RelFileNodeEquals
#define compat_file_subxact(table) ((table)->rd_newRelfilenodeSubid)
#define compat_first_file_subxact(table) ((table)->rd_firstRelfilenodeSubid)
#define compat_set_new_file relation_set_new_filenode
#endif

/* Did this transaction create the table's file? */
static inline bool
compat_file_is_new(Relation table)
{
	return table->rd_createSubid != InvalidSubTransactionId ||
		   compat_first_file_subxact(table) != InvalidSubTransactionId;
}

extern int compat_extend_table(Relation table, BufferAccessStrategy strategy,
							   int wanted, Buffer *buffers);
extern Buffer compat_btree_last_leaf(Relation index);
extern void compat_index_new_row(ResultRelInfo *target, TupleTableSlot *slot,
								 EState *estate);

#endif
