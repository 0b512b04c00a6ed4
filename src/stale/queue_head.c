/*
 * Deleting the stale entries at the head of a queue several at a time (W10).
 *
 * Each scan for the next job passes the entry of the one before.  Deleting that at once
 * would cost a WAL record for every job, where heap only sets a hint.
 */
#include "postgres.h"

#include "stale/queue_head.h"

/* So many deletions in a row from one leaf show that scans keep coming back to it. */
#define SHORTEST_RUN 16

/* Testing this many entries again costs about as much as a record. */
#define PATIENCE 8

/*
 * A scan has found count stale entries on the leaf.  May it leave them to a later one?
 *
 * The scans that leave them test fewer than PATIENCE entries in all, so the work that is
 * repeated stays small even if no more entries turn stale.
 */
bool
stale_deletion_can_wait(Relation index, BlockNumber leaf, int count)
{
	static struct
	{
		Oid index;
		BlockNumber leaf;
		int run;
		int left;
	} last;

	if (last.index != RelationGetRelid(index) || last.leaf != leaf)
	{
		last.index = RelationGetRelid(index);
		last.leaf = leaf;
		last.run = last.left = 0;
	}
	if (last.run < SHORTEST_RUN)
	{
		last.run++;
		return false;
	}
	last.left = last.left + count < PATIENCE ? last.left + count : 0;
	return last.left > 0;
}
