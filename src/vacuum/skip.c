/*
 * Which blocks the first pass reads, going by the visibility map.
 */
#include "postgres.h"

#include "access/visibilitymap.h"

#include "vacuum/skip.h"

/* A shorter gap is cheaper to read than to break the kernel's read-ahead for. */
#define SHORTEST_SKIP 32

/* Early freezing limits its failures in each region, and its successes in all. */
#define REGION_PAGES 4096
#define SUCCESS_SHARE 0.2

struct Skipper
{
	VacuumRun *vacuum;
	BlockNumber next;
	BlockNumber read_until; /* blocks before this one are read without asking */
	Buffer map;
	bool disabled;

	/* Allowances for reading all-visible pages in the hope of freezing them. */
	BlockNumber successes_left;
	BlockNumber failures_left;
	BlockNumber failures_per_region;
	BlockNumber region;
};

/*
 * From PostgreSQL 18, an ordinary vacuum of a table with overdue ids takes on
 * some of the all-visible pages that would wait for the next aggressive one.
 */
static void
allow_early_freezing(Skipper *skipper)
{
	const VacuumRun *vacuum = skipper->vacuum;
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
	skipper->successes_left = (BlockNumber) (SUCCESS_SHARE * (visible - frozen));
	skipper->failures_per_region = (BlockNumber) (failure_rate * REGION_PAGES);
}

Skipper *
skipper_begin(VacuumRun *vacuum)
{
	Skipper *skipper = palloc(sizeof(Skipper));

	*skipper = (Skipper){
		.vacuum = vacuum,
		.disabled = (vacuum->params->options & VACOPT_DISABLE_PAGE_SKIPPING) != 0,
		.region = InvalidBlockNumber};
	allow_early_freezing(skipper);
	return skipper;
}

/*
 * Go on at this block.  The read stream may have asked for later ones, and dropped
 * them.
 */
void
skipper_resume_at(Skipper *skipper, BlockNumber block)
{
	skipper->next = skipper->read_until = block;
	page_release_map(&skipper->map);
}

/* Charge a page that was all-visible and not frozen to early freezing's allowances. */
void
skipper_note_page(Skipper *skipper, MapChange change)
{
	BlockNumber *allowance =
		change.gained != 0 ? &skipper->successes_left : &skipper->failures_left;

	if (change.had == VISIBILITYMAP_ALL_VISIBLE && *allowance > 0)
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
first_needed_block(Skipper *skipper, bool *passed_unfrozen)
{
	const VacuumRun *vacuum = skipper->vacuum;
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

/* Return the next block to read.  A BlockStreamNext, whose state is the skipper. */
BlockNumber
skipper_next_block(void *state)
{
	Skipper *skipper = state;
	VacuumRun *vacuum = skipper->vacuum;

	if (skipper->next >= vacuum->pages)
		return InvalidBlockNumber;

	if (skipper->next >= skipper->read_until)
	{
		bool passed_unfrozen = false;
		BlockNumber needed = first_needed_block(skipper, &passed_unfrozen);

		skipper->read_until = needed + 1;
		if (needed - skipper->next >= SHORTEST_SKIP)
		{
			skipper->next = needed;
			vacuum->tally.skipped_unfrozen |= passed_unfrozen;
		}
	}
	return skipper->next++;
}
