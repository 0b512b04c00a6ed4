/*
 * How the first and third passes leave a page.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "storage/freespace.h"

#include "common/asserts.h"
#include "common/standby_exposure.h"
#include "freeze/freeze.h"
#include "stats/savings.h"
#include "vacuum/page.h"

/* Heap's vacuum might not have frozen these versions yet, or ever. */
static int
freeze_eagerly(VacuumRun *vacuum, Buffer buffer, PageSurvey *survey)
{
	uint64 start = savings_wal_so_far();
	int count = freeze_whole_page(vacuum->table, buffer, &vacuum->cutoffs, survey);

	if (!vacuum_freezes_all(vacuum))
		savings_charge_headers(vacuum->table, start, count);
	return count;
}

/*
 * Freeze the whole page if that is cheap or some of it must be frozen anyway, and
 * otherwise only the overdue ids.  Returns the number of versions changed.
 */
static int
freeze_as_due(VacuumRun *vacuum, Buffer buffer, PageSurvey *survey, uint8 map_bits,
			  bool is_pruned)
{
	bool must = survey->overdue && is_pruned;

	/* A page that waits to be certified may well change again before that. */
	bool eager =
		thermos_eager_freeze && (survey->suspects == 0 || !vacuum->vacuums_indexes);

	/*
	 * Freezing a page cancels the same standby queries as setting it all-visible.  So
	 * it costs them nothing only on a page that heap's vacuum would set.
	 */
	if (eager && !survey_is_all_visible(survey))
		eager = survey->visible && !standby_is_exposed(vacuum->table);

	if (eager && (must ? survey->visible && survey->freezable :
						 freeze_is_free(vacuum->table, buffer, survey, map_bits)))
		return freeze_eagerly(vacuum, buffer, survey);
	if (must)
		return freeze_overdue_ids(vacuum->table, buffer, &vacuum->cutoffs, survey);
	return 0;
}

/*
 * Freeze what is due, and set the visibility map bits that the page has earned.
 *
 * The caller has held the buffer's exclusive lock since the survey, and has pinned
 * its page of the map.  Overdue ids are frozen only if the page has just been pruned.
 */
MapChange
page_freeze_and_set_map(VacuumRun *vacuum, Buffer buffer, Buffer *map,
						PageSurvey *survey, bool is_pruned)
{
	Tally *tally = &vacuum->tally;
	uint8 had;
	uint8 gained;
	int frozen;

	Assert(buffer_is_locked_exclusively(buffer));
	Assert(visibilitymap_pin_ok(BufferGetBlockNumber(buffer), *map));

	had = freeze_check_map(vacuum->table, buffer, map, survey);
	frozen = freeze_as_due(vacuum, buffer, survey, had, is_pruned);
	gained = freeze_set_map(vacuum->table, buffer, *map, survey, had);

	tally->frozen += frozen;
	tally->frozen_pages += frozen > 0;
	page_count_map_bits(vacuum, gained);
	return (MapChange){had, gained};
}

void
page_count_map_bits(VacuumRun *vacuum, uint8 gained)
{
	Tally *tally = &vacuum->tally;

	tally->newly_visible_pages += (gained & VISIBILITYMAP_ALL_VISIBLE) != 0;
	tally->newly_frozen_pages += (gained & VISIBILITYMAP_ALL_FROZEN) != 0;
}

/*
 * Give up the buffer's exclusive lock and its pin, and record its free space if
 * asked.
 */
void
page_release(VacuumRun *vacuum, Buffer buffer, bool record_space)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	Size space =
		PageIsNew(page) ? BLCKSZ - SizeOfPageHeaderData : PageGetHeapFreeSpace(page);

	Assert(buffer_is_locked_exclusively(buffer));

	UnlockReleaseBuffer(buffer);
	if (record_space)
		RecordPageWithFreeSpace(vacuum->table, block, space);
}

void
page_release_map(Buffer *map)
{
	if (BufferIsValid(*map))
		ReleaseBuffer(*map);
	*map = InvalidBuffer;
}
