/*
 * The header and columns of one version, as thermos_check() sees them.
 */
#ifndef THERMOS_CHECK_VERSION_H
#define THERMOS_CHECK_VERSION_H

#include "access/htup_details.h"
#include "utils/rel.h"

/* What a page of the table may refer to: oldest <= id < next. */
typedef struct IdRanges
{
	TransactionId oldest_xid;
	TransactionId next_xid;
	MultiXactId oldest_multi;
	MultiXactId next_multi;
} IdRanges;

/* The page must be locked, from this call until its ids have been looked up. */
extern IdRanges id_ranges_of(Relation table);

/* These return what is wrong, as a sentence, or NULL. */
extern const char *version_layout_flaw(Relation table, HeapTuple version,
									   bool *toasted);
extern const char *version_ids_flaw(HeapTupleHeader header, const IdRanges *ranges);

/* Who updated or deleted it, committed or not.  Its ids must be sound. */
extern TransactionId version_updater(HeapTupleHeader header);

#endif
