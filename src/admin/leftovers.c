/*
 * Looking for suspects and their stale entries; see leftovers.h.
 *
 * A row that HOT updates keep busy stays suspect through any number of vacuums.  That
 * alone does no harm.  Every version has an entry that matches it, so if the chain has
 * just one entry in an index, that entry is not stale.  Counting needs only TIDs, and
 * shares no code with the vacuum whose work it confirms.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "admin/leftovers.h"
#include "common/asserts.h"
#include "compat/admin.h"
#include "warm/chain.h"
#include "warm/entry.h"
#include "warm/marks.h"

typedef struct Suspect
{
	ItemPointerData root; /* first, for bsearch() */
	bool entry_is_due;	  /* in the index being visited */
} Suspect;

/* As many of a table's suspect chains as fit in memory, in TID order. */
typedef struct SuspectBatch
{
	Relation table;
	BufferAccessStrategy strategy;
	BlockNumber next_block;
	BlockNumber end_block;
	Suspect *suspects;
	Size count;
	Size allocated;
	bool found_stale;
} SuspectBatch;

static SuspectBatch
batch_begin(Relation table, BufferAccessStrategy strategy)
{
	return (SuspectBatch){.table = table,
						  .strategy = strategy,
						  .end_block = RelationGetNumberOfBlocks(table),
						  .suspects = palloc(MaxHeapTuplesPerPage * sizeof(Suspect)),
						  .allocated = MaxHeapTuplesPerPage};
}

/*
 * Add the root of each suspect chain on the page, and each dead item.  The caller holds
 * a lock on the page.
 */
static void
add_suspects_of_page(SuspectBatch *batch, Page page, BlockNumber block)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber roots[MaxHeapTuplesPerPage];
	bool is_suspect_root[MaxHeapTuplesPerPage + 1] = {0};

	Assert(batch->count + MaxHeapTuplesPerPage <= batch->allocated);

	heap_get_root_tuples(page, roots);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);

		/* It may be a pruned suspect, and heap expects one entry for a TID. */
		is_suspect_root[offset] |= ItemIdIsDead(item);

		/* An aborted version that no chain leads to lands on the unused element 0. */
		if (ItemIdIsNormal(item) &&
			warm_is_suspect((HeapTupleHeader) PageGetItem(page, item)))
			is_suspect_root[roots[offset - 1]] = true;
	}

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		if (!is_suspect_root[offset])
			continue;
		ItemPointerSet(&batch->suspects[batch->count].root, block, offset);
		batch->count++;
	}
}

static void
add_suspects_of_block(SuspectBatch *batch, BlockNumber block)
{
	Buffer buffer = ReadBufferExtended(batch->table, MAIN_FORKNUM, block, RBM_NORMAL,
									   batch->strategy);

	if (batch->count + MaxHeapTuplesPerPage > batch->allocated)
	{
		batch->allocated *= 2;
		batch->suspects =
			repalloc_huge(batch->suspects, batch->allocated * sizeof(Suspect));
	}

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	add_suspects_of_page(batch, BufferGetPage(buffer), block);
	UnlockReleaseBuffer(buffer);
}

/*
 * Replace the batch with the next suspects, reading pages until it has enough.  Returns
 * false if the table has no more.  An all-visible page has none (W8).
 */
static bool
batch_fill(SuspectBatch *batch, Size enough)
{
	Buffer map = InvalidBuffer;

	Assert(CheckRelationLockedByMe(batch->table, ShareUpdateExclusiveLock, true));

	batch->count = 0;
	for (; batch->next_block < batch->end_block && batch->count < enough;
		 batch->next_block++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!VM_ALL_VISIBLE(batch->table, batch->next_block, &map))
			add_suspects_of_block(batch, batch->next_block);
	}

	if (BufferIsValid(map))
		ReleaseBuffer(map);
	return batch->count > 0;
}

bool
leftovers_has_suspects(Relation table, BufferAccessStrategy strategy)
{
	SuspectBatch batch = batch_begin(table, strategy);
	bool found = batch_fill(&batch, 1);

	pfree(batch.suspects);
	return found;
}

/*
 * Find the chain's live version, or else its newest that is not dead.  Needs a page
 * lock.
 */
static bool
find_version(Relation table, Buffer buffer, OffsetNumber root, HeapTuple found)
{
	bool any = false;
	WarmChain chain;

	Assert(buffer_is_locked(buffer));

	warm_chain_read(BufferGetPage(buffer), root, &chain);
	for (int i = 0; i < chain.length; i++)
	{
		HeapTupleData version;
		WarmLife life;

		warm_version_at(table, buffer, chain.offsets[i], &version);
		life = warm_version_life(table, buffer, &version);
		if (life == WARM_DEAD)
			continue;
		*found = version;
		any = true;
		if (life == WARM_LIVE)
			break;
	}
	return any;
}

/*
 * Does the row fail this partial index's predicate, so that any entry would be stale?
 * One version stands for all that a snapshot can see, and a deleted row counts for as
 * long as one can see it.
 */
static bool
row_is_left_out(Relation table, IndexEval *eval, ItemPointerData root)
{
	Buffer buffer = ReadBuffer(table, ItemPointerGetBlockNumber(&root));
	WarmEntry entry = {.present = true};
	HeapTupleData version;
	bool may_be_stale;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	may_be_stale =
		find_version(table, buffer, ItemPointerGetOffsetNumber(&root), &version) &&
		warm_may_be_stale(eval, version.t_data);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	if (may_be_stale)
		warm_entry_of_version(eval, &version, &entry);
	warm_eval_reset(eval);
	ReleaseBuffer(buffer);
	return !entry.present;
}

/* Note for each suspect whether it should have one entry in the index, or none. */
static void
note_entries_due(SuspectBatch *batch, Relation index)
{
	IndexEval *eval = NULL;

	/* RelationGetIndexPredicate() could run functions under the caller's search_path. */
	if (!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		eval = warm_eval_create(batch->table, index, WARM_AS_OWNER);

	for (Size number = 0; number < batch->count; number++)
	{
		Suspect *suspect = &batch->suspects[number];

		CHECK_FOR_INTERRUPTS();
		suspect->entry_is_due =
			eval == NULL || !row_is_left_out(batch->table, eval, suspect->root);
	}
}

static int
compare_tids(const void *a, const void *b)
{
	return ItemPointerCompare((ItemPointer) a, (ItemPointer) b);
}

/* An IndexBulkDeleteCallback that deletes nothing, and notes an entry too many. */
static bool
count_entry(ItemPointer tid, void *state)
{
	SuspectBatch *batch = state;
	Suspect *suspect =
		bsearch(tid, batch->suspects, batch->count, sizeof(Suspect), compare_tids);

	if (suspect != NULL)
	{
		batch->found_stale |= !suspect->entry_is_due;
		suspect->entry_is_due = false;
	}
	return false;
}

static void
count_entries_of_index(SuspectBatch *batch, Oid oid)
{
	Relation index = index_open(oid, RowExclusiveLock);

	if (index->rd_index->indisready && warm_index_allows_stale(index))
	{
		IndexVacuumInfo info =
			compat_index_visit_info(batch->table, index, batch->strategy);

		note_entries_due(batch, index);
		(void) index_bulk_delete(&info, NULL, count_entry, batch);
	}
	index_close(index, RowExclusiveLock);
}

/* Needs a current snapshot to be active. */
bool
leftovers_has_stale_entries(Relation table, BufferAccessStrategy strategy)
{
	/* Half, as the array grows by doubling. */
	Size enough = (Size) maintenance_work_mem * 1024 / 2 / sizeof(Suspect);
	SuspectBatch batch = batch_begin(table, strategy);
	List *indexes = RelationGetIndexList(table);

	Assert(ActiveSnapshotSet());

	while (!batch.found_stale && batch_fill(&batch, enough))
	{
		ListCell *cell;

		foreach(cell, indexes)
			count_entries_of_index(&batch, lfirst_oid(cell));
	}

	pfree(batch.suspects);
	return batch.found_stale;
}
