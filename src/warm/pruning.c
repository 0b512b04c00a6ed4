/*
 * Putting pruning off while a page has room.
 *
 * Heap prunes whenever a page has less free space than its fillfactor reserves.  On a
 * page that was filled to that mark, each update is then followed by a pruning, with
 * a WAL record and a defragmentation, for one dead version.
 */
#include "postgres.h"

#include "warm/chain.h"
#include "warm/pruning.h"

/* How much of the fillfactor's reserve dead versions may use up. */
#define LEEWAY (BLCKSZ / 10)

/* With room for two, the row may grow, or another session pin the page. */
#define VERSIONS_TO_FIT 2

/* The pin keeps line pointers that are in use as they are.  0 if there is no row. */
static Size
room_for_version(Page page, OffsetNumber root)
{
	OffsetNumber offset = root;

	if (root <= PageGetMaxOffsetNumber(page) &&
		ItemIdIsRedirected(PageGetItemId(page, root)))
		offset = ItemIdGetRedirect(PageGetItemId(page, root));
	if (!warm_has_version_at(page, offset))
		return 0;
	return MAXALIGN(ItemIdGetLength(PageGetItemId(page, offset))) + sizeof(ItemIdData);
}

bool
warm_pruning_can_wait(Relation table, Buffer buffer, OffsetNumber root)
{
	Page page = BufferGetPage(buffer);
	Size reserve = RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR);
	Size free_space;

	if (!TransactionIdIsValid(((PageHeader) page)->pd_prune_xid))
		return true;
	if (PageIsFull(page))
		return false;
	free_space = PageGetHeapFreeSpace(page);
	return free_space + LEEWAY >= reserve &&
		   free_space >= VERSIONS_TO_FIT * room_for_version(page, root);
}
