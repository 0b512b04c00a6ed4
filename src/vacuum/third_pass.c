/*
 * The third pass: free dead items, certify, then freeze and set the map (W13).
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "commands/progress.h"
#include "pgstat.h"

#include "common/stop_event.h"
#include "compat/block_stream.h"
#include "compat/vacuum_page.h"
#include "vacuum/state.h"
#include "warm/chain.h"
#include "warm/marks.h"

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
