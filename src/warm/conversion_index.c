/*
 * Chain conversion in an index: deleting stale entries, and making sure that each
 * candidate is left with none but its own.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "btree/leaf.h"
#include "btree/sweep.h"
#include "compat/block_stream.h"
#include "debug/stop_event.h"
#include "warm/conversion_state.h"
#include "warm/stale.h"

typedef struct IndexSweep
{
	WarmConversion *conversion;
	int position;
	WarmJudge judge;
	MemoryContext leaf_memory;

	/* The entries of the current leaf that must be checked against the table. */
	int case_count;
	int next_to_read;
	WarmCase cases[MaxTIDsPerBTreePage];
} IndexSweep;

/*
 * A valid index has the candidate's own entry.  So of two that look like it, one
 * is a collision of hashes or was met again after a split; either way, doubt.
 */
static void
saw_own_entry(IndexSweep *sweep, Suspect *suspect)
{
	uint32 stamp = sweep->position + 1;

	if (suspect->seen_in == stamp)
		suspect->candidate = false;
	suspect->seen_in = stamp;
}

static bool
looks_like_own_entry(IndexSweep *sweep, const Suspect *suspect, IndexTuple tuple)
{
	WarmEntryMaker *maker = sweep->conversion->capable[sweep->position].maker;
	uint32 hash = suspect->hashes[sweep->position];
	WarmEntry entry;

	if (hash == SUSPECT_ANY_ENTRY)
		return true;
	/* An invalid index may lack the own entry, and hide a collision. */
	if (maker == NULL || hash < SUSPECT_FIRST_HASH ||
		!sweep->judge.index->rd_index->indisvalid)
		return false;
	warm_entry_of_index_tuple(sweep->judge.index, tuple, &entry);
	return conversion_hash(maker, &entry) == hash;
}

static void
see_entry(void *state, IndexTuple tuple, ItemPointer tid)
{
	IndexSweep *sweep = state;
	Suspect *suspect = suspects_find(&sweep->conversion->suspects, tid);
	MemoryContext caller;

	if (suspect == NULL)
		return;
	if (looks_like_own_entry(sweep, suspect, tuple))
	{
		saw_own_entry(sweep, suspect);
		return;
	}
	caller = MemoryContextSwitchTo(sweep->leaf_memory);
	sweep->cases[sweep->case_count++] =
		(WarmCase){.key = leaf_copy_key(tuple), .root = *tid, .verdict = WARM_IN_DOUBT};
	MemoryContextSwitchTo(caller);
}

static BlockNumber
block_of_case(IndexSweep *sweep, int n)
{
	return n < sweep->case_count ? ItemPointerGetBlockNumber(&sweep->cases[n].root) :
								   InvalidBlockNumber;
}

static BlockNumber
next_table_block(void *state)
{
	IndexSweep *sweep = state;
	BlockNumber block = block_of_case(sweep, sweep->next_to_read);

	while (BlockNumberIsValid(block) &&
		   block_of_case(sweep, sweep->next_to_read) == block)
		sweep->next_to_read++;
	return block;
}

static void
judge_cases(void *state)
{
	IndexSweep *sweep = state;
	WarmConversion *conversion = sweep->conversion;
	BlockStream *stream;
	Buffer buffer;
	int n = 0;

	sweep->judge.maker = conversion_maker(conversion, sweep->position);
	sweep->next_to_read = 0;
	stream = block_stream_begin(conversion->table, conversion->strategy,
								next_table_block, sweep);
	while ((buffer = block_stream_read(stream)) != InvalidBuffer)
	{
		while (block_of_case(sweep, n) == BufferGetBlockNumber(buffer))
			warm_judge(&sweep->judge, buffer, &sweep->cases[n++], InvalidOffsetNumber);
		ReleaseBuffer(buffer);
	}
	block_stream_end(stream);
}

/* The cleanup lock waits for index-only scans that read the leaf in between. */
static int
delete_stale_cases(IndexSweep *sweep, Buffer leaf)
{
	int deleted;

	STOP_EVENT("stale-before-delete");
	_bt_lockbuf(sweep->judge.index, leaf, BT_READ);
	_bt_upgradelockbufcleanup(sweep->judge.index, leaf);
	deleted =
		warm_delete_stale(&sweep->judge, leaf, sweep->cases, sweep->case_count, true);
	_bt_unlockbuf(sweep->judge.index, leaf);
	return deleted;
}

static int
finish_leaf(void *state, Buffer leaf)
{
	IndexSweep *sweep = state;
	WarmConversion *conversion = sweep->conversion;
	MemoryContext caller;
	int deleted;

	if (sweep->case_count == 0)
		return 0;

	caller = MemoryContextSwitchTo(sweep->leaf_memory);
	warm_sort_cases(sweep->cases, sweep->case_count);
	(void) conversion_try(conversion,
						  OidIsValid(conversion->table->rd_rel->reltoastrelid),
						  judge_cases, sweep);
	deleted = delete_stale_cases(sweep, leaf);

	for (int n = 0; n < sweep->case_count; n++)
	{
		Suspect *suspect = suspects_find(&conversion->suspects, &sweep->cases[n].root);

		if (sweep->cases[n].verdict == WARM_NEEDED)
			saw_own_entry(sweep, suspect);
		else if (sweep->cases[n].verdict != WARM_DELETED)
			suspect->candidate = false;
	}
	conversion->counts.stale_removed += deleted;
	sweep->case_count = 0;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(sweep->leaf_memory);
	return deleted;
}

bool
warm_conversion_sweeps(const WarmConversion *conversion, int index)
{
	return conversion->counts.suspects > 0 && conversion->capable_position[index] >= 0;
}

IndexBulkDeleteResult *
warm_conversion_sweep(WarmConversion *conversion, int index, IndexVacuumInfo *info,
					  IndexBulkDeleteResult *stats, IndexBulkDeleteCallback is_dead,
					  void *is_dead_state)
{
	IndexSweep *sweep = palloc0(sizeof(IndexSweep));
	BtreeSweeper sweeper = {see_entry, finish_leaf, sweep};

	Assert(warm_conversion_sweeps(conversion, index));
	sweep->conversion = conversion;
	sweep->position = conversion->capable_position[index];
	sweep->judge = (WarmJudge){.table = conversion->table,
							   .index = info->index,
							   .strategy = conversion->strategy};
	sweep->leaf_memory = AllocSetContextCreate(CurrentMemoryContext, "thermos sweep",
											   ALLOCSET_DEFAULT_SIZES);

	stats = btree_sweep(info, stats, is_dead, is_dead_state, &sweeper);
	conversion->capable[sweep->position].swept = true;

	MemoryContextDelete(sweep->leaf_memory);
	pfree(sweep);
	return stats;
}
