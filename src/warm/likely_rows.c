/*
 * Guessing which other rows of a page are about to have a WARM update (W5).
 *
 * The record that marks one chain can mark those too, and each then needs none of its own.
 * A wrong guess costs rechecks until the next vacuum.
 */
#include "postgres.h"

#include "access/xact.h"

#include "common/state.h"
#include "warm/chain.h"
#include "warm/likely_rows.h"

/* This many suspect rows in a row suggest that the page is being updated in order. */
#define SHORTEST_RUN 4

/* A transaction that has replaced this many of a page's rows, and a quarter, may go on. */
#define SMALLEST_BATCH 3

/* How many of the chains just before root have the mark. */
static int
run_before(Page page, OffsetNumber root, uint16 mark)
{
	int run = 0;

	for (OffsetNumber other = root - 1; other >= FirstOffsetNumber; other--)
	{
		WarmChain chain;

		warm_chain_read(page, other, &chain);
		if (chain.length > 0 && !warm_chain_has_bit(page, &chain, mark))
			break;
		run += chain.length > 0;
	}
	return run;
}

static inline bool
has_own_xmax(HeapTupleHeader version)
{
	return (version->t_infomask & (HEAP_XMAX_INVALID | HEAP_XMAX_IS_MULTI)) == 0 &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmax(version));
}

/* A shared lock, such as a foreign key's, announces no update. */
static inline bool
is_locked_by_us(HeapTupleHeader version)
{
	return HEAP_XMAX_IS_LOCKED_ONLY(version->t_infomask) &&
		   HEAP_XMAX_IS_EXCL_LOCKED(version->t_infomask) && has_own_xmax(version);
}

/*
 * Does the chain's only version lack the mark, with nobody else writing it?  Then its next
 * writer will see a mark that is set now.
 */
static bool
can_be_marked(Page page, const WarmChain *chain, uint16 mark)
{
	HeapTupleHeader version;

	if (chain->length != 1)
		return false;
	version = warm_header_at(page, chain->offsets[0]);
	return !warm_chain_has_bit(page, chain, mark) &&
		   HeapTupleHeaderXminCommitted(version) &&
		   (HeapTupleHeaderGetRawXmax(version) == InvalidTransactionId ||
			is_locked_by_us(version));
}

/*
 * Append the rows that follow root to offsets, and return the new count.
 *
 * This is for rows that are updated in order, as in a queue.  It adds no more of them than
 * there are suspect ones just before root.
 */
static int
add_rows_next_in_line(Page page, OffsetNumber root, uint16 mark, OffsetNumber *offsets,
					  int count)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	int guesses = run_before(page, root, mark);

	if (guesses < SHORTEST_RUN)
		return count;
	for (OffsetNumber other = root + 1; other <= last && guesses > 0; other++)
	{
		WarmChain chain;

		warm_chain_read(page, other, &chain);
		guesses -= chain.length > 0;
		if (can_be_marked(page, &chain, mark))
			offsets[count++] = chain.offsets[0];
	}
	return count;
}

/*
 * Append the rows that this transaction is likely to update next, and return the new count.
 *
 * Those are the ones that it has locked, as a queue's worker does.  Once it has updated a
 * good part of the page, in whatever order, they are all the rest.
 */
static int
add_rows_of_batch(Page page, OffsetNumber root, uint16 mark, OffsetNumber *offsets,
				  int count)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	int versions = 0;
	int replaced = 0;
	int locked = 0;
	bool takes_all;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		if (!ItemIdIsNormal(PageGetItemId(page, offset)))
			continue;
		versions++;
		if (!has_own_xmax(warm_header_at(page, offset)))
			continue;
		if (HEAP_XMAX_IS_LOCKED_ONLY(warm_header_at(page, offset)->t_infomask))
			locked++;
		else
			replaced++;
	}
	takes_all = replaced >= SMALLEST_BATCH && replaced * 4 >= versions - replaced;

	for (OffsetNumber other = FirstOffsetNumber;
		 other <= last && (takes_all || locked > 0); other++)
	{
		WarmChain chain;

		warm_chain_read(page, other, &chain);
		if (other != root && can_be_marked(page, &chain, mark) &&
			(takes_all || is_locked_by_us(warm_header_at(page, chain.offsets[0]))))
			offsets[count++] = chain.offsets[0];
	}
	return count;
}

/*
 * offsets has count versions of the chain at root, and space for a page's.  Append those
 * of other rows that lack the mark, and return the new count.  The caller holds the page's
 * exclusive lock.
 *
 * A transaction's first record is no sign of a batch, and is spared the search for one.
 */
int
warm_add_likely_rows(Page page, OffsetNumber root, uint16 mark, OffsetNumber *offsets,
					 int count)
{
	static uint64 last_transaction = PG_UINT64_MAX;
	int total = count;

	if (last_transaction == event_counts.transactions)
		total = add_rows_of_batch(page, root, mark, offsets, count);
	last_transaction = event_counts.transactions;
	if (total == count)
		total = add_rows_next_in_line(page, root, mark, offsets, count);

	Assert(total <= MaxHeapTuplesPerPage);
	return total;
}
