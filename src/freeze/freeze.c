/*
 * Freezing and marking a page with stock records.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "compat/vacuum_page.h"
#include "freeze/freeze.h"

bool thermos_eager_freeze = true;

/*
 * XLogCheckBufferNeedsBackup() alone will not do: it answers as of this
 * process's last record, which may be older than the last checkpoint.
 */
bool
freeze_needs_no_image(Relation table, Buffer buffer)
{
	return !RelationNeedsWAL(table) ||
		   PageGetLSN(BufferGetPage(buffer)) > GetRedoRecPtr() ||
		   (!fullPageWrites && !XLogCheckBufferNeedsBackup(buffer));
}

bool
freeze_is_free(Relation table, Buffer buffer, const PageSurvey *survey, uint8 map_bits)
{
	if (survey->frozen || !survey->visible || !survey->freezable)
		return false;

	/* Where hints are logged, marking the page takes the image anyway. */
	if (XLogHintBitIsNeeded() && map_bits == 0 && survey_is_all_visible(survey))
		return true;
	return freeze_needs_no_image(table, buffer);
}

static void
survey_again(Relation table, Buffer buffer, const Cutoffs *cutoffs, PageSurvey *survey)
{
	OffsetNumber offset;

	survey_page(table, buffer, cutoffs, survey, &offset);
}

int
freeze_whole_page(Relation table, Buffer buffer, const Cutoffs *cutoffs,
				  PageSurvey *survey)
{
	Cutoffs everything = *cutoffs;
	int count;

	Assert(survey->visible);
	everything.overdue = cutoffs->running;
	count = compat_freeze_page(table, buffer, &everything, survey->newest_xmin);

	if (survey->plain)
	{
		survey->frozen = true;
		survey->overdue = false;
		survey->newest_xmin = InvalidTransactionId;
		survey->oldest = cutoffs->running;
	}
	else
		survey_again(table, buffer, cutoffs, survey);
	return count;
}

int
freeze_overdue_ids(Relation table, Buffer buffer, const Cutoffs *cutoffs,
				   PageSurvey *survey)
{
	TransactionId horizon = compat_freeze_horizon(cutoffs);
	int count;

	Assert(survey->removable == 0);
	if (survey->visible && TransactionIdPrecedes(survey->newest_xmin, horizon))
		horizon = survey->newest_xmin;
	count = compat_freeze_page(table, buffer, cutoffs, horizon);
	survey_again(table, buffer, cutoffs, survey);
	return count;
}

/*
 * A marked page whose versions look too young is no fault: the horizon that
 * vacuum computes can step back.
 */
uint8
freeze_check_map(Relation table, Buffer buffer, Buffer *map, const PageSurvey *survey)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	uint8 bits = visibilitymap_get_status(table, block, map);

	if (PageIsAllVisible(page) ? survey->dead_count == 0 : bits == 0)
		return bits;

	ereport(WARNING, (errcode(ERRCODE_DATA_CORRUPTED),
					  errmsg("page %u of table \"%s\" was wrongly marked all-visible",
							 block, RelationGetRelationName(table)),
					  errdetail("The mark has been removed.")));
	PageClearAllVisible(page);
	MarkBufferDirty(buffer);
	visibilitymap_clear(table, block, *map, VISIBILITYMAP_VALID_BITS);
	return 0;
}

uint8
freeze_set_map(Relation table, Buffer buffer, Buffer map, const PageSurvey *survey,
			   uint8 map_bits)
{
	Page page = BufferGetPage(buffer);
	uint8 bits = survey->frozen ? VISIBILITYMAP_VALID_BITS : VISIBILITYMAP_ALL_VISIBLE;

	if (!survey_is_all_visible(survey) || (bits & ~map_bits) == 0)
		return 0;

	START_CRIT_SECTION();
	MarkBufferDirty(buffer);

	/* Whoever added this page never logged it, and redo cannot mark nothing. */
	if (RelationNeedsWAL(table) && PageGetLSN(page) == InvalidXLogRecPtr &&
		PageIsEmpty(page))
		log_newpage_buffer(buffer, true);
	PageSetAllVisible(page);
	END_CRIT_SECTION();

	visibilitymap_set(table, BufferGetBlockNumber(buffer), buffer, InvalidXLogRecPtr,
					  map, survey->newest_xmin, bits);
	return bits & ~map_bits;
}
