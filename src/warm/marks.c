/*
 * Changing marks on a page (W5).
 */
#include "postgres.h"

#include "access/xlog.h"
#include "storage/bufmgr.h"

#include "common/asserts.h"
#include "compat/heap.h"
#include "stats/savings.h"
#include "warm/chain.h"
#include "warm/likely_rows.h"
#include "warm/marks.h"

/*
 * Give these versions the mark, in place of any other, with one WAL record.  The caller
 * holds the buffer's exclusive lock.
 */
void
warm_set_marks(Relation table, Buffer buffer, const OffsetNumber *offsets, int count,
			   uint16 mark)
{
	uint64 start = savings_wal_so_far();

	Assert(buffer_is_locked_exclusively(buffer));
	Assert(mark != 0 && (mark & ~WARM_MARKS) == 0);
	Assert(count == 0 || mark == WARM_CERTIFIED ||
		   !PageIsAllVisible(BufferGetPage(buffer)));

	if (count == 0)
		return;
	compat_replace_infomask2(table, buffer, offsets, count, WARM_MARKS, mark);
	savings_charge_headers(table, start, count);

	/* Scans go by the page's LSN to tell when it was certified (scan/certified.h). */
	if (mark == WARM_CERTIFIED && !RelationIsPermanent(table))
		PageSetLSN(BufferGetPage(buffer), GetFakeLSNForUnloggedRel());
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
		unmarked = warm_add_likely_rows(page, root, suspicion, chain.offsets, unmarked);
	warm_set_marks(table, buffer, chain.offsets, unmarked, suspicion);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
}
