/*
 * Changing marks on a page.
 */
#include "postgres.h"

#include "storage/bufmgr.h"

#include "compat/heap.h"
#include "warm/chain.h"
#include "warm/marks.h"

/* This many suspect rows on end are taken for a pass through the page. */
#define SHORTEST_RUN 4

/* Gives these versions the mark, in place of any other.  Needs the exclusive lock. */
void
warm_set_marks(Relation table, Buffer buffer, const OffsetNumber *offsets, int count,
			   uint16 mark)
{
	if (count > 0)
		compat_replace_infomask2(table, buffer, offsets, count, WARM_MARKS, mark);
}

/* How many of the chains just before root are suspect. */
static int
run_before(Page page, OffsetNumber root)
{
	int run = 0;

	for (OffsetNumber other = root - 1; other >= FirstOffsetNumber; other--)
	{
		WarmChain chain;

		warm_chain_read(page, other, &chain);
		if (chain.length > 0 && !warm_chain_has_bit(page, &chain, WARM_SUSPECT))
			break;
		run += chain.length > 0;
	}
	return run;
}

/* Nobody is writing it, so whoever does next will see a mark that it gets now. */
static bool
is_at_rest(HeapTupleHeader version)
{
	return HeapTupleHeaderXminCommitted(version) &&
		   HeapTupleHeaderGetRawXmax(version) == InvalidTransactionId;
}

/*
 * Where rows are updated in order, as in a queue, those next in line share this one's
 * record.  It guesses no more rows than it has seen; a wrong guess costs rechecks.
 */
static int
add_rows_next_in_line(Page page, OffsetNumber root, OffsetNumber *offsets, int count)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	int guesses = run_before(page, root);

	if (guesses < SHORTEST_RUN)
		return count;
	for (OffsetNumber other = root + 1; other <= last && guesses > 0; other++)
	{
		WarmChain chain;
		HeapTupleHeader version;

		warm_chain_read(page, other, &chain);
		guesses -= chain.length > 0;
		if (chain.length != 1)
			continue;
		version = warm_header_at(page, chain.offsets[0]);
		if (is_at_rest(version) && !warm_is_suspect(version))
			offsets[count++] = chain.offsets[0];
	}
	return count;
}

/*
 * Makes every version in the chain at root as suspect as this, and as any of them is.
 *
 * The caller holds a pin and no lock, and has not yet touched any index.  If
 * its update rolls back, the older versions are all that is left to say that
 * its entries exist.
 */
void
warm_mark_chain(Relation table, Buffer buffer, OffsetNumber root, uint16 suspicion)
{
	Page page = BufferGetPage(buffer);
	WarmChain chain;
	int unmarked = 0;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	warm_chain_read(page, root, &chain);
	for (int i = 0; i < chain.length; i++)
		suspicion |=
			warm_suspicion(warm_header_at(page, chain.offsets[i])->t_infomask2);
	for (int i = 0; i < chain.length; i++)
		if ((warm_header_at(page, chain.offsets[i])->t_infomask2 & WARM_MARKS) !=
			suspicion)
			chain.offsets[unmarked++] = chain.offsets[i];
	if (unmarked > 0 && suspicion == WARM_SUSPECT)
		unmarked = add_rows_next_in_line(page, root, chain.offsets, unmarked);
	warm_set_marks(table, buffer, chain.offsets, unmarked, suspicion);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
}
