/*
 * Changing marks on a page.
 */
#include "postgres.h"

#include "storage/bufmgr.h"

#include "compat/heap.h"
#include "warm/chain.h"
#include "warm/marks.h"

/* Gives these versions the mark, in place of any other.  Needs the exclusive lock. */
void
warm_set_marks(Relation table, Buffer buffer, const OffsetNumber *offsets, int count,
			   uint16 mark)
{
	if (count > 0)
		compat_replace_infomask2(table, buffer, offsets, count, WARM_MARKS, mark);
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
	warm_set_marks(table, buffer, chain.offsets, unmarked, suspicion);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
}
