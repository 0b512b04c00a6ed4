/*
 * A relation's file: its identity, which rollbacks would discard it, and building an
 * index's anew.
 *
 * The subtransactions that are still open have ascending ids, and the relcache moves
 * the work of one that commits to its parent.  So a file with a higher id is discarded
 * by every rollback that discards one with a lower.  A file from an earlier transaction
 * has InvalidSubTransactionId, which is lower than all.
 */
#ifndef THERMOS_COMPAT_FILE_H
#define THERMOS_COMPAT_FILE_H

#include "access/xact.h"
#include "catalog/index.h"
#include "utils/rel.h"

#if PG_VERSION_NUM >= 160000
typedef RelFileLocator CompatFile;
#define compat_file_of(table) (&(table)->rd_locator)
#define compat_set_new_file relation_set_new_filelocator
#define compat_first_new_file(relation) ((relation)->rd_firstRelfilelocatorSubid)
#define compat_last_new_file(relation) ((relation)->rd_newRelfilelocatorSubid)
#else
typedef RelFileNode CompatFile;
#define compat_file_of(table) (&(table)->rd_node)
#define compat_set_new_file relation_set_new_filenode
#define compat_first_new_file(relation) ((relation)->rd_firstRelfilenodeSubid)
#define compat_last_new_file(relation) ((relation)->rd_newRelfilenodeSubid)
#endif

/* Did this transaction create the table's file? */
static inline bool
compat_file_is_new(Relation table)
{
	return table->rd_createSubid != InvalidSubTransactionId ||
		   compat_first_new_file(table) != InvalidSubTransactionId;
}

/* The file was made in this subtransaction, or in a later one. */
static inline SubTransactionId
file_made_no_earlier_than(Relation relation)
{
	return Max(relation->rd_createSubid,
			   Max(compat_first_new_file(relation), compat_last_new_file(relation)));
}

/*
 * The file was made in this subtransaction, or in an earlier one.  When a rollback brings
 * back a file of the same transaction, the relcache no longer knows when that was made.
 */
static inline SubTransactionId
file_made_no_later_than(Relation relation)
{
	if (compat_first_new_file(relation) != InvalidSubTransactionId &&
		compat_last_new_file(relation) == InvalidSubTransactionId)
		return GetCurrentSubTransactionId();
	return file_made_no_earlier_than(relation);
}

static inline void
compat_reindex_table(Oid table)
{
	ReindexParams params = {0};

#if PG_VERSION_NUM >= 170000
	(void) reindex_relation(NULL, table, REINDEX_REL_CHECK_CONSTRAINTS, &params);
#else
	(void) reindex_relation(table, REINDEX_REL_CHECK_CONSTRAINTS, &params);
#endif
}

#endif
