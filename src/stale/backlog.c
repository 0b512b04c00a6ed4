/*
 * Sampling btrees for stale entries and empty leaves; see backlog.h.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/memutils.h"

#include "btree/leaf.h"
#include "common/asserts.h"
#include "compat/attempt.h"
#include "compat/vacuum_api.h"
#include "stale/backlog.h"
#include "stale/stale.h"
#include "warm/vetting.h"

/* For each index.  An entry costs a read of the table, unless its page is all-visible. */
#define SAMPLE_BLOCKS 250
#define SAMPLE_ENTRIES 1000

/* An estimate that rests on fewer entries is mostly chance. */
#define FEWEST_FINDINGS 8

typedef struct Sampler
{
	StaleTest test;
	BlockNumber table_pages;
	Buffer map;
	BlockNumber stride; /* one block in so many is read */
	int per_leaf;		/* and at most so many of its entries are checked */
	WarmBacklog backlog;
} Sampler;

bool
warm_backlog_applies(Relation index)
{
	return warm_index_allows_stale(index) && index->rd_index->indisvalid;
}

/* Test one entry.  An all-visible page has no stale entries, and is not read. */
static bool
is_stale(Sampler *sampler, IndexTuple key, ItemPointer root)
{
	const StaleTest *test = &sampler->test;
	BlockNumber block = ItemPointerGetBlockNumber(root);
	TestedEntry entry = {.key = key, .root = *root};
	Buffer buffer;

	if (block >= sampler->table_pages ||
		VM_ALL_VISIBLE(test->table, block, &sampler->map))
		return false;

	compat_vacuum_delay();
	buffer = ReadBufferExtended(test->table, MAIN_FORKNUM, block, RBM_NORMAL,
								test->strategy);
	warm_test_entry(test, buffer, &entry, InvalidOffsetNumber);
	ReleaseBuffer(buffer);
	return entry.verdict == WARM_STALE;
}

static int
count_entries(Page leaf)
{
	OffsetNumber last = PageGetMaxOffsetNumber(leaf);
	int entries = 0;

	for (OffsetNumber offset = leaf_first_offset(leaf); offset <= last; offset++)
	{
		int count;

		(void) leaf_tuple_tids(leaf_tuple_at(leaf, offset), &count);
		entries += count;
	}
	return entries;
}

/* Checks one in each run of step entries, and returns how many of those are stale. */
static int
check_entries(Sampler *sampler, Page leaf, uint32 step)
{
	OffsetNumber last = PageGetMaxOffsetNumber(leaf);
	uint32 position = 0;
	uint32 seed = (uint32) sampler->backlog.entries;
	int stale = 0;

	for (OffsetNumber offset = leaf_first_offset(leaf); offset <= last; offset++)
	{
		IndexTuple tuple = leaf_tuple_at(leaf, offset);
		int count;
		ItemPointer tids = leaf_tuple_tids(tuple, &count);

		for (int i = 0; i < count; i++, position++)
			if (position % step == murmurhash32(seed + position / step) % step)
				stale += is_stale(sampler, tuple, &tids[i]);
	}
	return stale;
}

/* Add a leaf's findings to the estimate, scaled up.  leaf is a private copy. */
static void
sample_leaf(Sampler *sampler, Page leaf)
{
	WarmBacklog *backlog = &sampler->backlog;
	double stride = sampler->stride;
	int entries = count_entries(leaf);
	int step = Max((entries + sampler->per_leaf - 1) / sampler->per_leaf, 1);
	int stale = check_entries(sampler, leaf, step);

	backlog->entries += stride * entries;
	backlog->stale_entries += stride * stale * step;
	backlog->findings += stale;

	/* A scan may have had to leave the last entry.  The rightmost leaf is never freed. */
	if (entries <= 1 && stale == entries && !P_RIGHTMOST(BTPageGetOpaque(leaf)))
	{
		Size entry_size =
			IndexTupleSize(leaf_tuple_at(leaf, P_HIKEY)) + sizeof(ItemIdData);

		backlog->empty_leaves += stride;
		backlog->room_on_empty_leaves += stride * BLCKSZ / (double) entry_size *
										 BTGetFillFactor(sampler->test.index) / 100;
		backlog->findings += sampler->per_leaf;
	}
}

/* Checking an entry can read TOAST and run expressions, so it is done on a copy. */
static void
sample_block(Sampler *sampler, BlockNumber block)
{
	Relation index = sampler->test.index;
	Buffer buffer = ReadBufferExtended(index, MAIN_FORKNUM, block, RBM_NORMAL,
									   sampler->test.strategy);
	PGAlignedBlock copy;

	_bt_lockbuf(index, buffer, BT_READ);
	if (!PageIsNew(BufferGetPage(buffer)))
		_bt_checkpage(index, buffer);
	memcpy(copy.data, BufferGetPage(buffer), BLCKSZ);
	_bt_relbuf(index, buffer);

	if (leaf_is_live(copy.data))
		sample_leaf(sampler, copy.data);
}

WarmBacklog
warm_backlog_of_index(Relation table, Relation index, BufferAccessStrategy strategy)
{
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "thermos backlog", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	BlockNumber blocks = RelationGetNumberOfBlocks(index);
	Sampler sampler = {.test = {.table = table,
								.index = index,
								.eval = warm_eval_create(table, index, WARM_AS_OWNER),
								.strategy = strategy,
								.is_sweep = true,
								.avoids_toast = IsInParallelMode()},
					   .table_pages = RelationGetNumberOfBlocks(table),
					   .stride = blocks / SAMPLE_BLOCKS + 1};

	Assert(warm_backlog_applies(index));
	sampler.per_leaf = (int) (SAMPLE_ENTRIES / Max(blocks / sampler.stride, 1));

	for (uint64 first = BTREE_METAPAGE + 1; first < blocks; first += sampler.stride)
	{
		uint64 block = first + murmurhash32((uint32) first) % sampler.stride;

		compat_vacuum_delay();
		if (block < blocks)
			sample_block(&sampler, (BlockNumber) block);
	}

	if (BufferIsValid(sampler.map))
		ReleaseBuffer(sampler.map);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);

	sampler.backlog.stale_entries =
		Min(sampler.backlog.stale_entries, sampler.backlog.entries);
	return sampler.backlog;
}

/* The search for a table's largest backlog. */
typedef struct Search
{
	Relation table;
	Relation index;
	BufferAccessStrategy strategy;
	double most_rows;
} Search;

static void
consider_index(void *state)
{
	Search *search = state;
	WarmBacklog backlog =
		warm_backlog_of_index(search->table, search->index, search->strategy);

	if (backlog.findings >= FEWEST_FINDINGS)
		search->most_rows = Max(search->most_rows,
								backlog.stale_entries + backlog.room_on_empty_leaves);
}

/*
 * Heap's vacuum and ANALYZE would not run an expression for these rows, so its error must
 * not end ours.  Vacuum warns of it when it sweeps the index.  Parallel mode allows no
 * subtransaction, so there only what cannot fail is run.
 */
static void
try_index(Search *search)
{
	ErrorData *error = NULL;

	if (!IsInParallelMode())
		error = attempt(consider_index, search);
	else if (warm_index_is_vetted(search->index))
		consider_index(search);

	if (error != NULL)
		FreeErrorData(error);
}

double
warm_backlog_in_rows(Relation table, const List *indexes, BufferAccessStrategy strategy)
{
	Search search = {.table = table, .strategy = strategy};
	BlockNumber visible;
	ListCell *cell;

	Assert(no_buffer_is_locked());

	/* Then no row is suspect or dead. */
	visibilitymap_count(table, &visible, NULL);
	if (visible == RelationGetNumberOfBlocks(table))
		return 0;

	foreach(cell, indexes)
	{
		search.index = index_open(lfirst_oid(cell), AccessShareLock);
		if (warm_backlog_applies(search.index))
			try_index(&search);
		index_close(search.index, AccessShareLock);
	}
	return search.most_rows;
}
