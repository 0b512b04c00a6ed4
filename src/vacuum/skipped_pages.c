/*
 * Row counts and free space for the pages that the first pass skips (W16).
 *
 * On heap, a page is all-visible because a vacuum has read it, counted its rows
 * and recorded its free space.  Here a load, CLUSTER or the settle worker can
 * have marked it, and nothing says which pages those are.  So vacuum reads a
 * sample of the pages that it skips.  It changes none of them.
 */
#include "postgres.h"

#include <math.h>

#include "access/visibilitymap.h"
#include "common/hashfn.h"
#include "storage/freespace.h"
#include "utils/fmgrprotos.h"

#include "vacuum/state.h"

#define SAMPLE_PAGES 300

/* The sample is taken to be right within so many standard errors. */
#define STANDARD_ERRORS 3

/* Heap's estimate stands if it is this close to the best one. */
#define NEGLIGIBLE_ERROR 0.01

/* Less room for new rows than this is not worth reading the neighbouring pages for. */
#define USEFUL_SPACE (BLCKSZ / 16)

void
skipped_pages_begin(Vacuum *vacuum)
{
	BlockNumber visible;

	visibilitymap_count(vacuum->table, &visible, NULL);
	vacuum->skipped = (SkippedPages){.stride = visible / SAMPLE_PAGES + 1};
}

/*
 * Read a skipped page, record its free space, and return its number of rows.
 *
 * A page whose space was useful and not yet recorded will have neighbours like it, so
 * they are then read too.  That happens once: the next vacuum finds the space recorded.
 */
static int
read_page(Vacuum *vacuum, BlockNumber block)
{
	Relation table = vacuum->table;
	SkippedPages *skipped = &vacuum->skipped;
	Size reserved = RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR);
	bool is_recorded = GetRecordedFreeSpace(table, block) > 0;
	Buffer buffer;
	Page page;
	int rows = 0;

	compat_vacuum_delay();
	vacuum->position.block = block;
	buffer =
		ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, vacuum->strategy);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page = BufferGetPage(buffer);

	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
		rows += ItemIdIsNormal(PageGetItemId(page, offset));
	if (!is_recorded && PageGetHeapFreeSpace(page) >= reserved + USEFUL_SPACE)
		skipped->read_until =
			block + Min(Max(skipped->stride, SAMPLE_PAGES), vacuum->pages - block);

	page_release(vacuum, buffer, true);
	return rows;
}

/* One page of each stride, at a place that no pattern in the table will follow. */
static bool
next_is_sampled(const SkippedPages *skipped)
{
	return skipped->count % skipped->stride ==
		   murmurhash32(skipped->count / skipped->stride + 1) % skipped->stride;
}

static void
add_to_sample(SkippedPages *skipped, int rows)
{
	int step = skipped->sampled > 0 ? rows - skipped->last_rows : 0;

	skipped->sampled++;
	skipped->rows += rows;
	skipped->squared_steps += step * step;
	skipped->last_rows = rows;
	skipped->most_rows = Max(skipped->most_rows, rows);
}

/*
 * The first pass has skipped the blocks from first up to end.  Needs no buffer lock to
 * be held.  The failsafe reads none, so that a damaged page cannot stop it.
 */
void
skipped_pages_add(Vacuum *vacuum, BlockNumber first, BlockNumber end)
{
	SkippedPages *skipped = &vacuum->skipped;

	for (BlockNumber block = first; block < end && !vacuum->failsafe; block++)
	{
		if (next_is_sampled(skipped))
			add_to_sample(skipped, read_page(vacuum, block));
		else if (block < skipped->read_until)
			(void) read_page(vacuum, block);
		skipped->count++;
	}
}

/*
 * How far the sample can be out.  Part of that shows in the differences between
 * neighbours in it.  The rest is for full pages that lie between empty sampled ones.
 */
static double
margin_of_error(const SkippedPages *skipped)
{
	int full_page = skipped->most_rows > 0 ? skipped->most_rows : MaxHeapTuplesPerPage;

	return STANDARD_ERRORS * (skipped->stride - 1.0) *
		   (sqrt(skipped->squared_steps / 2) + full_page);
}

/* The last count of the table's rows, and those inserted and deleted since. */
static double
rows_in_statistics(Relation table)
{
	return (double) DatumGetInt64(DirectFunctionCall1(
		pg_stat_get_live_tuples, ObjectIdGetDatum(RelationGetRelid(table))));
}

/*
 * Return the table's number of live rows, or -1 if it is unknown.
 *
 * Heap's estimate assumes that the skipped pages are as pg_class describes them.  The
 * statistics know of later inserts, but can lag or be lost.  Either is more exact than
 * a sample when it is right, so the sample serves first to tell whether they are.  If
 * both may be, the larger is taken: too few rows make for much the worse plans.
 */
double
skipped_pages_estimate_live_rows(const Vacuum *vacuum)
{
	const SkippedPages *skipped = &vacuum->skipped;
	double counted = (double) vacuum->tally.live;
	double as_heap = vac_estimate_reltuples(vacuum->table, vacuum->pages,
											vacuum->tally.scanned_pages, counted);
	double by_sample = counted + skipped->rows * skipped->stride;
	double margin = margin_of_error(skipped);
	double least = Max(by_sample - margin, counted + skipped->rows);
	double guesses[2] = {as_heap};
	double best = -1;

	if (vacuum->tally.scanned_pages == vacuum->pages)
		return counted;

	guesses[1] = rows_in_statistics(vacuum->table);
	if (vacuum->failsafe)
		return Max(as_heap, guesses[1]);

	for (Size i = 0; i < lengthof(guesses); i++)
		if (guesses[i] >= least && guesses[i] <= by_sample + margin)
			best = Max(best, guesses[i]);
	if (best < 0)
		best = by_sample;
	return fabs(as_heap - best) <= NEGLIGIBLE_ERROR * best ? as_heap : best;
}
