/*
 * Freezing a page and setting its visibility map bits, with stock records (F1).
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "common/asserts.h"
#include "compat/vacuum_page.h"
#include "freeze/freeze.h"
#include "freeze/map_image.h"

bool thermos_eager_freeze = true;

/*
 * XLogCheckBufferNeedsBackup() alone will not do: it answers as of this
 * process's last record, which may be older than the last checkpoint.
 */
bool
freeze_needs_no_image(Relation table, Buffer buffer)
{
	Assert(buffer_is_locked_exclusively(buffer));

	return !RelationNeedsWAL(table) ||
		   PageGetLSN(BufferGetPage(buffer)) > GetRedoRecPtr() ||
		   (!fullPageWrites && !XLogCheckBufferNeedsBackup(buffer));
}

bool
freeze_is_free(Relation table, Buffer buffer, const PageSurvey *survey, uint8 map_bits)
{
	if (survey->frozen || !survey->visible || !survey->freezable)
		return false;

	/* Where hints are logged, setting the page all-visible logs an image anyway. */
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

/* Freeze every tuple, however young.  Every snapshot must see them all. */
int
freeze_whole_page(Relation table, Buffer buffer, const Cutoffs *cutoffs,
				  PageSurvey *survey)
{
	Cutoffs everything = *cutoffs;
	int count;

	Assert(buffer_is_locked_exclusively(buffer));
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

/* Freeze only what heap's vacuum would have to.  The page has been pruned. */
int
freeze_overdue_ids(Relation table, Buffer buffer, const Cutoffs *cutoffs,
				   PageSurvey *survey)
{
	TransactionId horizon = compat_freeze_horizon(cutoffs);
	int count;

	Assert(buffer_is_locked_exclusively(buffer));
	Assert(survey->removable == 0);
	if (survey->visible && TransactionIdPrecedes(survey->newest_xmin, horizon))
		horizon = survey->newest_xmin;
	count = compat_freeze_page(table, buffer, cutoffs, horizon);
	survey_again(table, buffer, cutoffs, survey);
	return count;
}

/*
 * Return the page's visibility map bits, after clearing any that cannot be true: the
 * page lacks its all-visible flag, or has a dead item.
 *
 * Tuples that look too young for an all-visible page are not such a case, because the
 * horizon that vacuum computes can move backwards.
 */
uint8
freeze_check_map(Relation table, Buffer buffer, Buffer *map, const PageSurvey *survey)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	uint8 bits = visibilitymap_get_status(table, block, map);

	Assert(buffer_is_locked_exclusively(buffer));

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

/*
 * Set the page's all-visible flag and visibility map bits, as far as the survey allows.
 * map_bits are those that it has already, and the result is those that it gained. map
 * is the pinned page of the map that covers it.
 */
uint8
freeze_set_map(Relation table, Buffer buffer, Buffer map, const PageSurvey *survey,
			   uint8 map_bits)
{
	Page page = BufferGetPage(buffer);
	uint8 bits = survey->frozen ? VISIBILITYMAP_VALID_BITS : VISIBILITYMAP_ALL_VISIBLE;

	Assert(buffer_is_locked_exclusively(buffer));

	if (!survey_is_all_visible(survey) || (bits & ~map_bits) == 0)
		return 0;

	Assert(visibilitymap_pin_ok(BufferGetBlockNumber(buffer), map));
	map_image_shorten(table, map);
	START_CRIT_SECTION();
	MarkBufferDirty(buffer);

	/*
	 * Whoever added this page never logged it, so redo would find no page to set
	 * all-visible.
	 */
	if (RelationNeedsWAL(table) && PageGetLSN(page) == InvalidXLogRecPtr &&
		PageIsEmpty(page))
		log_newpage_buffer(buffer, true);
	PageSetAllVisible(page);
	END_CRIT_SECTION();

	visibilitymap_set(table, BufferGetBlockNumber(buffer), buffer, InvalidXLogRecPtr,
					  map, survey->newest_xmin, bits);
	return bits & ~map_bits;
}
