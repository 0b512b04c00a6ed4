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
#define compat_file_number(file) ((file)->relNumber)
#define compat_file_subxact(table) ((table)->rd_newRelfilelocatorSubid)
#define compat_set_new_file relation_set_new_filelocator
#else
typedef RelFileNode CompatFile;
#define compat_file_number(file) ((file)->relNode)
#define compat_file_subxact(table) ((table)->rd_newRelfilenodeSubid)
#define compat_set_new_file relation_set_new_filenode
#endif

extern int compat_extend_table(Relation table, BufferAccessStrategy strategy,
							   int wanted, Buffer *buffers);
extern void compat_index_new_row(ResultRelInfo *target, TupleTableSlot *slot,
								 EState *estate);

#endif
