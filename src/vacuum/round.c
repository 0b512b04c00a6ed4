/*
 * A round: as much work for the second and third passes as memory holds.
 *
 * What remains on a gathered page is known only when its round ends.  The third
 * pass looks again; a round that is given up goes by what the first pass saw.
 * Either way relfrozenxid covers every page.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "commands/progress.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "common/stop_event.h"
#include "compat/block_stream.h"
#include "compat/vacuum_page.h"
#include "stale/backlog.h"
#include "vacuum/state.h"
#include "warm/chain.h"
#include "warm/marks.h"

/* The indexes are not worth reading for less than this. */
#define BYPASS_PAGE_SHARE 0.02
#define BYPASS_BYTES ((Size) 32 * 1024 * 1024)
#define BYPASS_ENTRY_SHARE 0.02 /* of the table's rows */
#define BYPASS_ENTRIES 500

void
round_begin(Vacuum *vacuum)
{
	Round *round = &vacuum->round;

	if (round->blocks != NULL)
		pfree(round->blocks);
	round->block_capacity = 256;
	round->blocks = palloc(round->block_capacity * sizeof(BlockNumber));
	round->block_count = 0;
	round->if_given_up = (Remains){.oldest = vacuum->cutoffs.running};
}

void
round_add_block(Vacuum *vacuum, BlockNumber block, const PageSurvey *survey)
{
	Round *round = &vacuum->round;

	if (round->block_count == round->block_capacity)
	{
		round->block_capacity += round->block_capacity / 4;
		round->blocks =
			repalloc_huge(round->blocks, round->block_capacity * sizeof(BlockNumber));
	}
	round->blocks[round->block_count++] = block;
	remains_add(&round->if_given_up, survey->oldest, survey->suspects);
}

static bool
is_empty(const Vacuum *vacuum)
{
	return vacuum->round.block_count == 0 &&
		   certification_counts(vacuum->certification)->suspects == 0;
}

static Size
bytes_held(const Vacuum *vacuum)
{
	const Round *round = &vacuum->round;

	return dead_set_bytes(round->dead) + certification_bytes(vacuum->certification) +
		   round->block_capacity * sizeof(BlockNumber);
}

Size
round_spare_bytes(const Vacuum *vacuum)
{
	Size limit = (Size) vacuum->kilobytes * 1024;

	return limit - Min(bytes_held(vacuum), limit);
}

/* The sweeps are left half as much as the suspects take. */
bool
round_is_full(const Vacuum *vacuum)
{
	if (is_empty(vacuum))
		return false;
	if (TEST_ENDS_ROUND(vacuum->round.block_count))
		return true;
	return round_spare_bytes(vacuum) <=
			   certification_bytes(vacuum->certification) / 2 ||
		   !dead_set_has_room_for_page(vacuum->round.dead);
}

static bool
is_negligible(const Vacuum *vacuum, Size pages)
{
	return pages < Max((Size) (BYPASS_PAGE_SHARE * vacuum->pages), 1) &&
		   dead_set_bytes(vacuum->round.dead) < BYPASS_BYTES;
}

/* A few rows that are updated again and again can have any number of stale entries. */
static bool
indexes_have_backlog(const Vacuum *vacuum)
{
	double entries = warm_backlog_in_rows(vacuum->table, vacuum->strategy) -
					 (double) dead_set_count(vacuum->round.dead);

	return entries >
		   Max(BYPASS_ENTRY_SHARE * vacuum->table->rd_rel->reltuples, BYPASS_ENTRIES);
}

/*
 * Suspects that are not candidates do not count.  While an old snapshot keeps
 * them so, every vacuum would read every index for nothing.
 */
static bool
is_worth_running(const Vacuum *vacuum, bool is_only_round)
{
	const Round *round = &vacuum->round;

	if (vacuum->params->index_cleanup == VACOPTVALUE_ENABLED ||
		!indexes_have_work(vacuum))
		return true;
	if (is_only_round ? !is_negligible(vacuum, round->block_count) :
						round->block_count > 0)
		return true;
	return indexes_have_backlog(vacuum);
}

/*
 * Suspects bring autovacuum long before the few dead items beside them would.  For
 * those few it would read every index, and one such as GIN would log most of its pages.
 *
 * The suspects of hot pages add up from one vacuum to the next.  So those pages are
 * left only while all fit into one round, and never where they keep many items waiting.
 */
static void
put_off_what_can_wait(Vacuum *vacuum)
{
	Round *round = &vacuum->round;
	bool are_few = is_negligible(vacuum, vacuum->tally.dead_item_pages);

	if (dead_set_count(round->dead) <
			certification_counts(vacuum->certification)->candidates &&
		(are_few || indexes_any_costly(vacuum)))
	{
		vacuum->tally.dead_items_left = dead_set_count(round->dead);
		dead_set_clear(round->dead);
	}
	round->leaves_hot_pages = are_few || vacuum->tally.dead_items_left == 0;
}

static bool
is_routine(const Vacuum *vacuum)
{
	return vacuum_is_automatic() && !vacuum->aggressive &&
		   vacuum->params->index_cleanup != VACOPTVALUE_ENABLED;
}

/* Of a page's rows.  As many in the whole table bring autovacuum, by default. */
#define HOT_SHARE 0.2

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

/* An item that died after the first pass still has its index entries. */
static void
free_gathered_items(Vacuum *vacuum, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber offsets[MaxHeapTuplesPerPage];
	int count = 0;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemPointerData tid;

		if (!ItemIdIsDead(PageGetItemId(page, offset)))
			continue;
		ItemPointerSet(&tid, block, offset);
		if (dead_set_contains(&tid, vacuum->round.dead))
			offsets[count++] = offset;
	}
	if (count > 0)
		compat_free_items(vacuum->table, buffer, offsets, count);
}

/*
 * Have so many of its rows had a WARM update during this vacuum that the others will
 * soon have one?  Each would then need a record to undo its certification.
 */
static bool
is_hot(const Vacuum *vacuum, Page page, int *suspects)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	int rows = 0;
	int changed = 0;

	*suspects = 0;
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		HeapTupleHeader version;

		if (!warm_has_version_at(page, offset))
			continue;
		version = warm_header_at(page, offset);
		if (HeapTupleHeaderIsHotUpdated(version))
			continue;
		rows++;
		if (!warm_is_suspect(version))
			continue;
		(*suspects)++;
		changed +=
			!TransactionIdPrecedes(HeapTupleHeaderGetXmin(version), vacuum->next_xid);
	}
	return changed > HOT_SHARE * rows;
}

/* Takes over the caller's pin. */
static void
finish_page(Vacuum *vacuum, Buffer buffer, bool has_candidates)
{
	PageSurvey survey;
	int suspects;

	visibilitymap_pin(vacuum->table, BufferGetBlockNumber(buffer), &vacuum->map);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	free_gathered_items(vacuum, buffer);

	/* Even a survey would dirty it, for hints.  The first pass has seen its old ids. */
	if (vacuum->round.leaves_hot_pages &&
		is_hot(vacuum, BufferGetPage(buffer), &suspects))
	{
		remains_add(&vacuum->remains, vacuum->round.if_given_up.oldest, suspects);
		page_release(vacuum, buffer, true);
		return;
	}

	/* Freezing would erase the xmax that shows a candidate to have changed. */
	if (has_candidates)
		(void) certification_certify_page(vacuum->certification, buffer);

	survey_page(vacuum->table, buffer, &vacuum->cutoffs, &survey,
				&vacuum->position.offset);
	page_freeze_and_set_map(vacuum, buffer, &survey, false);
	remains_add(&vacuum->remains, survey.oldest, survey.suspects);
	page_release(vacuum, buffer, true);
}

void
third_pass_run(Vacuum *vacuum)
{
	RoundCursor cursor = {.round = &vacuum->round};
	BlockStream *stream = block_stream_begin(vacuum->table, vacuum->strategy,
											 next_gathered_block, &cursor);
	BlockNumber with_candidates = certification_next_block(vacuum->certification);

	report_phase(vacuum, PROGRESS_VACUUM_PHASE_VACUUM_HEAP);
	for (Size i = 0; i < vacuum->round.block_count; i++)
	{
		BlockNumber block = vacuum->round.blocks[i];

		while (with_candidates < block)
			with_candidates = certification_next_block(vacuum->certification);

		compat_vacuum_delay();
		vacuum->position.block = block;
		finish_page(vacuum, block_stream_read(stream), block == with_candidates);
		pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_VACUUMED, block);
		STOP_EVENT("vacuum-in-finish");
	}
	block_stream_end(stream);
	page_release_map(&vacuum->map);
}

/* Returns false if the round was given up. */
static bool
run_passes(Vacuum *vacuum, bool is_only_round)
{
	if (!vacuum->gathers)
		return false;
	if (!is_worth_running(vacuum, is_only_round))
	{
		vacuum->bypassed = is_only_round;
		return false;
	}
	if (is_only_round && is_routine(vacuum))
		put_off_what_can_wait(vacuum);
	if (!indexes_remove_entries(vacuum))
		return false;

	STOP_EVENT("vacuum-after-indexes");
	third_pass_run(vacuum);
	return true;
}

void
round_finish(Vacuum *vacuum, bool is_first_round, bool is_last_round)
{
	Round *round = &vacuum->round;

	if (is_empty(vacuum))
		return;
	if (!run_passes(vacuum, is_first_round && is_last_round))
		remains_add(&vacuum->remains, round->if_given_up.oldest,
					round->if_given_up.suspects);
	if (!vacuum->failsafe)
		vacuum->tally.candidates +=
			certification_counts(vacuum->certification)->candidates;

	certification_reset(vacuum->certification);
	indexes_end_round(vacuum, is_last_round);
	round_begin(vacuum);
}
