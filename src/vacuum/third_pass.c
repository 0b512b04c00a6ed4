/*
 * The third pass: free dead items, certify, then freeze and set the map (W13).
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "commands/progress.h"
#include "pgstat.h"

#include "compat/block_stream.h"
#include "compat/vacuum_page.h"
#include "debug/stop_event.h"
#include "vacuum/state.h"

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

/* Takes over the caller's pin. */
static void
finish_page(Vacuum *vacuum, Buffer buffer, bool has_candidates)
{
	PageSurvey survey;

	visibilitymap_pin(vacuum->table, BufferGetBlockNumber(buffer), &vacuum->map);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	free_gathered_items(vacuum, buffer);

	/* Freezing would erase the xmax that shows a candidate to have changed. */
	if (has_candidates)
		(void) warm_conversion_certify_page(vacuum->conversion, buffer);

	survey_page(vacuum->table, buffer, &vacuum->cutoffs, &survey,
				&vacuum->position.offset);
	page_freeze_and_mark(vacuum, buffer, &survey, false);
	remains_add(&vacuum->remains, survey.oldest, survey.suspects);
	page_release(vacuum, buffer, true);
}

void
third_pass_run(Vacuum *vacuum)
{
	RoundCursor cursor = {.round = &vacuum->round};
	BlockStream *stream = block_stream_begin(vacuum->table, vacuum->strategy,
											 next_gathered_block, &cursor);
	BlockNumber with_candidates = warm_conversion_next_block(vacuum->conversion);

	report_phase(vacuum, PROGRESS_VACUUM_PHASE_VACUUM_HEAP);
	for (Size i = 0; i < vacuum->round.block_count; i++)
	{
		BlockNumber block = vacuum->round.blocks[i];

		while (with_candidates < block)
			with_candidates = warm_conversion_next_block(vacuum->conversion);

		compat_vacuum_delay();
		vacuum->position.block = block;
		finish_page(vacuum, block_stream_read(stream), block == with_candidates);
		pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_VACUUMED, block);
		STOP_EVENT("vacuum-in-finish");
	}
	block_stream_end(stream);
	page_release_map(&vacuum->map);
}
