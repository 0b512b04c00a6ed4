/*
 * Changing the access method of a table, and of its descendants, in the catalog.
 */
#ifndef THERMOS_ADMIN_RELAM_H
#define THERMOS_ADMIN_RELAM_H

#include "fmgr.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

typedef enum RelamTarget
{
	TO_THERMOS,
	TO_HEAP
} RelamTarget;

/* Raises an error if the table names an access method but heap or thermos. */
extern void relam_require_heap_pages(Relation table);

/*
 * Takes the call of thermos_convert or thermos_revert.  Locks its relation and the
 * descendants that the call covers, and returns the OIDs of those that must change.
 * Raises an error unless the user may change them all.
 */
extern List *relam_lock_tables(FunctionCallInfo call, RelamTarget target,
							   LOCKMODE mode);

/* The caller holds AccessExclusiveLock on each. */
extern void relam_change(List *tables, RelamTarget target);

/* The slow way, by ALTER TABLE, which needs none of thermos's callbacks. */
extern void relam_rewrite_as_heap(List *tables);

#endif
