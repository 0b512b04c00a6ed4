/*
 * Walking a long chain once in an index scan, not once for each of its entries (W6).
 *
 * An old snapshot keeps every version of a row, and an entry for each.  All those entries
 * point at the root, so a scan would take quadratic time where heap's takes linear.  It
 * therefore remembers which version of such a chain its snapshot sees.
 *
 * That can change only if the snapshot's own transaction writes to the chain, under a
 * command id older than the snapshot's.  It does when a function that an UPDATE calls has
 * opened a cursor.  So an answer is used only while the page's LSN is the same.
 */
#ifndef THERMOS_SCAN_LONG_CHAINS_H
#define THERMOS_SCAN_LONG_CHAINS_H

#include "access/htup_details.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

/* The answers for a chain, besides the offset of its visible version. */
#define CHAIN_NOT_WALKED InvalidOffsetNumber
#define CHAIN_INVISIBLE ((OffsetNumber) PG_UINT16_MAX)

typedef struct WalkedPage
{
	XLogRecPtr lsn;
	OffsetNumber answers[MaxHeapTuplesPerPage + 1]; /* by root */
} WalkedPage;

/* All zero as a scan begins, but for the first two. */
typedef struct LongChains
{
	Relation table;
	MemoryContext parent;

	int met;			  /* long chains, up to the first that is remembered */
	BlockNumber last_met; /* the page of the last chain that might have been long */

	MemoryContext memory;
	struct walked_hash *pages;
	BlockNumber block;	 /* that was looked up last, if there are pages */
	WalkedPage *current; /* its answers, or NULL */
} LongChains;

extern void long_chains_turn_to(LongChains *chains, BlockNumber block);
extern void long_chains_note(LongChains *chains, Snapshot snapshot, Buffer buffer,
							 BlockNumber block, OffsetNumber root, OffsetNumber answer);
extern void long_chains_free(LongChains *chains);

/* Are there answers for the page that was looked up last, and is it as it was then? */
static inline bool
long_chains_are_current(const LongChains *chains, Page page)
{
	return chains->current != NULL && chains->current->lsn == PageGetLSN(page);
}

/* What the snapshot is known to see of the chain at root.  The caller has locked the page. */
static inline OffsetNumber
long_chains_recall(LongChains *chains, Snapshot snapshot, Page page, BlockNumber block,
				   OffsetNumber root)
{
	Assert(chains->pages != NULL && snapshot->snapshot_type == SNAPSHOT_MVCC);

	if (chains->block != block)
		long_chains_turn_to(chains, block);
	if (!long_chains_are_current(chains, page) || root > MaxHeapTuplesPerPage)
		return CHAIN_NOT_WALKED;
	return chains->current->answers[root];
}

#endif
