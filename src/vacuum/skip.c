/*
 * Which blocks the first pass reads, going by the visibility map.
 */
#include "postgres.h"

#include "access/visibilitymap.h"

#include "vacuum/state.h"

/* A shorter gap is cheaper to read than to break the kernel's read-ahead for. */
#define SHORTEST_SKIP 32

/* Early freezing limits its failures in each region, and its successes in all. */
#define REGION_PAGES 4096
#define SUCCESS_SHARE 0.2

/*
 * From PostgreSQL 18, an ordinary vacuum of a table with overdue ids takes on
 * some of the all-visible pages that would wait for the next aggressive one.
 */
static void
allow_early_freezing(Vacuum *vacuum)
{
	const Cutoffs *cutoffs = &vacuum->cutoffs;
	double failure_rate = compat_early_freeze_failure_rate(vacuum->params);
	BlockNumber visible;
	BlockNumber frozen;

	if (failure_rate <= 0 || vacuum->aggressive || vacuum->pages < 2 * REGION_PAGES)
		return;
	if (!TransactionIdPrecedes(cutoffs->table.xid, cutoffs->overdue.xid) &&
		!MultiXactIdPrecedes(cutoffs->table.multi, cutoffs->overdue.multi))
		return;

	visibilitymap_count(vacuum->table, &visible, &frozen);
	vacuum->skipper.successes_left = (BlockNumber) (SUCCESS_SHARE * (visible - frozen));
	vacuum->skipper.failures_per_region = (BlockNumber) (failure_rate * REGION_PAGES);
}

void
skipper_begin(Vacuum *vacuum)
{
	vacuum->skipper = (Skipper){
		.disabled = (vacuum->params->options & VACOPT_DISABLE_PAGE_SKIPPING) != 0,
		.region = InvalidBlockNumber};
	allow_early_freezing(vacuum);
}

/* Forget the blocks that were chosen ahead of need. */
void
skipper_resume_at(Skipper *skipper, BlockNumber block)
{
	skipper->next = skipper->read_until = block;
	page_release_map(&skipper->map);
}

/* The first pass has read a page that was all-visible and not frozen. */
void
skipper_note_attempt(Skipper *skipper, bool froze)
{
	BlockNumber *allowance = froze ? &skipper->successes_left : &skipper->failures_left;

	if (*allowance > 0)
		(*allowance)--;
}

static bool
tries_early_freezing(Skipper *skipper, BlockNumber block)
{
	if (block / REGION_PAGES != skipper->region)
	{
		skipper->region = block / REGION_PAGES;
		skipper->failures_left = skipper->failures_per_region;
	}
	return skipper->successes_left > 0 && skipper->failures_left > 0;
}

/*
 * The first block from next on that has to be read.  The last always is, or
 * every vacuum would lock the table to see whether it can be truncated.
 */
static BlockNumber
first_needed_block(Vacuum *vacuum, bool *passed_unfrozen)
{
	Skipper *skipper = &vacuum->skipper;
	BlockNumber block = skipper->next;

	for (; block < vacuum->pages - 1 && !skipper->disabled; block++)
	{
		uint8 bits = visibilitymap_get_status(vacuum->table, block, &skipper->map);

		if (bits == VISIBILITYMAP_VALID_BITS)
			continue;
		if (bits != VISIBILITYMAP_ALL_VISIBLE || vacuum->aggressive ||
			vacuum->needs_refreeze || tries_early_freezing(skipper, block))
			break;
		*passed_unfrozen = true;
	}
	return block;
}

/* A BlockStreamNext, whose state is the vacuum. */
BlockNumber
skipper_next_block(void *state)
{
	Vacuum *vacuum = state;
	Skipper *skipper = &vacuum->skipper;

	if (skipper->next >= vacuum->pages)
		return InvalidBlockNumber;

	if (skipper->next >= skipper->read_until)
	{
		bool passed_unfrozen = false;
		BlockNumber needed = first_needed_block(vacuum, &passed_unfrozen);

		skipper->read_until = needed + 1;
		if (needed - skipper->next >= SHORTEST_SKIP)
		{
			skipper->next = needed;
			skipper->skipped_unfrozen |= passed_unfrozen;
		}
	}
	return skipper->next++;
}
