/*
 * The entries that a sweep has yet to check against the table; see stale_batch.h.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "btree/leaf.h"
#include "certify/stale_batch.h"
#include "common/asserts.h"
#include "compat/block_stream.h"
#include "compat/vacuum_api.h"
#include "stale/reuse_counts.h"

#define FIRST_CAPACITY 64

/* A case's table block in the high half, and its position in the low. */
typedef uint64 Visit;

#define ST_SORT sort_visits
#define ST_ELEMENT_TYPE Visit
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef struct Tour
{
	Visit *visits;
	int count;
	int next_to_read;
} Tour;

void
stale_batch_init(StaleBatch *batch, Size limit)
{
	/* Small blocks, so that the memory taken follows the need. */
	batch->memory = AllocSetContextCreate(CurrentMemoryContext, "thermos sweep", 0,
										  (Size) 8 * 1024, (Size) 32 * 1024);
	batch->limit = Min(limit, MaxAllocSize / 2);
	stale_batch_reset(batch);
}

void
stale_batch_reset(StaleBatch *batch)
{
	MemoryContextReset(batch->memory);
	batch->case_count = batch->leaf_count = 0;
	batch->highest_block = BTREE_METAPAGE;
	batch->case_capacity = batch->leaf_capacity = FIRST_CAPACITY;
	batch->cases =
		MemoryContextAlloc(batch->memory, FIRST_CAPACITY * sizeof(TestedEntry));
	batch->leaves =
		MemoryContextAlloc(batch->memory, FIRST_CAPACITY * sizeof(BatchLeaf));
}

void
stale_batch_free(StaleBatch *batch)
{
	MemoryContextDelete(batch->memory);
}

static void *
with_room_for_one(void *array, int count, int *capacity, Size size)
{
	if (count < *capacity)
		return array;
	*capacity += *capacity / 4;
	return repalloc(array, *capacity * size);
}

/* The entries of a posting list share one copy. */
static IndexTuple
kept_key(const StaleBatch *batch, IndexTuple tuple)
{
	MemoryContext caller;
	IndexTuple key;

	if (batch->case_count > 0 &&
		leaf_same_key_bytes(batch->cases[batch->case_count - 1].key, tuple))
		return batch->cases[batch->case_count - 1].key;

	caller = MemoryContextSwitchTo(batch->memory);
	key = leaf_copy_key(tuple);
	MemoryContextSwitchTo(caller);
	return key;
}

/*
 * Return the batch's record of this visit to a leaf, adding one if it is new.
 *
 * After a split the sweep can be shown a leaf again.  By the time it comes to the
 * second visit's entries it will have deleted the first's, which no reuse count
 * shows, and an entry that looks the same may be new.  So the counts are trusted only
 * on a first visit.
 */
static BatchLeaf *
visit_to(StaleBatch *batch, BlockNumber block)
{
	BatchLeaf *leaf;

	if (batch->leaf_count > 0 && batch->leaves[batch->leaf_count - 1].block == block)
		return &batch->leaves[batch->leaf_count - 1];

	batch->leaves = with_room_for_one(batch->leaves, batch->leaf_count,
									  &batch->leaf_capacity, sizeof(BatchLeaf));
	leaf = &batch->leaves[batch->leaf_count++];
	*leaf = (BatchLeaf){.block = block, .is_first_visit = block > batch->highest_block};
	batch->highest_block = Max(batch->highest_block, block);
	return leaf;
}

void
stale_batch_add(StaleBatch *batch, Relation index, BlockNumber block, IndexTuple tuple,
				ItemPointer root)
{
	BatchLeaf *leaf = visit_to(batch, block);
	TestedEntry entry = {.key = kept_key(batch, tuple),
						 .root = *root,
						 .verdict = WARM_UNDECIDED,
						 .has_reuse_count =
							 leaf->is_first_visit && reuse_counts_exist(),
						 .reuse_count = reuse_count_read(index, root)};

	batch->cases = with_room_for_one(batch->cases, batch->case_count,
									 &batch->case_capacity, sizeof(TestedEntry));
	batch->cases[batch->case_count++] = entry;
	leaf->end = batch->case_count;
}

/* It leaves room for the array's next growth, and for sorting by table block. */
bool
stale_batch_is_full(const StaleBatch *batch)
{
	Size to_come = batch->case_capacity * (sizeof(TestedEntry) / 4 + sizeof(Visit));

	return batch->case_count > 0 &&
		   MemoryContextMemAllocated(batch->memory, false) + to_come >= batch->limit;
}

static BlockNumber
block_of_visit(const Tour *tour, int n)
{
	return n < tour->count ? (BlockNumber) (tour->visits[n] >> 32) : InvalidBlockNumber;
}

static BlockNumber
next_table_block(void *state)
{
	Tour *tour = state;
	BlockNumber block = block_of_visit(tour, tour->next_to_read);

	while (BlockNumberIsValid(block) &&
		   block_of_visit(tour, tour->next_to_read) == block)
		tour->next_to_read++;
	return block;
}

/* Read each table page of the tour once, and test the entries that point into it. */
static void
make_tour(const StaleTest *test, TestedEntry *cases, Tour *tour)
{
	BlockStream *stream =
		block_stream_begin(test->table, test->strategy, next_table_block, tour);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "thermos verdicts", ALLOCSET_DEFAULT_SIZES);
	Buffer buffer;
	int n = 0;

	while ((buffer = block_stream_read(stream)) != InvalidBuffer)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		while (block_of_visit(tour, n) == BufferGetBlockNumber(buffer))
			warm_test_entry(test, buffer, &cases[(uint32) tour->visits[n++]],
							InvalidOffsetNumber);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		ReleaseBuffer(buffer);
		compat_vacuum_delay();
	}
	block_stream_end(stream);
	MemoryContextDelete(scratch);
}

void
stale_batch_test(const StaleTest *test, TestedEntry *cases, int count,
				 bool (*wanted)(const StaleTest *, const TestedEntry *))
{
	Tour tour = {.visits = palloc(count * sizeof(Visit))};

	Assert(no_buffer_is_locked());

	for (int n = 0; n < count; n++)
		if (wanted(test, &cases[n]))
			tour.visits[tour.count++] =
				(Visit) ItemPointerGetBlockNumber(&cases[n].root) << 32 | n;
	sort_visits(tour.visits, tour.count);
	if (tour.count > 0)
		make_tour(test, cases, &tour);
	pfree(tour.visits);
}
