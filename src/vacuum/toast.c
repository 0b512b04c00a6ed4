/*
 * Freezing the new pages of a table's TOAST table, before heap vacuums that (T4).
 *
 * A TOAST table is heap's, and so is its vacuum, which VACUUM starts when the table's own has
 * ended.  That would set the pages all-visible and leave them to be frozen later, with an
 * image of each.  So we go first, and apply F1 to the pages whose chunks are all live.  Heap's
 * vacuum skips those, and does the rest: dead chunks, the index and relfrozenxid.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/visibilitymap.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"

#include "common/asserts.h"
#include "freeze/freeze.h"
#include "settle/toast.h"
#include "stats/counters.h"
#include "stats/savings.h"
#include "vacuum/toast.h"

#define TOAST_LOCK ShareUpdateExclusiveLock

/*
 * If every snapshot sees all of the page, set it all-visible, and first freeze it if that
 * costs no image.  Returns the bits that the page gained.  The caller holds its exclusive
 * lock, and has pinned its page of the map.
 */
static uint8
finish_page(Relation owner, Relation toast, Buffer buffer, Buffer *map,
			const Cutoffs *cutoffs)
{
	Page page = BufferGetPage(buffer);
	PageSurvey survey;
	OffsetNumber offset;
	uint8 map_bits;

	Assert(buffer_is_locked_exclusively(buffer));

	/* Heap must prune a page with deleted chunks.  Our hint bits would only add a write. */
	if (PageIsEmpty(page) || TransactionIdIsValid(((PageHeader) page)->pd_prune_xid))
		return 0;
	survey_page(toast, buffer, cutoffs, &survey, &offset);
	if (!survey_is_all_visible(&survey) || survey.overdue)
		return 0;

	map_bits = freeze_check_map(toast, buffer, map, &survey);
	if (freeze_is_free(toast, buffer, &survey, map_bits))
	{
		uint64 start = savings_wal_so_far();
		int count = freeze_whole_page(toast, buffer, cutoffs, &survey);

		savings_charge_headers(owner, start, count);
	}
	return freeze_set_map(toast, buffer, *map, &survey, map_bits);
}

/* Returns the number of pages frozen. */
static int64
visit_new_pages(const VacuumRun *vacuum, Relation toast)
{
	IdPair oldest = {toast->rd_rel->relfrozenxid, toast->rd_rel->relminmxid};
	Cutoffs cutoffs = {
		.table = oldest, .overdue = oldest, .running = vacuum->cutoffs.running};
	BlockNumber pages = RelationGetNumberOfBlocks(toast);
	Buffer map = InvalidBuffer;
	int64 frozen = 0;

	for (BlockNumber block = 0; block < pages; block++)
	{
		Buffer buffer;
		uint8 gained;
		Size space;

		if (VM_ALL_VISIBLE(toast, block, &map) ||
			toast_page_is_left_to_heap(toast, block))
			continue;
		compat_vacuum_delay();
		visibilitymap_pin(toast, block, &map);
		buffer = ReadBufferExtended(toast, MAIN_FORKNUM, block, RBM_NORMAL,
									vacuum->strategy);
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		gained = finish_page(vacuum->table, toast, buffer, &map, &cutoffs);
		space = PageGetHeapFreeSpace(BufferGetPage(buffer));
		UnlockReleaseBuffer(buffer);

		/* Heap's vacuum will skip the page, and so never record this. */
		if (gained != 0)
			RecordPageWithFreeSpace(toast, block, space);
		frozen += (gained & VISIBILITYMAP_ALL_FROZEN) != 0;
	}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	return frozen;
}

/*
 * Autovacuum takes a TOAST table as a job of its own, and does not ask for it here.  Nor is
 * anything to be gained where heap's vacuum will read and freeze these pages anyway.
 */
void
toast_freeze_early(const VacuumRun *vacuum)
{
	Oid toast_id = vacuum->table->rd_rel->reltoastrelid;
	Relation toast;

	Assert(CheckRelationLockedByMe(vacuum->table, ShareUpdateExclusiveLock, true));

	if (!OidIsValid(toast_id) ||
		(vacuum->params->options & VACOPT_PROCESS_TOAST) == 0 ||
		!thermos_eager_freeze || vacuum->aggressive || vacuum->failsafe)
		return;
	if (!ConditionalLockRelationOid(toast_id, TOAST_LOCK))
		return;

	toast = table_open(toast_id, NoLock);
	counters_add(vacuum->table, COUNT_PAGES_FROZEN_BY_VACUUM,
				 visit_new_pages(vacuum, toast));
	table_close(toast, TOAST_LOCK);
}
