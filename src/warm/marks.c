/*
 * Changing marks on a page (W5).
 */
#include "postgres.h"

#include "storage/bufmgr.h"

#include "common/asserts.h"
#include "compat/heap.h"
#include "warm/chain.h"
#include "warm/marks.h"

/* This many suspect rows in a row suggest that the page is being updated in order. */
#define SHORTEST_RUN 4

/*
 * Give these versions the mark, in place of any other, with one WAL record.  The caller
 * holds the buffer's exclusive lock.
 */
void
warm_set_marks(Relation table, Buffer buffer, const OffsetNumber *offsets, int count,
			   uint16 mark)
{
	Assert(buffer_is_locked_exclusively(buffer));
	Assert(mark != 0 && (mark & ~WARM_MARKS) == 0);
	Assert(count == 0 || mark == WARM_CERTIFIED ||
		   !PageIsAllVisible(BufferGetPage(buffer)));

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

/* Is nobody writing the version?  Then its next writer will see a mark set now. */
static bool
is_at_rest(HeapTupleHeader version)
{
	return HeapTupleHeaderXminCommitted(version) &&
		   HeapTupleHeaderGetRawXmax(version) == InvalidTransactionId;
}

/*
 * Append the rows that follow root to offsets, and return the new count.
 *
 * Where rows are updated in order, as in a queue, the next ones can be marked by the
 * same WAL record.  A wrong guess costs rechecks, so this adds no more rows than there
 * are suspect ones just before root.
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
 * Mark every version in the chain at root as suspect.  They become suspect in all if
 * suspicion says so, or if one of them is already.
 *
 * The caller holds a pin and no lock, and has not yet added the chain's new entries to
 * any index.  Older versions need the mark too: if the caller's update rolls back, they
 * are all that is left to say that its entries exist.
 */
void
warm_mark_chain(Relation table, Buffer buffer, OffsetNumber root, uint16 suspicion)
{
	Page page = BufferGetPage(buffer);
	WarmChain chain;
	int unmarked = 0;

	Assert(buffer_is_pinned_but_not_locked(buffer));
	Assert(suspicion == WARM_SUSPECT || suspicion == WARM_SUSPECT_IN_ALL);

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
