/*
 * WARM's part in each of vacuum's three passes (W13).
 *
 * A round notes pages in ascending order, sweeps every index that
 * certification_sweeps() names, certifies, and resets.  A round that is given up, as
 * under the failsafe, just resets.
 */
#ifndef THERMOS_CERTIFY_CERTIFICATION_H
#define THERMOS_CERTIFY_CERTIFICATION_H

#include "access/genam.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

typedef struct Certification Certification;

typedef struct CertificationCounts
{
	int64 suspects;		 /* chains noted in this round */
	int64 candidates;	 /* those of them that could be certified */
	int64 pages;		 /* pages that hold them */
	int64 certified;	 /* in all rounds */
	int64 stale_removed; /* in all rounds */
} CertificationCounts;

/* indexes are all the table's ready indexes, open and locked throughout. */
extern Certification *certification_begin(Relation table, Relation *indexes,
										  int index_count, TransactionId oldest_xmin,
										  BufferAccessStrategy strategy);
extern void certification_end(Certification *certification, bool noted_every_suspect);

/* If so, vacuum must stay out of parallel mode. */
extern bool certification_needs_subtransactions(const Certification *certification);

extern const CertificationCounts *
certification_counts(const Certification *certification);

/* The memory that this round holds. */
extern Size certification_bytes(const Certification *certification);

/*
 * First pass, for a page with a suspect version.  Note it under at least a
 * share lock, after any pruning and freezing.  Digest it with no buffer lock
 * held, before noting the next.  Nothing may freeze a noted page until
 * certification_certify_page() has seen it, or the round is given up.
 */
extern void certification_note_page(Certification *certification, Buffer buffer);
extern void certification_digest_page(Certification *certification);

extern List *certification_unclean_indexes(const Certification *certification);

/*
 * Second pass.  The sweep stands in for index_bulk_delete(), and also deletes
 * stale entries.  is_dead may be NULL.  The more memory it may take, the fewer
 * times it reads the table.
 */
extern bool certification_sweeps(const Certification *certification, int index);
extern IndexBulkDeleteResult *certification_sweep(Certification *certification,
												  int index, IndexVacuumInfo *info,
												  IndexBulkDeleteCallback is_dead,
												  void *is_dead_state, Size memory);

/*
 * Third pass.  The blocks with candidates come in ascending order, and then
 * InvalidBlockNumber.  Certify under an exclusive lock; it does nothing unless
 * every sweep ran, and returns the number of chains certified.
 */
extern BlockNumber certification_next_block(Certification *certification);
extern int certification_certify_page(Certification *certification, Buffer buffer);

extern void certification_reset(Certification *certification);

#endif
