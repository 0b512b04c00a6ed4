/*
 * Deciding that an index entry is stale, and deleting it (W10).
 *
 * The test may read the disk, fetch TOAST and run expressions, so it holds no lock on
 * the index.  Before the deletion, an UPDATE can set the key back and rely on the
 * entry.  That adds a version to the chain, so the deleter looks for one under the
 * leaf's lock.  Vacuum can mostly tell without reading the table; see reuse_counts.h.
 */
#ifndef THERMOS_STALE_STALE_H
#define THERMOS_STALE_STALE_H

#include "storage/bufmgr.h"

#include "warm/entry.h"

typedef enum WarmVerdict
{
	WARM_UNDECIDED,
	WARM_NEEDED,
	WARM_STALE,
	WARM_DELETED
} WarmVerdict;

typedef struct StaleTest
{
	Relation table;
	Relation index;
	IndexEval *eval; /* for testing; deleting needs none */
	BufferAccessStrategy strategy;
	bool is_sweep;
	bool avoids_toast; /* a TOASTed row is then left undecided */
} StaleTest;

/* One entry under examination. */
typedef struct TestedEntry
{
	IndexTuple key; /* a private copy */
	ItemPointerData root;

	/* The chain's newest version that was not dead at the verdict, if any. */
	OffsetNumber newest;
	TransactionId newest_xmin;
	/* What killed the newest of the dead ones, which a standby may still see. */
	TransactionId horizon;

	WarmVerdict verdict : 8;
	bool has_reuse_count : 1;
	uint32 reuse_count; /* if so, its count when the sweep saw the entry */
} TestedEntry;

extern void warm_test_entry(const StaleTest *test, Buffer buffer, TestedEntry *entry,
							OffsetNumber mismatch);
extern bool warm_entry_was_not_reused(const StaleTest *test, const TestedEntry *entry);
extern void warm_sort_entries(TestedEntry *cases, int count);
extern int warm_delete_stale(const StaleTest *test, Buffer leaf, TestedEntry *cases,
							 int count, bool may_empty);
extern int warm_delete_stale_if_free(const StaleTest *test, BlockNumber leaf_block,
									 TestedEntry *cases, int count);

#endif
