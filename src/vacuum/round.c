/*
 * A round: as much work for the second and third passes as memory holds.
 *
 * What remains on a gathered page is known only when its round ends.  The third
 * pass looks again; a round that is given up goes by what the first pass saw.
 * Either way relfrozenxid covers every page.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/stop_event.h"
#include "stale/backlog.h"
#include "vacuum/state.h"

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
