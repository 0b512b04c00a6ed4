/*
 * The first pass: prune, and finish each page or gather it for a round (W13).
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "commands/progress.h"
#include "pgstat.h"
#include "storage/freespace.h"

#include "common/stop_event.h"
#include "compat/block_stream.h"
#include "compat/vacuum_page.h"
#include "freeze/freeze.h"
#include "freeze/refreeze.h"
#include "vacuum/state.h"

/* After reading this much, look at the failsafe and publish the free space. */
#define STRETCH_PAGES ((BlockNumber) (UINT64CONST(4) * 1024 * 1024 * 1024 / BLCKSZ))

static void
take_survey(Vacuum *vacuum, Buffer buffer, PageSurvey *survey)
{
	survey_page(vacuum->table, buffer, &vacuum->cutoffs, survey,
				&vacuum->position.offset);
}

static void
prune(Vacuum *vacuum, Buffer buffer)
{
	vacuum->tally.removed +=
		compat_prune_page(vacuum->table, buffer, &vacuum->cutoffs, vacuum->visibility,
						  vacuum->index_count > 0, &vacuum->position.offset);
}

/*
 * Under a cleanup lock, leave no removable version.  The header tells of
 * updates and deletes, but not of inserts that aborted, and one can abort
 * between any pruning and the survey.
 */
static void
prune_and_survey(Vacuum *vacuum, Buffer buffer, PageSurvey *survey)
{
	Page page = BufferGetPage(buffer);

	if (TransactionIdIsValid(((PageHeader) page)->pd_prune_xid) || PageIsFull(page))
		prune(vacuum, buffer);
	take_survey(vacuum, buffer, survey);

	for (int tries = 0; survey->removable > 0; tries++)
	{
		if (tries > MaxHeapTuplesPerPage)
			ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
							errmsg("a dead row version cannot be pruned")));
		prune(vacuum, buffer);
		take_survey(vacuum, buffer, survey);
	}
}

/*
 * Lock and survey the page, and return whether it was pruned.  Only an
 * aggressive vacuum waits for others to unpin it, and only for overdue ids.
 */
static bool
lock_and_survey(Vacuum *vacuum, Buffer buffer, PageSurvey *survey)
{
	if (!ConditionalLockBufferForCleanup(buffer))
	{
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		take_survey(vacuum, buffer, survey);
		if (!survey->overdue || !vacuum->aggressive)
			return false;
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		LockBufferForCleanup(buffer);
	}
	prune_and_survey(vacuum, buffer, survey);
	return true;
}

static void
count_page(Vacuum *vacuum, BlockNumber block, const PageSurvey *survey)
{
	Tally *tally = &vacuum->tally;

	tally->live += survey->live;
	tally->recently_dead += survey->recently_dead;
	tally->suspects += survey->suspects;
	tally->missed += survey->removable;
	tally->missed_pages += survey->removable > 0;
	tally->dead_items += survey->dead_count;
	tally->dead_item_pages += survey->dead_count > 0;
	if (survey->in_use)
		vacuum->used_pages = Max(vacuum->used_pages, block + 1);
}

/* Releases the page.  Returns whether the third pass has work on it. */
static bool
gather(Vacuum *vacuum, Buffer buffer, PageSurvey *survey)
{
	BlockNumber block = BufferGetBlockNumber(buffer);
	int64 candidates = certification_counts(vacuum->certification)->candidates;

	if (survey->suspects > 0)
		certification_note_page(vacuum->certification, buffer);
	page_release(vacuum, buffer, survey->dead_count == 0);
	if (survey->suspects > 0)
		certification_digest_page(vacuum->certification);

	if (survey->dead_count > 0)
		dead_set_add(vacuum->round.dead, block, survey->dead, survey->dead_count);
	return survey->dead_count > 0 ||
		   certification_counts(vacuum->certification)->candidates > candidates;
}

/* Takes over the caller's pin. */
static void
visit(Vacuum *vacuum, Buffer buffer)
{
	BlockNumber block = BufferGetBlockNumber(buffer);
	PageSurvey survey;
	bool is_pruned;

	visibilitymap_pin(vacuum->table, block, &vacuum->map);
	is_pruned = lock_and_survey(vacuum, buffer, &survey);

	/* Whoever is extending the table may be about to initialise this page. */
	if (PageIsNew(BufferGetPage(buffer)))
	{
		page_release(vacuum, buffer, true);
		return;
	}

	count_page(vacuum, block, &survey);
	if (vacuum->needs_refreeze && !VM_ALL_FROZEN(vacuum->table, block, &vacuum->map))
		refreeze_page(vacuum->table, buffer, &vacuum->cutoffs);
	if (vacuum->index_count == 0 && survey.dead_count > 0)
	{
		(void) freeze_check_map(vacuum->table, buffer, &vacuum->map, &survey);
		compat_free_items(vacuum->table, buffer, survey.dead, survey.dead_count);
		survey.dead_count = 0;
	}
	if (vacuum->batch.is_used && compact_suits(&survey))
	{
		batch_add(vacuum, buffer, &survey);
		return;
	}
	page_freeze_and_set_map(vacuum, buffer, &survey, is_pruned);

	if (!vacuum->gathers)
		page_release(vacuum, buffer, true);
	else if (gather(vacuum, buffer, &survey))
	{
		round_add_block(vacuum, block, &survey);
		return;
	}
	remains_add(&vacuum->remains, survey.oldest, survey.suspects);
}

/*
 * Read on from a block until the round is full or the stretch is over.
 * Returns where to go on, and leaves nothing pinned.
 */
static BlockNumber
scan_stretch(Vacuum *vacuum, BlockNumber from)
{
	BlockStream *stream =
		block_stream_begin(vacuum->table, vacuum->strategy, skipper_next_block, vacuum);
	BlockNumber next = from;

	report_phase(vacuum, PROGRESS_VACUUM_PHASE_SCAN_HEAP);
	for (BlockNumber read = 0; read < STRETCH_PAGES && next < vacuum->pages; read++)
	{
		Buffer buffer;

		compat_vacuum_delay();
		buffer = block_stream_read(stream);
		skipped_pages_add(vacuum, next, BufferGetBlockNumber(buffer));
		vacuum->position.block = BufferGetBlockNumber(buffer);
		next = vacuum->position.block + 1;
		visit(vacuum, buffer);

		vacuum->tally.scanned_pages++;
		pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_SCANNED, next);
		STOP_EVENT("vacuum-in-scan");
		if (round_is_full(vacuum))
			break;
	}
	block_stream_end(stream);
	batch_finish(vacuum);
	skipper_resume_at(&vacuum->skipper, next);
	page_release_map(&vacuum->map);
	return next;
}

/* Runs the other two passes too, whenever a round is full and at the end. */
void
first_pass_run(Vacuum *vacuum)
{
	BlockNumber next = 0;
	BlockNumber round_start = 0;

	pgstat_progress_update_param(PROGRESS_VACUUM_TOTAL_HEAP_BLKS, vacuum->pages);
	vacuum->needs_refreeze = refreeze_is_needed(vacuum->table);
	vacuum->batch.is_used = compact_is_usable(vacuum->table);
	skipper_begin(vacuum);
	skipped_pages_begin(vacuum);
	round_begin(vacuum);

	while (next < vacuum->pages)
	{
		next = scan_stretch(vacuum, next);
		if (next < vacuum->pages && !failsafe_check(vacuum) && !round_is_full(vacuum) &&
			vacuum->index_count > 0)
			continue;

		STOP_EVENT("vacuum-after-scan");
		round_finish(vacuum, round_start == 0, next == vacuum->pages);
		FreeSpaceMapVacuumRange(vacuum->table, round_start, next);
		round_start = next;
	}
	if (vacuum->needs_refreeze || vacuum->batch.raised_at != InvalidXLogRecPtr)
		refreeze_clear_flag(vacuum->table);
	pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_VACUUMED, vacuum->pages);
}
