/*
 * A round: as much work for the second and third passes as memory holds (W13, W14).
 *
 * The first pass gathers pages with dead items or candidates.  round_finish() decides
 * whether they are worth reading the indexes for, has the indexes vacuumed, and then
 * runs the third pass over the pages.
 *
 * relfrozenxid must not pass any id left on a page, and what is left on a gathered
 * page is known only when its round ends.  So the third pass surveys it again, and a
 * round that is given up goes by what the first pass saw.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "commands/progress.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "common/asserts.h"
#include "common/stop_event.h"
#include "compat/block_stream.h"
#include "compat/vacuum_page.h"
#include "stale/backlog.h"
#include "vacuum/page.h"
#include "vacuum/round.h"

/* The indexes are not worth reading for less than this. */
#define BYPASS_PAGE_SHARE 0.02
#define BYPASS_BYTES ((Size) 32 * 1024 * 1024)
#define BYPASS_ENTRY_SHARE 0.02 /* of the table's rows */
#define BYPASS_ENTRIES 500

struct Round
{
	VacuumRun *vacuum;
	Certification *certification; /* holds the round's suspects */
	IndexPass *indexes;			  /* holds its dead items */
	BlockNumber *blocks;		  /* those with dead items or candidates, ascending */
	Size block_count;
	Size block_capacity;
	Remains if_given_up; /* what the first pass left on those blocks */
};

static DeadSet *
dead_items(const Round *round)
{
	return indexes_dead_items(round->indexes);
}

static void
start_round(Round *round)
{
	round->block_capacity = 256;
	round->blocks = palloc(round->block_capacity * sizeof(BlockNumber));
	round->block_count = 0;
	round->if_given_up = (Remains){.oldest = round->vacuum->cutoffs.running};
}

/* One Round serves for all the rounds of a run. */
Round *
round_create(VacuumRun *vacuum, Certification *certification, IndexPass *indexes)
{
	Round *round = palloc0(sizeof(Round));

	round->vacuum = vacuum;
	round->certification = certification;
	round->indexes = indexes;
	start_round(round);
	return round;
}

/*
 * Note a page's dead items and suspects, and return whether the third pass will have
 * work on it.  If so, the round accounts for what remains on the page.
 *
 * The caller has held the buffer's exclusive lock since the survey, and has done any
 * freezing.  This gives up the lock and the pin.  Pages come in ascending order.
 */
bool
round_gather_page(Round *round, Buffer buffer, PageSurvey *survey)
{
	Certification *certification = round->certification;
	BlockNumber block = BufferGetBlockNumber(buffer);
	int64 candidates = certification_counts(certification)->candidates;

	Assert(buffer_is_locked_exclusively(buffer));
	Assert(round->vacuum->vacuums_indexes);
	Assert(round->block_count == 0 || round->blocks[round->block_count - 1] < block);

	if (survey->suspects > 0)
		certification_note_page(certification, buffer);
	page_release(round->vacuum, buffer, survey->dead_count == 0);
	if (survey->suspects > 0)
		certification_digest_page(certification);

	if (survey->dead_count > 0)
		dead_set_add(dead_items(round), block, survey->dead, survey->dead_count);
	else if (certification_counts(certification)->candidates == candidates)
		return false;

	if (round->block_count == round->block_capacity)
	{
		round->block_capacity += round->block_capacity / 4;
		round->blocks =
			repalloc_huge(round->blocks, round->block_capacity * sizeof(BlockNumber));
	}
	round->blocks[round->block_count++] = block;
	remains_add(&round->if_given_up, survey->oldest, survey->suspects);
	return true;
}

static bool
is_empty(const Round *round)
{
	return round->block_count == 0 &&
		   certification_counts(round->certification)->suspects == 0;
}

/* What the round leaves of vacuum's memory. */
static Size
spare_bytes(const Round *round)
{
	Size limit = (Size) round->vacuum->kilobytes * 1024;
	Size held = dead_set_bytes(dead_items(round));

	held += certification_bytes(round->certification);
	held += round->block_capacity * sizeof(BlockNumber);
	return limit - Min(held, limit);
}

/*
 * Must the first pass stop for the other two?  It stops early enough to leave the
 * sweeps half as much memory as the suspects take.
 */
bool
round_is_full(const Round *round)
{
	if (is_empty(round))
		return false;
	if (TEST_ENDS_ROUND(round->block_count))
		return true;
	return spare_bytes(round) <= certification_bytes(round->certification) / 2 ||
		   !dead_set_has_room_for_page(dead_items(round));
}

/* Is the work on so many pages too little to read every index for? */
static bool
is_negligible(const Round *round, Size pages)
{
	return pages < Max((Size) (BYPASS_PAGE_SHARE * round->vacuum->pages), 1) &&
		   dead_set_bytes(dead_items(round)) < BYPASS_BYTES;
}

/*
 * Are the indexes bloated although few pages have work?  A few rows that are updated
 * again and again can have any number of stale entries (W15).
 */
static bool
indexes_have_backlog(const Round *round)
{
	const VacuumRun *vacuum = round->vacuum;
	List *indexes = certification_unclean_indexes(round->certification);
	double entries = warm_backlog_in_rows(vacuum->table, indexes, vacuum->strategy) -
					 (double) dead_set_count(dead_items(round));

	return entries >
		   Max(BYPASS_ENTRY_SHARE * vacuum->table->rd_rel->reltuples, BYPASS_ENTRIES);
}

/*
 * Should the second and third passes run (W14)?
 *
 * Suspects that are not candidates do not count.  Otherwise, while an old snapshot is
 * open, every vacuum would read every index and certify nothing.
 */
static bool
is_worth_running(const Round *round, bool is_only_round)
{
	if (round->vacuum->params->index_cleanup == VACOPTVALUE_ENABLED ||
		!indexes_have_work(round->indexes))
		return true;
	if (is_only_round ? !is_negligible(round, round->block_count) :
						round->block_count > 0)
		return true;
	return indexes_have_backlog(round);
}

/*
 * Suspects bring autovacuum long before the few dead items beside them would.  For
 * those few it would read every index, and one such as GIN would log most of its pages.
 */
static void
leave_dead_items_if_few(Round *round)
{
	VacuumRun *vacuum = round->vacuum;
	bool are_few = is_negligible(round, vacuum->tally.dead_item_pages);

	if (dead_set_count(dead_items(round)) <
			certification_counts(round->certification)->candidates &&
		(are_few || indexes_any_costly(vacuum)))
	{
		vacuum->tally.dead_items_left = dead_set_count(dead_items(round));
		dead_set_clear(dead_items(round));
	}
}

typedef struct RoundCursor
{
	const Round *round;
	Size next;
} RoundCursor;

static BlockNumber
next_gathered_block(void *state)
{
	RoundCursor *cursor = state;

	if (cursor->next == cursor->round->block_count)
		return InvalidBlockNumber;
	return cursor->round->blocks[cursor->next++];
}

/*
 * Free the dead items that the first pass gathered.  Any that has died since still
 * has its index entries, and must stay.  The caller holds the buffer's exclusive
 * lock.
 */
static void
free_gathered_items(Round *round, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber offsets[MaxHeapTuplesPerPage];
	int count = 0;

	Assert(buffer_is_locked_exclusively(buffer));

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemPointerData tid;

		if (!ItemIdIsDead(PageGetItemId(page, offset)))
			continue;
		ItemPointerSet(&tid, block, offset);
		if (dead_set_contains(&tid, dead_items(round)))
			offsets[count++] = offset;
	}
	if (count > 0)
		compat_free_items(round->vacuum->table, buffer, offsets, count);
}

/*
 * Do the third pass's work on one page.  The caller has pinned the buffer and not
 * locked it, and this releases it.
 */
static void
finish_page(Round *round, Buffer buffer, Buffer *map, bool has_candidates)
{
	VacuumRun *vacuum = round->vacuum;
	PageSurvey survey;

	Assert(buffer_is_pinned_but_not_locked(buffer));

	visibilitymap_pin(vacuum->table, BufferGetBlockNumber(buffer), map);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	free_gathered_items(round, buffer);

	/* Freezing would erase the xmax that shows a candidate to have changed. */
	if (has_candidates)
		(void) certification_certify_page(round->certification, buffer);

	survey_page(vacuum->table, buffer, &vacuum->cutoffs, &survey,
				&vacuum->position.offset);
	(void) page_freeze_and_set_map(vacuum, buffer, map, &survey, false);
	remains_add(&vacuum->remains, survey.oldest, survey.suspects);
	page_release(vacuum, buffer, true);
}

/* Every index has been vacuumed, so visit the gathered pages again. */
static void
run_third_pass(Round *round)
{
	VacuumRun *vacuum = round->vacuum;
	Buffer map = InvalidBuffer;
	RoundCursor cursor = {.round = round};
	BlockStream *stream = block_stream_begin(vacuum->table, vacuum->strategy,
											 next_gathered_block, &cursor);
	BlockNumber with_candidates = certification_next_block(round->certification);

	run_enter_phase(vacuum, PROGRESS_VACUUM_PHASE_VACUUM_HEAP);
	for (Size i = 0; i < round->block_count; i++)
	{
		BlockNumber block = round->blocks[i];

		while (with_candidates < block)
			with_candidates = certification_next_block(round->certification);

		compat_vacuum_delay();
		vacuum->position.block = block;
		finish_page(round, block_stream_read(stream), &map, block == with_candidates);
		pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_VACUUMED, block);
		STOP_EVENT("vacuum-in-finish");
	}
	block_stream_end(stream);
	page_release_map(&map);
}

/*
 * Run the second and third passes if they are due, and start an empty round.
 *
 * The caller holds no buffer lock and no pin.
 */
void
round_finish(Round *round, bool is_first_round, bool is_last_round)
{
	VacuumRun *vacuum = round->vacuum;
	bool is_only_round = is_first_round && is_last_round;
	bool is_routine = vacuum_is_automatic() && !vacuum->aggressive &&
					  vacuum->params->index_cleanup != VACOPTVALUE_ENABLED;
	bool is_due = vacuum->vacuums_indexes;

	Assert(no_buffer_is_locked());

	if (is_empty(round))
		return;
	if (is_due && !is_worth_running(round, is_only_round))
	{
		vacuum->tally.bypassed = is_only_round;
		is_due = false;
	}
	if (is_due && is_only_round && is_routine)
		leave_dead_items_if_few(round);

	/* No item is freed, and no chain certified, before every index has been done. */
	if (is_due && indexes_remove_entries(round->indexes, spare_bytes(round)))
	{
		STOP_EVENT("vacuum-after-indexes");
		run_third_pass(round);
	}
	else
		remains_add(&vacuum->remains, round->if_given_up.oldest,
					round->if_given_up.suspects);
	if (!vacuum->failsafe)
		vacuum->tally.candidates +=
			certification_counts(round->certification)->candidates;

	certification_reset(round->certification);
	indexes_end_round(round->indexes, is_last_round);
	pfree(round->blocks);
	start_round(round);
}
