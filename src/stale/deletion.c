/*
 * Telling nbtree which of a leaf's entries it may delete.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "stale/deletion.h"

#include "btree/leaf.h"
#include "common/table.h"
#include "warm/entry.h"

/* A power of two, with room to spare for every TID of a leaf. */
#define SLOT_COUNT (BLCKSZ / 2)

/* An entry whose TID another entry of the leaf has too. */
typedef struct Repeat
{
	TM_IndexDelete entry;
	int16 first_id;
} Repeat;

/* Leaves one entry for each TID in the deletion, and returns how many it took out. */
static int
take_out_repeats(TM_IndexDeleteOp *deletion, Repeat *repeats)
{
	uint16 slots[SLOT_COUNT] = {0}; /* 1 + a position in deltids */
	int repeat_count = 0;
	int kept = 0;

	for (int i = 0; i < deletion->ndeltids; i++)
	{
		TM_IndexDelete entry = deletion->deltids[i];
		uint32 slot = murmurhash32(ItemPointerGetBlockNumber(&entry.tid) * 331 +
								   ItemPointerGetOffsetNumber(&entry.tid));
		int16 first_id;

		for (slot %= SLOT_COUNT; slots[slot] != 0; slot = (slot + 1) % SLOT_COUNT)
			if (ItemPointerEquals(&deletion->deltids[slots[slot] - 1].tid, &entry.tid))
				break;
		if (slots[slot] == 0)
		{
			deletion->deltids[kept++] = entry;
			slots[slot] = (uint16) kept;
			continue;
		}
		first_id = deletion->deltids[slots[slot] - 1].id;
		repeats[repeat_count++] = (Repeat){entry, first_id};
		deletion->status[first_id].knowndeletable |=
			deletion->status[entry.id].knowndeletable;
	}
	deletion->ndeltids = kept;
	return repeat_count;
}

/*
 * The table's index_delete_tuples callback.  nbtree holds the leaf's exclusive lock.
 *
 * Heap approves the entries of chains that are wholly dead, which is as true of one
 * entry of a chain as of the others.  But it insists that TIDs are distinct.  So it
 * is shown one entry of each chain, and its answer is applied to the rest.
 */
TransactionId
warm_index_delete_tuples(Relation table, TM_IndexDeleteOp *deletion)
{
	Repeat repeats[MaxTIDsPerBTreePage];
	TransactionId horizon;
	int repeat_count = 0;

	if (leaf_deletion_is_ours(deletion, &horizon))
		return horizon;

	if (warm_index_allows_stale(deletion->irel))
		repeat_count = take_out_repeats(deletion, repeats);
	horizon = heap_routine->index_delete_tuples(table, deletion);

	for (int i = 0; i < repeat_count; i++)
	{
		if (!deletion->status[repeats[i].first_id].knowndeletable)
			continue;
		deletion->status[repeats[i].entry.id].knowndeletable = true;
		deletion->deltids[deletion->ndeltids++] = repeats[i].entry;
	}
	return horizon;
}
