/*
 * Pruning and freezing one page, with the server's own WAL records.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/heapam_xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "common/asserts.h"
#include "compat/heap.h"
#include "compat/vacuum_page.h"

#if PG_VERSION_NUM >= 160000
static struct VacuumCutoffs
server_cutoffs(const Cutoffs *cutoffs)
{
	return (struct VacuumCutoffs){.relfrozenxid = cutoffs->table.xid,
								  .relminmxid = cutoffs->table.multi,
								  .OldestXmin = cutoffs->running.xid,
								  .OldestMxact = cutoffs->running.multi,
								  .FreezeLimit = cutoffs->overdue.xid,
								  .MultiXactCutoff = cutoffs->overdue.multi};
}
#endif

int
compat_prune_page(Relation table, Buffer buffer, const Cutoffs *cutoffs,
				  GlobalVisState *visibility, bool has_indexes, OffsetNumber *offset)
{
#if PG_VERSION_NUM >= 170000
	struct VacuumCutoffs theirs = server_cutoffs(cutoffs);
	PruneFreezeResult result;

	Assert(buffer_is_locked_exclusively(buffer));
	heap_page_prune_and_freeze(table, buffer, visibility,
							   has_indexes ? 0 : HEAP_PAGE_PRUNE_MARK_UNUSED_NOW,
							   &theirs, &result, PRUNE_VACUUM_SCAN, offset, NULL, NULL);
	return result.ndeleted;
#else
	int newly_dead;

	Assert(buffer_is_locked_exclusively(buffer));
	return heap_page_prune(table, buffer, cutoffs->running.xid, visibility,
						   InvalidTransactionId, 0, &newly_dead, offset);
#endif
}

static void
log_freed_items(Relation table, Buffer buffer, OffsetNumber *offsets, int count)
{
#if PG_VERSION_NUM >= 170000
	log_heap_prune_and_freeze(table, buffer, InvalidTransactionId, false,
							  PRUNE_VACUUM_CLEANUP, NULL, 0, NULL, 0, NULL, 0, offsets,
							  count);
#else
	xl_heap_vacuum record = {.nunused = count};
	XLogRecPtr lsn;

	XLogBeginInsert();
	XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
	XLogRegisterBufData(0, (char *) offsets, count * (int) sizeof(*offsets));
	XLogRegisterData((char *) &record, SizeOfHeapVacuum);
	lsn = XLogInsert(RM_HEAP2_ID, XLOG_HEAP2_VACUUM);
	PageSetLSN(BufferGetPage(buffer), lsn);
#endif
}

void
compat_free_items(Relation table, Buffer buffer, OffsetNumber *offsets, int count)
{
	Page page = BufferGetPage(buffer);

	Assert(buffer_is_locked_exclusively(buffer));

	START_CRIT_SECTION();
	for (int i = 0; i < count; i++)
	{
		Assert(ItemIdIsDead(PageGetItemId(page, offsets[i])));
		ItemIdSetUnused(PageGetItemId(page, offsets[i]));
	}
	PageTruncateLinePointerArray(page);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(table))
		log_freed_items(table, buffer, offsets, count);
	END_CRIT_SECTION();
}

bool
compat_version_is_overdue(HeapTupleHeader version, const Cutoffs *cutoffs,
						  IdPair *oldest)
{
#if PG_VERSION_NUM >= 160000
	struct VacuumCutoffs theirs = server_cutoffs(cutoffs);

	return heap_tuple_should_freeze(version, &theirs, &oldest->xid, &oldest->multi);
#else
	return heap_tuple_would_freeze(version, cutoffs->overdue.xid,
								   cutoffs->overdue.multi, &oldest->xid,
								   &oldest->multi);
#endif
}

/* The server also tracks the ids that will be left; our callers look for themselves. */
static bool
plan_freeze(HeapTupleHeader version, const Cutoffs *cutoffs, FreezePlan *plan)
{
	IdPair left = cutoffs->running;
	bool complete;

#if PG_VERSION_NUM >= 160000
	struct VacuumCutoffs theirs = server_cutoffs(cutoffs);
	HeapPageFreeze page = {.freeze_required = true,
						   .FreezePageRelfrozenXid = left.xid,
						   .FreezePageRelminMxid = left.multi,
						   .NoFreezePageRelfrozenXid = left.xid,
						   .NoFreezePageRelminMxid = left.multi};

	return heap_prepare_freeze_tuple(version, &theirs, &page, plan, &complete);
#else
	return heap_prepare_freeze_tuple(version, cutoffs->table.xid, cutoffs->table.multi,
									 cutoffs->overdue.xid, cutoffs->overdue.multi, plan,
									 &complete, &left.xid, &left.multi);
#endif
}

#if PG_VERSION_NUM < 160000
/* Redo steps back from the cutoff, so "no conflict" has to be an ancient xid. */
static TransactionId
cutoff_after(TransactionId horizon, const Cutoffs *cutoffs)
{
	TransactionId cutoff =
		TransactionIdIsValid(horizon) ? horizon : cutoffs->running.xid - (1U << 30);

	if (!TransactionIdIsNormal(cutoff))
		return FirstNormalTransactionId;
	TransactionIdAdvance(cutoff);
	return cutoff;
}
#endif

/*
 * Apply the plans and log them.  Standbys cancel the snapshots that may not see
 * horizon.
 */
static void
carry_out(Relation table, Buffer buffer, FreezePlan *plans, int count,
		  const Cutoffs *cutoffs, TransactionId horizon)
{
#if PG_VERSION_NUM >= 170000
	heap_pre_freeze_checks(buffer, plans, count);
	START_CRIT_SECTION();
	heap_freeze_prepared_tuples(buffer, plans, count);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(table))
		log_heap_prune_and_freeze(table, buffer, horizon, false, PRUNE_VACUUM_SCAN,
								  plans, count, NULL, 0, NULL, 0, NULL, 0);
	END_CRIT_SECTION();
#elif PG_VERSION_NUM >= 160000
	heap_freeze_execute_prepared(table, buffer, horizon, plans, count);
#else
	Page page = BufferGetPage(buffer);

	START_CRIT_SECTION();
	for (FreezePlan *plan = plans; plan < plans + count; plan++)
		heap_execute_freeze_tuple(
			(HeapTupleHeader) PageGetItem(page, PageGetItemId(page, plan->offset)),
			plan);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(table))
	{
		XLogRecPtr lsn = log_heap_freeze(table, buffer, cutoff_after(horizon, cutoffs),
										 plans, count);

		PageSetLSN(page, lsn);
	}
	END_CRIT_SECTION();
#endif
}

/*
 * The rows of one insert differ in nothing that freezing looks at, so they can share a
 * plan.  That saves asking the server, and the commit log, about each of them.
 */
static inline bool
freezes_alike(HeapTupleHeader a, HeapTupleHeader b)
{
	return HeapTupleHeaderGetRawXmin(a) == HeapTupleHeaderGetRawXmin(b) &&
		   a->t_infomask == b->t_infomask && a->t_infomask2 == b->t_infomask2 &&
		   version_is_untouched(a) && version_is_untouched(b);
}

/* The original plan checks its xmin in the commit log, so the copy need not. */
static inline FreezePlan
copy_of_plan(const FreezePlan *original)
{
	FreezePlan copy = *original;

#if PG_VERSION_NUM >= 160000
	copy.checkflags = 0;
#endif
	return copy;
}

int
compat_freeze_page(Relation table, Buffer buffer, const Cutoffs *cutoffs,
				   TransactionId horizon)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	FreezePlan plans[MaxHeapTuplesPerPage];
	HeapTupleHeader last_planned = NULL;
	int count = 0;

	Assert(buffer_is_locked_exclusively(buffer));

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		HeapTupleHeader version;

		if (!ItemIdIsNormal(item))
			continue;
		version = (HeapTupleHeader) PageGetItem(page, item);
		/* After a few updates, most rows of a page are still frozen and need no plan. */
		if (HeapTupleHeaderXminFrozen(version) && version_is_untouched(version))
			continue;
		if (last_planned != NULL && freezes_alike(version, last_planned))
			plans[count] = copy_of_plan(&plans[count - 1]);
		else if (!plan_freeze(version, cutoffs, &plans[count]))
			continue;
		plans[count++].offset = offset;
		last_planned = version;
	}
	if (count > 0)
		carry_out(table, buffer, plans, count, cutoffs, horizon);
	return count;
}

void
compat_restate_headers(Relation table, Buffer buffer, const OffsetNumber *offsets,
					   int count, const Cutoffs *cutoffs, TransactionId horizon)
{
	FreezePlan plans[MaxHeapTuplesPerPage];

	Assert(buffer_is_locked_exclusively(buffer));

	compat_plan_no_change(BufferGetPage(buffer), offsets, count, plans);
	carry_out(table, buffer, plans, count, cutoffs, horizon);
}

TransactionId
compat_freeze_horizon(const Cutoffs *cutoffs)
{
#if PG_VERSION_NUM >= 160000
	TransactionId horizon = cutoffs->running.xid;
#else
	TransactionId horizon = cutoffs->overdue.xid;
#endif

	TransactionIdRetreat(horizon);
	return horizon;
}
