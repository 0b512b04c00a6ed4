/*
 * Chain conversion: WARM's part in each of vacuum's three passes.
 *
 * A round notes pages in ascending order, sweeps every index that
 * warm_conversion_sweeps() names, certifies, and resets.  A round that is given
 * up, as under the failsafe, just resets.
 */
#ifndef THERMOS_CERTIFY_CERTIFICATION_H
#define THERMOS_CERTIFY_CERTIFICATION_H

#include "access/genam.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

typedef struct WarmConversion WarmConversion;

typedef struct WarmConversionCounts
{
	int64 suspects;		 /* chains noted in this round */
	int64 candidates;	 /* those of them that could be certified */
	int64 pages;		 /* pages that hold them */
	int64 certified;	 /* in all rounds */
	int64 stale_removed; /* in all rounds */
} WarmConversionCounts;

/* indexes are all the table's ready indexes, open and locked throughout. */
extern WarmConversion *warm_conversion_begin(Relation table, Relation *indexes,
											 int index_count, TransactionId oldest_xmin,
											 BufferAccessStrategy strategy);
extern void warm_conversion_end(WarmConversion *conversion, bool noted_every_suspect);

/* If so, vacuum must stay out of parallel mode. */
extern bool warm_conversion_needs_subtransactions(const WarmConversion *conversion);

extern const WarmConversionCounts *
warm_conversion_counts(const WarmConversion *conversion);

/* The memory that this round holds. */
extern Size warm_conversion_bytes(const WarmConversion *conversion);

/*
 * First pass, for a page with a suspect version.  Note it under at least a
 * share lock, after any pruning and freezing.  Digest it with no buffer lock
 * held, before noting the next.  Nothing may freeze a noted page until
 * warm_conversion_certify_page() has seen it, or the round is given up.
 */
extern void warm_conversion_note_page(WarmConversion *conversion, Buffer buffer);
extern void warm_conversion_digest_page(WarmConversion *conversion);

/*
 * Second pass.  The sweep stands in for index_bulk_delete(), and also deletes
 * stale entries.  is_dead may be NULL.  The more memory it may take, the fewer
 * times it reads the table.
 */
extern bool warm_conversion_sweeps(const WarmConversion *conversion, int index);
extern IndexBulkDeleteResult *warm_conversion_sweep(WarmConversion *conversion,
													int index, IndexVacuumInfo *info,
													IndexBulkDeleteCallback is_dead,
													void *is_dead_state, Size memory);

/*
 * Third pass.  The blocks with candidates come in ascending order, and then
 * InvalidBlockNumber.  Certify under an exclusive lock; it does nothing unless
 * every sweep ran, and returns the number of chains certified.
 */
extern BlockNumber warm_conversion_next_block(WarmConversion *conversion);
extern int warm_conversion_certify_page(WarmConversion *conversion, Buffer buffer);

extern void warm_conversion_reset(WarmConversion *conversion);

#endif
