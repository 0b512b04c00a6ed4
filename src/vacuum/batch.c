/*
 * The pages that wait for one compact freeze record (F2).
 *
 * They wait pinned, so that each is written once, and unlocked.  Any change to a
 * logged table's page moves its LSN, so one that has kept its LSN is as surveyed.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "storage/freespace.h"

#include "common/stop_event.h"
#include "freeze/freeze.h"
#include "freeze/map_format.h"
#include "freeze/refreeze.h"
#include "vacuum/state.h"

/* A batch pins no more than this part of shared buffers. */
#define BUFFERS_PART 32

/* Takes over the pin of a page that suits, and gives up its lock. */
void
batch_add(Vacuum *vacuum, Buffer buffer, const PageSurvey *survey)
{
	Batch *batch = &vacuum->batch;
	BatchPage page = {
		.buffer = buffer,
		.block = BufferGetBlockNumber(buffer),
		.lsn = PageGetLSN(BufferGetPage(buffer)),
		.space = PageGetHeapFreeSpace(BufferGetPage(buffer)),
		.newest_xmin = survey->newest_xmin,
		.map_bits = freeze_check_map(vacuum->table, buffer, &vacuum->map, survey)};

	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (batch->count > 0 && !map_page_is_shared(batch->pages[0].block, page.block))
		batch_finish(vacuum);

	batch->pages[batch->count++] = page;
	if (batch->count >= Min(RECORD_MAX_PAGES, NBuffers / BUFFERS_PART))
		batch_finish(vacuum);
}

/* Locks in ascending order, as an update that needs two pages does. */
static void
freeze_unchanged_pages(Vacuum *vacuum)
{
	Batch *batch = &vacuum->batch;
	TransactionId newest_xmin = InvalidTransactionId;
	Buffer buffers[RECORD_MAX_PAGES];
	int count = 0;

	for (BatchPage *page = batch->pages; page < batch->pages + batch->count; page++)
	{
		LockBuffer(page->buffer, BUFFER_LOCK_EXCLUSIVE);
		page->is_frozen = PageGetLSN(BufferGetPage(page->buffer)) == page->lsn;
		if (!page->is_frozen)
		{
			LockBuffer(page->buffer, BUFFER_LOCK_UNLOCK);
			continue;
		}
		buffers[count++] = page->buffer;
		if (TransactionIdFollows(page->newest_xmin, newest_xmin))
			newest_xmin = page->newest_xmin;
	}

	if (count > 0)
		vacuum->tally.frozen += compact_freeze_pages(
			vacuum->table, buffers, count, vacuum->map, newest_xmin, batch->raised_at);
	for (int i = 0; i < count; i++)
		UnlockReleaseBuffer(buffers[i]);
}

/* Its new dead items and suspects are left for the next vacuum. */
static void
finish_changed_page(Vacuum *vacuum, Buffer buffer)
{
	PageSurvey survey;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	survey_page(vacuum->table, buffer, &vacuum->cutoffs, &survey,
				&vacuum->position.offset);
	page_freeze_and_set_map(vacuum, buffer, &survey, survey.removable == 0);
	remains_add(&vacuum->remains, survey.oldest, 0);
	page_release(vacuum, buffer, true);
}

/* Needs no buffer lock to be held. */
void
batch_finish(Vacuum *vacuum)
{
	Batch *batch = &vacuum->batch;

	if (batch->count == 0)
		return;
	if (batch->raised_at == InvalidXLogRecPtr)
		batch->raised_at = refreeze_set_flag(vacuum->table);

	STOP_EVENT("vacuum-before-batch");
	visibilitymap_pin(vacuum->table, batch->pages[0].block, &vacuum->map);
	freeze_unchanged_pages(vacuum);
	STOP_EVENT("vacuum-after-batch");

	for (BatchPage *page = batch->pages; page < batch->pages + batch->count; page++)
	{
		if (!page->is_frozen)
		{
			finish_changed_page(vacuum, page->buffer);
			continue;
		}
		vacuum->tally.frozen_pages++;
		page_count_map_bits(vacuum, page->map_bits,
							VISIBILITYMAP_VALID_BITS & ~page->map_bits);
		RecordPageWithFreeSpace(vacuum->table, page->block, page->space);
	}
	batch->count = 0;
}
