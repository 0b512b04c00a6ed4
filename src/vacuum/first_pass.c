/*
 * The first pass: prune, and finish each page or gather it for a round (W13).
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "commands/progress.h"
#include "pgstat.h"

#include "common/asserts.h"
#include "common/stop_event.h"
#include "compat/block_stream.h"
#include "compat/vacuum_page.h"
#include "freeze/compact.h"
#include "freeze/freeze.h"
#include "freeze/refreeze.h"
#include "vacuum/batch.h"
#include "vacuum/first_pass.h"

/* After reading this much, look at the failsafe and publish the free space. */
#define STRETCH_PAGES ((BlockNumber) (UINT64CONST(4) * 1024 * 1024 * 1024 / BLCKSZ))

struct FirstPass
{
	VacuumRun *vacuum;
	Round *round;
	SkippedPages *skipped;
	Skipper *skipper;
	Batch *batch; /* NULL unless the compact freeze record is in use */
	Buffer map;
};

FirstPass *
first_pass_begin(VacuumRun *vacuum, Round *round, SkippedPages *skipped)
{
	FirstPass *pass = palloc0(sizeof(FirstPass));

	pass->vacuum = vacuum;
	pass->round = round;
	pass->skipped = skipped;
	pass->skipper = skipper_begin(vacuum);
	if (compact_is_usable(vacuum->table))
		pass->batch = batch_begin(vacuum, pass->skipper, &pass->map);
	return pass;
}

static void
take_survey(VacuumRun *vacuum, Buffer buffer, PageSurvey *survey)
{
	survey_page(vacuum->table, buffer, &vacuum->cutoffs, survey,
				&vacuum->position.offset);
}

static void
prune(VacuumRun *vacuum, Buffer buffer)
{
	vacuum->tally.removed +=
		compat_prune_page(vacuum->table, buffer, &vacuum->cutoffs, vacuum->visibility,
						  vacuum->index_count > 0, &vacuum->position.offset);
}

/*
 * Prune until the survey finds no removable version.  The caller holds a cleanup
 * lock.
 *
 * The page header tells of updates and deletes, but not of inserts that aborted, and
 * one can abort between any pruning and the survey.
 */
static void
prune_and_survey(VacuumRun *vacuum, Buffer buffer, PageSurvey *survey)
{
	Page page = BufferGetPage(buffer);

	Assert(buffer_is_locked_exclusively(buffer));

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
 * Lock a pinned page exclusively and survey it, and return whether it was pruned.
 *
 * Pruning needs a cleanup lock.  Only an aggressive vacuum waits for one, and only if
 * the page has ids that must be frozen.
 */
static bool
lock_and_survey(VacuumRun *vacuum, Buffer buffer, PageSurvey *survey)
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
count_page(VacuumRun *vacuum, BlockNumber block, const PageSurvey *survey)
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
		vacuum->tally.used_pages = Max(vacuum->tally.used_pages, block + 1);
}

/*
 * Do the first pass's work on one page.  The caller has pinned the buffer and not
 * locked it.  The pin is released, or handed to the batch for compact freezing.
 */
static void
visit(FirstPass *pass, Buffer buffer)
{
	VacuumRun *vacuum = pass->vacuum;
	BlockNumber block = BufferGetBlockNumber(buffer);
	PageSurvey survey;
	MapChange change;
	bool is_pruned;

	Assert(buffer_is_pinned_but_not_locked(buffer));
	Assert(block < vacuum->pages);

	visibilitymap_pin(vacuum->table, block, &pass->map);
	is_pruned = lock_and_survey(vacuum, buffer, &survey);

	/* Whoever is extending the table may be about to initialise this page. */
	if (PageIsNew(BufferGetPage(buffer)))
	{
		page_release(vacuum, buffer, true);
		return;
	}

	count_page(vacuum, block, &survey);
	if (vacuum->needs_refreeze && !VM_ALL_FROZEN(vacuum->table, block, &pass->map))
		refreeze_page(vacuum->table, buffer, &vacuum->cutoffs);
	if (vacuum->index_count == 0 && survey.dead_count > 0)
	{
		(void) freeze_check_map(vacuum->table, buffer, &pass->map, &survey);
		compat_free_items(vacuum->table, buffer, survey.dead, survey.dead_count);
		survey.dead_count = 0;
	}
	if (pass->batch != NULL && compact_suits(&survey))
	{
		batch_add(pass->batch, buffer, &survey);
		return;
	}
	change = page_freeze_and_set_map(vacuum, buffer, &pass->map, &survey, is_pruned);
	skipper_note_page(pass->skipper, change);

	if (!vacuum->vacuums_indexes)
		page_release(vacuum, buffer, true);
	else if (round_gather_page(pass->round, buffer, &survey))
		return;
	remains_add(&vacuum->remains, survey.oldest, survey.suspects);
}

/*
 * Read on from a block until the round is full, the table ends or STRETCH_PAGES have
 * been read.  Returns the block at which to go on, and leaves nothing pinned.
 */
BlockNumber
first_pass_scan(FirstPass *pass, BlockNumber from)
{
	VacuumRun *vacuum = pass->vacuum;
	BlockStream *stream = block_stream_begin(vacuum->table, vacuum->strategy,
											 skipper_next_block, pass->skipper);
	BlockNumber next = from;

	run_enter_phase(vacuum, PROGRESS_VACUUM_PHASE_SCAN_HEAP);
	for (BlockNumber read = 0; read < STRETCH_PAGES && next < vacuum->pages; read++)
	{
		Buffer buffer;

		compat_vacuum_delay();
		buffer = block_stream_read(stream);
		skipped_pages_add(pass->skipped, next, BufferGetBlockNumber(buffer));
		vacuum->position.block = BufferGetBlockNumber(buffer);
		next = vacuum->position.block + 1;
		visit(pass, buffer);

		vacuum->tally.scanned_pages++;
		pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_SCANNED, next);
		STOP_EVENT("vacuum-in-scan");
		if (round_is_full(pass->round))
			break;
	}
	block_stream_end(stream);
	if (pass->batch != NULL)
		batch_finish(pass->batch);
	skipper_resume_at(pass->skipper, next);
	page_release_map(&pass->map);
	return next;
}

/* Every page has been read or skipped, so none needs freezing again (F3). */
void
first_pass_end(FirstPass *pass)
{
	if (pass->vacuum->needs_refreeze ||
		(pass->batch != NULL && batch_has_set_refreeze_flag(pass->batch)))
		refreeze_clear_flag(pass->vacuum->table);
}
