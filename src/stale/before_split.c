/*
 * Ridding a full leaf of stale entries, so that it need not split.
 *
 * nbtree tries this only for updates that leave the key alone.  Nothing on a leaf
 * says which entries are stale, so the table's pages are sampled, for as long as
 * that pays.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "common/hashfn.h"
#include "executor/instrument.h"

#include "btree/leaf.h"
#include "common/asserts.h"
#include "stale/before_split.h"
#include "stale/reuse_counts.h"
#include "stale/stale.h"

/* The pages that may be read for nothing, and then for each entry found stale. */
#define PAGES_ON_CREDIT 6
#define PAGES_PER_STALE_ENTRY 3
#define MOST_PAGES 128
/*
 * A page that is not in memory counts as this many more.  Vacuum reads the table in
 * order, so such entries are left to it.  Without preloading it cannot, and may lag; a
 * read must then still pay if most entries are stale, as that bounds the index.
 */
#define PAGES_PER_MISS (reuse_counts_exist() ? PAGES_ON_CREDIT : 1)

/*
 * Unless one in so many entries can go, the leaf would be full again at once, and be searched
 * again.  It is left to nbtree, which deduplicates or splits it.
 */
#define LEAST_SHARE 16

/* But so many always may: a search of pages on disk finds few of a leaf with posting lists. */
#define ALWAYS_ENOUGH 24

struct FullLeaf
{
	BlockNumber block;
	PGAlignedBlock page;
};

FullLeaf *
stale_copy_full_leaf(Buffer leaf)
{
	FullLeaf *copy = palloc(sizeof(FullLeaf));

	Assert(buffer_is_locked(leaf));

	copy->block = BufferGetBlockNumber(leaf);
	memcpy(copy->page.data, BufferGetPage(leaf), BLCKSZ);
	return copy;
}

/* List the leaf's entries in order of root.  Their keys point into the page. */
static int
list_entries(Page page, TestedEntry *cases)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	int count = 0;

	for (OffsetNumber offset = leaf_first_offset(page); offset <= last; offset++)
	{
		IndexTuple tuple = leaf_tuple_at(page, offset);
		int tid_count;
		ItemPointer tids = leaf_tuple_tids(tuple, &tid_count);

		for (int i = 0; i < tid_count; i++)
			cases[count++] =
				(TestedEntry){.key = tuple, .root = tids[i], .verdict = WARM_UNDECIDED};
	}
	warm_sort_entries(cases, count);
	return count;
}

/* Has the entry's chain another one on the leaf?  Then one of the two is probably stale. */
static inline bool
is_repeated(TestedEntry *cases, int count, int n)
{
	return (n > 0 && ItemPointerEquals(&cases[n].root, &cases[n - 1].root)) ||
		   (n + 1 < count && ItemPointerEquals(&cases[n].root, &cases[n + 1].root));
}

/* The first entry of some table page.  Each search begins elsewhere. */
static int
where_to_start(const FullLeaf *leaf, TestedEntry *cases, int count)
{
	static uint32 calls = 0;
	int start = (int) (murmurhash32(leaf->block + ++calls * 0x9E3779B9) % count);

	while (start > 0 && ItemPointerGetBlockNumber(&cases[start - 1].root) ==
							ItemPointerGetBlockNumber(&cases[start].root))
		start--;
	return start;
}

/*
 * Test the entries that are repeated, or those that are not, from start on.  Goes on for as
 * long as the table pages read keep yielding stale ones.
 */
static void
test_some(const StaleTest *test, TestedEntry *cases, int count, int start,
		  bool repeated)
{
	Buffer map = InvalidBuffer;
	Buffer buffer = InvalidBuffer;
	int64 misses_before = pgBufferUsage.shared_blks_read;
	int pages = 0;
	int stale = 0;

	for (int i = 0; i < count; i++)
	{
		int n = (start + i) % count;
		BlockNumber block = ItemPointerGetBlockNumber(&cases[n].root);

		if (is_repeated(cases, count, n) != repeated)
			continue;
		if (!BufferIsValid(buffer) || BufferGetBlockNumber(buffer) != block)
		{
			if (VM_ALL_VISIBLE(test->table, block, &map))
				continue;
			if (++pages +
					(pgBufferUsage.shared_blks_read - misses_before) * PAGES_PER_MISS >
				Min(MOST_PAGES, PAGES_ON_CREDIT + stale * PAGES_PER_STALE_ENTRY))
				break;
			buffer = ReleaseAndReadBuffer(buffer, test->table, block);
		}
		warm_test_entry(test, buffer, &cases[n], InvalidOffsetNumber);
		stale += cases[n].verdict == WARM_STALE;
	}
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
	if (BufferIsValid(map))
		ReleaseBuffer(map);
}

void
stale_delete_before_split(Relation table, Relation index, FullLeaf *leaf)
{
	TestedEntry *cases = palloc(MaxTIDsPerBTreePage * sizeof(TestedEntry));
	int count = list_entries(leaf->page.data, cases);
	StaleTest test = {.table = table, .index = index};
	int stale = 0;

	if (count > 0)
	{
		int start = where_to_start(leaf, cases, count);

		/* These are other people's rows. */
		test.eval = warm_eval_create(table, index, WARM_AS_OWNER);
		test_some(&test, cases, count, start, true);
		test_some(&test, cases, count, start, false);
	}
	for (int i = 0; i < count; i++)
		if (cases[i].verdict == WARM_STALE)
			cases[stale++] = cases[i];
	if (stale > Min(count / LEAST_SHARE, ALWAYS_ENOUGH))
		(void) warm_delete_stale_if_free(&test, leaf->block, cases, stale);
	pfree(cases);
	pfree(leaf);
}
