/*
 * Probes of what vacuum and an index pass each other; see layout_probe.h.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/brin_internal.h"
#include "access/gist_private.h"
#include "commands/vacuum.h"
#include "utils/rel.h"

#include "compat/layout_probe.h"

/* Thermos allocates this.  BRIN's bulk delete does nothing else. */
static bool
index_totals_size_agrees(void)
{
	return layout_has_size(brinbulkdelete(STAND_IN(IndexVacuumInfo), NULL, NULL, NULL),
						   sizeof(IndexBulkDeleteResult));
}

/* Given totals, GiST reads no page.  It caps them at the table's, if exact. */
static bool
entries_are_capped(bool estimated)
{
	IndexVacuumInfo *info = STAND_IN(IndexVacuumInfo);
	IndexBulkDeleteResult *totals = STAND_IN(IndexBulkDeleteResult);

	info->estimated_count = estimated;
	info->num_heap_tuples = TELLTALE;
	totals->num_index_tuples = TELLTALE + 1;
	return gistvacuumcleanup(info, totals)->num_index_tuples == TELLTALE;
}

static bool
index_vacuum_agrees(void)
{
	return entries_are_capped(false) && !entries_are_capped(true);
}

static IndexBulkDeleteResult *
no_deletion(IndexVacuumInfo *info, IndexBulkDeleteResult *totals,
			IndexBulkDeleteCallback is_dead, void *state)
{
	return totals;
}

static IndexBulkDeleteResult *
no_cleanup(IndexVacuumInfo *info, IndexBulkDeleteResult *totals)
{
	return totals;
}

static IndexVacuumInfo *
idle_index_vacuum(void)
{
	IndexVacuumInfo *info = STAND_IN(IndexVacuumInfo);

	info->index = layout_stand_in_relation();
	info->index->rd_indam = STAND_IN(IndexAmRoutine);
	info->index->rd_indam->ambulkdelete = no_deletion;
	info->index->rd_indam->amvacuumcleanup = no_cleanup;
	info->message_level = LOG_SERVER_ONLY;
	return info;
}

static void
report_index_totals(void *totals)
{
	(void) vac_cleanup_one_index(idle_index_vacuum(), totals);
}

/* One more count of pages would fit in the padding, and leave the size as it is. */
static bool
index_totals_agree(void)
{
	IndexBulkDeleteResult *totals = STAND_IN(IndexBulkDeleteResult);
	const char *report;

	totals->pages_newly_deleted = 111;
	totals->pages_deleted = 222;
	totals->pages_free = 333;
	report = layout_overhear(report_index_totals, totals);
	return strstr(report, "111") != NULL && strstr(report, "222") != NULL &&
		   strstr(report, "333") != NULL;
}

#if PG_VERSION_NUM >= 170000
static void
report_dead_items(void *items)
{
	(void) vac_bulkdel_one_index(idle_index_vacuum(), NULL, NULL, items);
}

static bool
dead_item_totals_agree(void)
{
	VacDeadItemsInfo *items = STAND_IN(VacDeadItemsInfo);

	items->num_items = TELLTALE;
	return strstr(layout_overhear(report_dead_items, items), CppAsString2(TELLTALE)) !=
		   NULL;
}
#endif

const LayoutProbe layout_vacuum_probes[] = {
	{"IndexBulkDeleteResult", index_totals_size_agrees},
	{"IndexVacuumInfo", index_vacuum_agrees},
	{"IndexBulkDeleteResult", index_totals_agree},
#if PG_VERSION_NUM >= 170000
	{"VacDeadItemsInfo", dead_item_totals_agree},
#endif
	{NULL, NULL},
};
