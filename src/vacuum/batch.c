/*
 * The pages that wait for one compact freeze record (F2).
 *
 * They wait pinned, so that each is written to disk only once, and unlocked, so
 * others may change them meanwhile.  Any change to a logged table's page moves its
 * LSN.  So a page is frozen with the batch only if it has kept its LSN, and otherwise
 * on its own.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "storage/freespace.h"

#include "common/asserts.h"
#include "common/stop_event.h"
#include "freeze/compact.h"
#include "freeze/freeze.h"
#include "freeze/map_format.h"
#include "freeze/refreeze.h"
#include "vacuum/batch.h"

/* A batch pins no more than this part of shared buffers. */
#define BUFFERS_PART 32

typedef struct BatchPage
{
	Buffer buffer;
	BlockNumber block;
	XLogRecPtr lsn; /* when it was surveyed */
	Size space;
	TransactionId newest_xmin;
	uint8 map_bits;
	bool is_frozen;
} BatchPage;

struct Batch
{
	VacuumRun *vacuum;
	Skipper *skipper;
	Buffer *map;
	XLogRecPtr raised_at; /* valid once this vacuum has set the refreeze flag */
	int count;
	BatchPage pages[RECORD_MAX_PAGES];
};

/* map is the first pass's pin on the visibility map, which the batch may move. */
Batch *
batch_begin(VacuumRun *vacuum, Skipper *skipper, Buffer *map)
{
	Batch *batch = palloc0(sizeof(Batch));

	batch->vacuum = vacuum;
	batch->skipper = skipper;
	batch->map = map;
	return batch;
}

bool
batch_has_set_refreeze_flag(const Batch *batch)
{
	return batch->raised_at != InvalidXLogRecPtr;
}

/*
 * Add a page for which compact_suits() holds.  The caller has held its exclusive lock
 * since the survey.  This gives up the lock, and takes over the pin.
 */
void
batch_add(Batch *batch, Buffer buffer, const PageSurvey *survey)
{
	VacuumRun *vacuum = batch->vacuum;
	BatchPage page = {.buffer = buffer,
					  .block = BufferGetBlockNumber(buffer),
					  .lsn = PageGetLSN(BufferGetPage(buffer)),
					  .space = PageGetHeapFreeSpace(BufferGetPage(buffer)),
					  .newest_xmin = survey->newest_xmin,
					  .map_bits =
						  freeze_check_map(vacuum->table, buffer, batch->map, survey)};

	Assert(buffer_is_locked_exclusively(buffer));
	Assert(compact_suits(survey));
	Assert(batch->count == 0 || batch->pages[batch->count - 1].block < page.block);

	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (batch->count > 0 && !map_page_is_shared(batch->pages[0].block, page.block))
		batch_finish(batch);

	batch->pages[batch->count++] = page;
	if (batch->count >= Min(RECORD_MAX_PAGES, NBuffers / BUFFERS_PART))
		batch_finish(batch);
}

/*
 * Freeze and release the pages that are still as surveyed.  They are locked in
 * ascending order, as by an update that needs two pages, so that the two cannot
 * deadlock.
 */
static void
freeze_unchanged_pages(Batch *batch)
{
	VacuumRun *vacuum = batch->vacuum;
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
			vacuum->table, buffers, count, *batch->map, newest_xmin, batch->raised_at);
	for (int i = 0; i < count; i++)
		UnlockReleaseBuffer(buffers[i]);
}

/*
 * Survey and release a pinned page that has changed while it waited.  Its new dead
 * items and suspects are left for the next vacuum.
 */
static void
finish_changed_page(Batch *batch, Buffer buffer)
{
	VacuumRun *vacuum = batch->vacuum;
	MapChange change;
	PageSurvey survey;

	Assert(buffer_is_pinned_but_not_locked(buffer));

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	survey_page(vacuum->table, buffer, &vacuum->cutoffs, &survey,
				&vacuum->position.offset);
	change = page_freeze_and_set_map(vacuum, buffer, batch->map, &survey,
									 survey.removable == 0);
	skipper_note_page(batch->skipper, change);
	remains_add(&vacuum->remains, survey.oldest, 0);
	page_release(vacuum, buffer, true);
}

/* Freeze and release the waiting pages.  The caller holds no buffer lock. */
void
batch_finish(Batch *batch)
{
	VacuumRun *vacuum = batch->vacuum;

	Assert(no_buffer_is_locked());

	if (batch->count == 0)
		return;
	if (batch->raised_at == InvalidXLogRecPtr)
		batch->raised_at = refreeze_set_flag(vacuum->table);

	STOP_EVENT("vacuum-before-batch");
	visibilitymap_pin(vacuum->table, batch->pages[0].block, batch->map);
	freeze_unchanged_pages(batch);
	STOP_EVENT("vacuum-after-batch");

	for (BatchPage *page = batch->pages; page < batch->pages + batch->count; page++)
	{
		MapChange change = {page->map_bits, VISIBILITYMAP_VALID_BITS & ~page->map_bits};

		if (!page->is_frozen)
		{
			finish_changed_page(batch, page->buffer);
			continue;
		}
		vacuum->tally.frozen_pages++;
		page_count_map_bits(vacuum, change.gained);
		skipper_note_page(batch->skipper, change);
		RecordPageWithFreeSpace(vacuum->table, page->block, page->space);
	}
	batch->count = 0;
}
