/*
 * Row counts and free space for the pages that the first pass skips (W16).
 *
 * On heap, a page is all-visible because a vacuum has read it, counted its rows
 * and recorded its free space.  Here a load, CLUSTER or the settle worker can
 * have set its bit, and nothing says which pages those are.  So vacuum reads a
 * sample of the pages that it skips.  It changes none of them.
 */
#include "postgres.h"

#include <math.h>

#include "access/visibilitymap.h"
#include "commands/progress.h"
#include "common/hashfn.h"
#include "storage/freespace.h"
#include "utils/fmgrprotos.h"

#include "common/asserts.h"
#include "vacuum/page.h"
#include "vacuum/skipped_pages.h"

#define SAMPLE_PAGES 300

/* A first look reads this part of the sample.  It must agree this well with a guess. */
#define FIRST_LOOK_PAGES 25
#define FIRST_LOOK_ERROR 0.03

/* The whole sample is taken to be right within so many standard errors. */
#define STANDARD_ERRORS 3

/* Heap's estimate stands if it is this close to the best one. */
#define NEGLIGIBLE_ERROR 0.01

/* Less room for new rows than this is not worth reading the neighbouring pages for. */
#define USEFUL_SPACE (BLCKSZ / 16)

/* The pages that the first pass skips, and an even sample of them. */
struct SkippedPages
{
	BlockNumber count;
	BlockNumber stride; /* one in so many is sampled */
	int sampled;
	BlockNumber sample[SAMPLE_PAGES]; /* ascending */
};

/* The rows on the sample's pages. */
typedef struct SampledRows
{
	double total;
	double squared_steps; /* from each page's number to the next's */
	int most;
} SampledRows;

SkippedPages *
skipped_pages_begin(const VacuumRun *vacuum)
{
	SkippedPages *skipped = palloc0(sizeof(SkippedPages));
	BlockNumber visible;

	visibilitymap_count(vacuum->table, &visible, NULL);
	skipped->stride = visible / SAMPLE_PAGES + 1;
	return skipped;
}

/*
 * The first pass has skipped the blocks from first up to end.  The sample takes one of
 * each stride, at a place that no pattern in the table will follow.
 */
void
skipped_pages_add(SkippedPages *skipped, BlockNumber first, BlockNumber end)
{
	uint64 stride = skipped->stride;

	Assert(first <= end);

	while (skipped->sampled < SAMPLE_PAGES)
	{
		uint64 wanted =
			skipped->sampled * stride + murmurhash32(skipped->sampled + 1) % stride;

		if (wanted - skipped->count >= end - first)
			break;
		skipped->sample[skipped->sampled++] =
			first + (BlockNumber) (wanted - skipped->count);
	}
	skipped->count += end - first;
}

/*
 * Return a page's number of rows, and whether it has useful room that the free space map
 * does not show.  Needs no buffer lock to be held.
 */
static int
read_page(VacuumRun *vacuum, BlockNumber block, bool record_space,
		  bool *has_unknown_room)
{
	Relation table = vacuum->table;
	Size reserved = RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR);
	Buffer buffer;
	Page page;
	Size space;
	int rows = 0;

	Assert(no_buffer_is_locked());

	compat_vacuum_delay();
	vacuum->position = (Position){
		.phase = PROGRESS_VACUUM_PHASE_SCAN_HEAP, .block = block, .index = -1};
	buffer =
		ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, vacuum->strategy);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page = BufferGetPage(buffer);
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
		rows += ItemIdIsNormal(PageGetItemId(page, offset));
	space = PageGetHeapFreeSpace(page);
	UnlockReleaseBuffer(buffer);

	*has_unknown_room =
		space >= reserved + USEFUL_SPACE && GetRecordedFreeSpace(table, block) == 0;
	if (record_space)
		RecordPageWithFreeSpace(table, block, space);
	return rows;
}

/* Do a few pages bear out this number of skipped rows, and the free space map? */
static bool
first_look_confirms(VacuumRun *vacuum, const SkippedPages *skipped, double guess)
{
	bool has_unknown_room = false;
	double rows = 0;

	if (skipped->sampled < 4 * FIRST_LOOK_PAGES)
		return false;
	for (int i = 0; i < FIRST_LOOK_PAGES && !has_unknown_room; i++)
	{
		int middle = (2 * i + 1) * skipped->sampled / (2 * FIRST_LOOK_PAGES);

		rows += read_page(vacuum, skipped->sample[middle], false, &has_unknown_room);
	}
	rows *= (double) skipped->count / FIRST_LOOK_PAGES;
	return !has_unknown_room && fabs(rows - guess) <= FIRST_LOOK_ERROR * rows;
}

/*
 * A sampled page had room that was not recorded, so its neighbours will have too.  Record
 * that of the all-visible pages from first up to end.  The next vacuum finds it recorded.
 */
static void
record_space_between(VacuumRun *vacuum, BlockNumber first, BlockNumber end)
{
	Buffer map = InvalidBuffer;
	bool has_unknown_room;

	for (BlockNumber block = first; block < end; block++)
		if (VM_ALL_VISIBLE(vacuum->table, block, &map))
			(void) read_page(vacuum, block, true, &has_unknown_room);
	page_release_map(&map);
}

/* Count the rows of the whole sample, and record free space on the way. */
static SampledRows
read_sample(VacuumRun *vacuum, const SkippedPages *skipped)
{
	SampledRows result = {0};
	BlockNumber unread = 0;
	bool follows_room = false;
	int last_rows = 0;

	for (int i = 0; i < skipped->sampled; i++)
	{
		BlockNumber block = skipped->sample[i];
		bool has_unknown_room;
		int rows = read_page(vacuum, block, true, &has_unknown_room);
		int step = i > 0 ? rows - last_rows : 0;

		result.total += rows;
		result.squared_steps += step * step;
		result.most = Max(result.most, rows);
		last_rows = rows;

		if (has_unknown_room || follows_room)
			record_space_between(vacuum, unread, block);
		follows_room = has_unknown_room;
		unread = block + 1;
	}
	if (follows_room)
		record_space_between(vacuum, unread, vacuum->pages);
	FreeSpaceMapVacuumRange(vacuum->table, 0, vacuum->pages);
	return result;
}

/*
 * Return the larger of two guesses at the table's rows that the whole sample allows, or
 * else what the sample itself gives.  Too few rows make for much the worse plans.
 *
 * Part of the sample's error shows in the differences between neighbours in it.  The rest
 * is for full pages that lie between empty sampled ones.
 */
static double
choose_by_sample(VacuumRun *vacuum, const SkippedPages *skipped, double smaller,
				 double larger)
{
	SampledRows rows = read_sample(vacuum, skipped);
	double stride = skipped->stride;
	double counted = (double) vacuum->tally.live;
	double estimate = counted + rows.total * stride;
	int full_page = rows.most > 0 ? rows.most : MaxHeapTuplesPerPage;
	double margin =
		STANDARD_ERRORS * (stride - 1) * (sqrt(rows.squared_steps / 2) + full_page);
	double least = Max(estimate - margin, counted + rows.total);

	if (larger >= least && larger <= estimate + margin)
		return larger;
	if (smaller >= least && smaller <= estimate + margin)
		return smaller;
	return estimate;
}

/* The last count of the table's rows, and those inserted and deleted since. */
static double
rows_in_statistics(Relation table)
{
	return (double) DatumGetInt64(DirectFunctionCall1(
		pg_stat_get_live_tuples, ObjectIdGetDatum(RelationGetRelid(table))));
}

/*
 * After the first pass, return the table's number of live rows.
 *
 * Heap's estimate assumes that the skipped pages are as pg_class describes them.  The
 * statistics know of later inserts, but can lag or be lost.  Either is more exact than
 * a sample when it is right, so the sample serves first to tell whether they are.
 * The failsafe reads none of it, so that a damaged page cannot stop it.
 */
double
skipped_pages_estimate_live_rows(VacuumRun *vacuum, const SkippedPages *skipped)
{
	double counted = (double) vacuum->tally.live;
	double as_heap = vac_estimate_reltuples(vacuum->table, vacuum->pages,
											vacuum->tally.scanned_pages, counted);
	double by_statistics;
	double best;

	if (skipped->count == 0)
		return counted;

	by_statistics = rows_in_statistics(vacuum->table);
	best = Max(as_heap, by_statistics);
	if (!vacuum->failsafe && !first_look_confirms(vacuum, skipped, best - counted))
		best = choose_by_sample(vacuum, skipped, Min(as_heap, by_statistics), best);
	return fabs(as_heap - best) <= NEGLIGIBLE_ERROR * best ? as_heap : best;
}
