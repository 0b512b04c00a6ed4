/*
 * Pruning and freezing one page, with the server's own WAL records.
 */
#ifndef THERMOS_COMPAT_VACUUM_PAGE_H
#define THERMOS_COMPAT_VACUUM_PAGE_H

#include "access/htup_details.h"
#include "utils/snapmgr.h"

#include "compat/vacuum_api.h"

/*
 * Needs a cleanup lock.  Returns the number of versions removed, and keeps the
 * one at hand in *offset.  Without indexes it may free dead items as well.
 */
extern int compat_prune_page(Relation table, Buffer buffer, const Cutoffs *cutoffs,
							 GlobalVisState *visibility, bool has_indexes,
							 OffsetNumber *offset);

/* Frees dead items that no index points to.  Needs an exclusive lock. */
extern void compat_free_items(Relation table, Buffer buffer, OffsetNumber *offsets,
							  int count);

/* Has the version an overdue id?  Also lowers *oldest to the ids that it has. */
extern bool compat_version_is_overdue(HeapTupleHeader version, const Cutoffs *cutoffs,
									  IdPair *oldest);

/*
 * Freeze at least what is overdue, and return the number of versions changed.
 * Needs an exclusive lock, and a page with no removable version.  Standbys
 * cancel the snapshots that may not see horizon, which can be invalid.
 */
extern int compat_freeze_page(Relation table, Buffer buffer, const Cutoffs *cutoffs,
							  TransactionId horizon);

/* Log these versions' headers as they are, with a freeze record. */
extern void compat_restate_headers(Relation table, Buffer buffer,
								   const OffsetNumber *offsets, int count,
								   const Cutoffs *cutoffs, TransactionId horizon);

/* The newest xid that compat_freeze_page() can freeze. */
extern TransactionId compat_freeze_horizon(const Cutoffs *cutoffs);

/* Has nobody ever locked, updated or deleted it, since it was last frozen? */
static inline bool
version_is_untouched(HeapTupleHeader version)
{
	return HeapTupleHeaderGetRawXmax(version) == InvalidTransactionId &&
		   (version->t_infomask &
			(HEAP_XMAX_INVALID | HEAP_XMAX_IS_MULTI | HEAP_MOVED)) == HEAP_XMAX_INVALID;
}

#endif
