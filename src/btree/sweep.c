/*
 * Vacuum's scan of a btree, for a caller that must see keys as well as TIDs.
 *
 * It keeps the promises of nbtree's own: every entry that exists throughout is
 * seen at least once, and every leaf gets a cleanup lock, which waits out the
 * index-only scans that have read it.  Blocks are read in file order, so a split
 * can move entries behind the scan; both halves then carry this vacuum's cycle
 * id, and the scan follows the right link back.
 */
#include "postgres.h"

#include "commands/vacuum.h"
#include "storage/indexfsm.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "btree/leaf.h"
#include "btree/sweep.h"
#include "common/asserts.h"
#include "common/stop_event.h"
#include "compat/block_stream.h"
#include "compat/btree.h"
#include "compat/vacuum_api.h"

struct BtreeSweep
{
	Relation index;
	const BtreeSweeper *sweeper;
	BTVacState vacuum;
	FullTransactionId first_xid; /* the next one, when the sweep began */
	BlockNumber unswept;		 /* the first block that it has yet to reach */
	BlockNumber next_block;		 /* the first that is not being read ahead */
	BlockNumber end_block;
};

/* What goes from one leaf. */
typedef struct Removal
{
	int entries;
	int whole_count;
	int partial_count;
	OffsetNumber whole[MaxIndexTuplesPerPage];
	BTVacuumPosting partial[MaxIndexTuplesPerPage];
} Removal;

/* Add the dead TIDs of one tuple to the removal, and show the others to the sweeper. */
static void
sweep_tuple(BtreeSweep *sweep, Buffer leaf, OffsetNumber offset, Removal *removal)
{
	IndexTuple tuple = leaf_tuple_at(BufferGetPage(leaf), offset);
	BlockNumber block = BufferGetBlockNumber(leaf);
	BTVacState *vacuum = &sweep->vacuum;
	uint16 dead[MaxTIDsPerBTreePage];
	int dead_count = 0;
	int count;
	ItemPointer tids = leaf_tuple_tids(tuple, &count);
	BTVacuumPosting partial;

	for (int i = 0; i < count; i++)
	{
		if (vacuum->callback != NULL &&
			vacuum->callback(&tids[i], vacuum->callback_state))
			dead[dead_count++] = (uint16) i;
		else
			sweep->sweeper->see_entry(sweep->sweeper->state, block, tuple, &tids[i]);
	}
	vacuum->stats->num_index_tuples += count - dead_count;
	removal->entries += dead_count;

	if (dead_count == 0)
		return;
	if (dead_count == count)
	{
		removal->whole[removal->whole_count++] = offset;
		return;
	}
	partial =
		palloc(offsetof(BTVacuumPostingData, deletetids) + dead_count * sizeof(uint16));
	partial->itup = tuple;
	partial->updatedoffset = offset;
	partial->ndeletedtids = (uint16) dead_count;
	memcpy(partial->deletetids, dead, dead_count * sizeof(uint16));
	removal->partial[removal->partial_count++] = partial;
}

/*
 * Sweep a leaf's tuples, and delete the dead entries.  The caller holds the cleanup
 * lock.  This also clears the cycle id, so that the leaf is not visited again.
 */
static void
remove_dead_entries(BtreeSweep *sweep, Buffer leaf)
{
	Page page = BufferGetPage(leaf);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	Removal removal;

	Assert(buffer_is_locked_exclusively(leaf));

	removal.entries = removal.whole_count = removal.partial_count = 0;
	for (OffsetNumber offset = leaf_first_offset(page); offset <= last; offset++)
		sweep_tuple(sweep, leaf, offset, &removal);

	if (removal.entries > 0)
	{
		_bt_delitems_vacuum(sweep->index, leaf, removal.whole, removal.whole_count,
							removal.partial, removal.partial_count);
		sweep->vacuum.stats->tuples_removed += removal.entries;
		for (int i = 0; i < removal.partial_count; i++)
			pfree(removal.partial[i]);
	}
	else if (BTPageGetOpaque(page)->btpo_cycleid == sweep->vacuum.cycleid)
	{
		BTPageGetOpaque(page)->btpo_cycleid = 0;
		MarkBufferDirtyHint(leaf, true);
	}
}

/*
 * Takes a share-locked leaf, and leaves it pinned.  Returns the block behind the
 * scan to which a split has moved entries from it, or P_NONE.
 */
static BlockNumber
sweep_leaf(BtreeSweep *sweep, Buffer leaf, BlockNumber reached)
{
	BTPageOpaque opaque = BTPageGetOpaque(BufferGetPage(leaf));
	BlockNumber behind = P_NONE;

	Assert(buffer_is_locked(leaf));

	_bt_upgradelockbufcleanup(sweep->index, leaf);
	/* While it was unlocked, a root that was a leaf stayed one: roots split upwards. */
	if (opaque->btpo_cycleid == sweep->vacuum.cycleid &&
		(opaque->btpo_flags & BTP_SPLIT_END) == 0 && opaque->btpo_next < reached)
		behind = opaque->btpo_next;
	remove_dead_entries(sweep, leaf);
	_bt_unlockbuf(sweep->index, leaf);
	STOP_EVENT("sweep-after-leaf");
	return behind;
}

/*
 * Take an empty leaf, locked for writing, out of the tree, and release it.
 *
 * Its parents and empty right siblings can go with it.  _bt_pagedel() takes the leaf for
 * the block that the scan has reached, and leaves any later block for the scan to count
 * as deleted.  When we have gone back to the leaf, the scan may be past such a block, so
 * it is counted here.  Otherwise no later vacuum might come to recycle it.
 */
static void
delete_leaf(BtreeSweep *sweep, Buffer leaf)
{
	BTVacState *vacuum = &sweep->vacuum;
	IndexBulkDeleteResult *stats = vacuum->stats;
	IndexBulkDeleteResult before = *stats;
	int first_pending = vacuum->npendingpages;
	MemoryContext caller = MemoryContextSwitchTo(vacuum->pagedelcontext);

	Assert(buffer_is_locked_exclusively(leaf));
	Assert(BufferGetBlockNumber(leaf) < sweep->unswept);
	_bt_pagedel(sweep->index, leaf, vacuum);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(vacuum->pagedelcontext);

	/* Once nbtree's list has filled work_mem, a block ahead may be counted twice. */
	stats->pages_deleted =
		before.pages_deleted + stats->pages_newly_deleted - before.pages_newly_deleted;
	for (int i = first_pending; i < vacuum->npendingpages; i++)
		stats->pages_deleted -= vacuum->pendingpages[i].target >= sweep->unswept;
}

/* Releases the pinned leaf, and takes it out of the tree if it is empty. */
static void
release_leaf(BtreeSweep *sweep, Buffer leaf)
{
	Page page = BufferGetPage(leaf);

	Assert(buffer_is_pinned_but_not_locked(leaf));

	_bt_lockbuf(sweep->index, leaf, BT_WRITE);
	if (leaf_first_offset(page) <= PageGetMaxOffsetNumber(page))
		_bt_relbuf(sweep->index, leaf);
	else
		delete_leaf(sweep, leaf);
}

void
btree_sweep_leave_leaf(BtreeSweep *sweep, Buffer leaf, int deleted)
{
	Assert(buffer_is_pinned_but_not_locked(leaf));

	sweep->vacuum.stats->tuples_removed += deleted;
	sweep->vacuum.stats->num_index_tuples -= deleted;
	if (deleted > 0)
		release_leaf(sweep, leaf);
	else
		ReleaseBuffer(leaf);
}

/* Sweep the leaves behind the scan to which splits have moved entries. */
static void
follow_splits(BtreeSweep *sweep, BlockNumber behind, BlockNumber reached)
{
	while (behind != P_NONE)
	{
		Buffer leaf;
		Page page;

		compat_vacuum_delay();
		leaf = ReadBufferExtended(sweep->index, MAIN_FORKNUM, behind, RBM_NORMAL,
								  sweep->vacuum.info->strategy);
		page = BufferGetPage(leaf);
		_bt_lockbuf(sweep->index, leaf, BT_READ);
		_bt_checkpage(sweep->index, leaf);
		if (!leaf_is_live(page) ||
			BTPageGetOpaque(page)->btpo_cycleid != sweep->vacuum.cycleid)
		{
			_bt_relbuf(sweep->index, leaf);
			return;
		}
		behind = sweep_leaf(sweep, leaf, reached);
		ReleaseBuffer(leaf);
	}
}

/*
 * A page that this sweep deleted is left to _bt_pendingfsm_finalize(), which would count
 * it as free once more.  nbtree's own scan takes no snapshot, so its horizon never moves
 * far enough for that to happen.  An index's expression or a catalog lookup moves ours.
 */
static bool
is_recyclable(BtreeSweep *sweep, Page page)
{
	return compat_btree_recyclable(page, sweep->vacuum.info) &&
		   FullTransactionIdPrecedes(BTPageGetDeleteXid(page), sweep->first_xid);
}

/*
 * Sweep, count or recycle one block.  It is pinned and not locked, and this releases
 * it.
 */
static void
sweep_block(BtreeSweep *sweep, Buffer buffer)
{
	IndexBulkDeleteResult *stats = sweep->vacuum.stats;
	BlockNumber block = BufferGetBlockNumber(buffer);
	Page page = BufferGetPage(buffer);

	_bt_lockbuf(sweep->index, buffer, BT_READ);
	if (!PageIsNew(page))
		_bt_checkpage(sweep->index, buffer);

	if (leaf_is_live(page))
	{
		BlockNumber behind = sweep_leaf(sweep, buffer, block);

		release_leaf(sweep, buffer);
		follow_splits(sweep, behind, block);
		return;
	}

	if (PageIsNew(page) || is_recyclable(sweep, page))
	{
		RecordFreeIndexPage(sweep->index, block);
		stats->pages_deleted++;
		stats->pages_free++;
	}
	else if (P_ISDELETED(BTPageGetOpaque(page)))
		stats->pages_deleted++;
	else if (P_ISHALFDEAD(BTPageGetOpaque(page)))
	{
		/* An earlier vacuum stopped half-way through deleting it. */
		_bt_unlockbuf(sweep->index, buffer);
		release_leaf(sweep, buffer);
		return;
	}
	_bt_relbuf(sweep->index, buffer);
}

static BlockNumber
next_block(void *state)
{
	BtreeSweep *sweep = state;

	return sweep->next_block < sweep->end_block ? sweep->next_block++ :
												  InvalidBlockNumber;
}

/* The lock keeps us from seeing a block that its extender has not yet locked. */
static BlockNumber
index_length(Relation index)
{
	BlockNumber length;

	if (RELATION_IS_LOCAL(index))
		return RelationGetNumberOfBlocks(index);
	LockRelationForExtension(index, ExclusiveLock);
	length = RelationGetNumberOfBlocks(index);
	UnlockRelationForExtension(index, ExclusiveLock);
	return length;
}

/* Goes on to end_block, or until the sweeper must catch up. */
static void
sweep_stretch(BtreeSweep *sweep)
{
	BlockStream *stream = block_stream_begin(sweep->index, sweep->vacuum.info->strategy,
											 next_block, sweep);
	bool must_catch_up = false;

	while (sweep->unswept < sweep->end_block && !must_catch_up)
	{
		sweep->unswept++;
		sweep_block(sweep, block_stream_read(stream));
		compat_vacuum_delay();
		must_catch_up = sweep->sweeper->must_catch_up(sweep->sweeper->state);
	}
	block_stream_end(stream);
	sweep->next_block = sweep->unswept;
	if (must_catch_up)
		sweep->sweeper->catch_up(sweep->sweeper->state, sweep);
}

/* Splits also move entries to new blocks, so go on until the index stops growing. */
static void
sweep_all_blocks(BtreeSweep *sweep)
{
	sweep->vacuum.cycleid = _bt_start_vacuum(sweep->index);
	sweep->first_xid = ReadNextFullTransactionId();
	sweep->next_block = sweep->unswept = BTREE_METAPAGE + 1;
	while ((sweep->end_block = index_length(sweep->index)) > sweep->next_block)
		sweep_stretch(sweep);
	sweep->sweeper->catch_up(sweep->sweeper->state, sweep);
}

/* Does the work of index_bulk_delete(), and gives the same statistics. */
IndexBulkDeleteResult *
btree_sweep(IndexVacuumInfo *info, IndexBulkDeleteCallback is_dead, void *is_dead_state,
			const BtreeSweeper *sweeper)
{
	BtreeSweep sweep = {.index = info->index, .sweeper = sweeper};
	BTVacState *vacuum = &sweep.vacuum;

	Assert(no_buffer_is_locked());

	vacuum->info = info;
	vacuum->stats = palloc0(sizeof(IndexBulkDeleteResult));
	vacuum->callback = is_dead;
	vacuum->callback_state = is_dead_state;
	vacuum->pagedelcontext = AllocSetContextCreate(
		CurrentMemoryContext, "thermos leaf deletion", ALLOCSET_DEFAULT_SIZES);
	_bt_pendingfsm_init(sweep.index, vacuum, false);

	/* The cycle id holds a slot in shared memory, which no abort would free. */
	PG_ENSURE_ERROR_CLEANUP(_bt_end_vacuum_callback, PointerGetDatum(sweep.index));
	sweep_all_blocks(&sweep);
	PG_END_ENSURE_ERROR_CLEANUP(_bt_end_vacuum_callback, PointerGetDatum(sweep.index));
	_bt_end_vacuum(sweep.index);

	vacuum->stats->num_pages = sweep.end_block;
	MemoryContextDelete(vacuum->pagedelcontext);
	_bt_pendingfsm_finalize(sweep.index, vacuum);
	if (vacuum->stats->pages_free > 0)
		IndexFreeSpaceMapVacuum(sweep.index);
	return vacuum->stats;
}
