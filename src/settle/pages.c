/*
 * Settling a range of pages (F4): freezing them and setting their visibility map bits,
 * with vacuum's functions.  Nothing is pruned, and relfrozenxid stays as it is.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/asserts.h"
#include "common/standby_exposure.h"
#include "common/stop_event.h"
#include "common/table.h"
#include "freeze/freeze.h"
#include "freeze/refreeze.h"
#include "settle/gate.h"
#include "settle/pages.h"
#include "settle/toast.h"
#include "stats/counters.h"
#include "stats/savings.h"

#define SETTLE_LOCK ShareUpdateExclusiveLock

/* How often to look at the clock, and for somebody who waits for the table. */
#define PAGES_BETWEEN_LOOKS 32

typedef struct Settler
{
	Relation table; /* whose pages these are: the owner, or its TOAST table */
	Relation owner;
	SettleJob *job;
	BufferAccessStrategy strategy;
	Cutoffs cutoffs;
	Buffer map;
} Settler;

/* Remember a page that is worth another try.  Blocks come in ascending order. */
static void
note_missed(SettleJob *job, BlockNumber block)
{
	if (!OidIsValid(job->missed.table))
		job->missed = (PageRange){
			.table = job->range.table, .first = block, .in_toast = job->range.in_toast};
	job->missed.last = block;
}

/* A page with a frozen row may have been counted as frozen ahead of vacuum already. */
static bool
is_new_page_of_table(const Settler *settler, const PageSurvey *survey, int rows_frozen)
{
	return settler->table == settler->owner && rows_frozen == survey->live;
}

/*
 * Freeze the page and set both its visibility map bits, and say whether that was done.
 * A page is settled wholly or not at all.  The caller holds its exclusive lock, and has
 * pinned its page of the map.
 */
static bool
settle_locked_page(Settler *settler, Buffer buffer)
{
	Relation table = settler->table;
	PageSurvey survey;
	OffsetNumber offset;
	uint8 map_bits;
	int rows_frozen = 0;

	Assert(buffer_is_locked_exclusively(buffer));
	Assert(buffer_is_pinned_but_not_locked(settler->map));

	/*
	 * Freezing a page that a checkpoint has passed would log an image that heap never
	 * logs.  Test that first, as even the survey would dirty the page with hint bits.
	 */
	if (PageIsEmpty(BufferGetPage(buffer)) ||
		(!XLogHintBitIsNeeded() && !freeze_needs_no_image(table, buffer)))
		return false;

	survey_page(table, buffer, &settler->cutoffs, &survey, &offset);
	if (survey.removable > 0 || survey.dead_count > 0 || survey.suspects > 0 ||
		survey.overdue)
		return false;
	if (!survey.visible || !survey.freezable)
	{
		note_missed(settler->job, BufferGetBlockNumber(buffer));
		return false;
	}

	map_bits = freeze_check_map(table, buffer, &settler->map, &survey);
	if (freeze_is_free(table, buffer, &survey, map_bits))
		rows_frozen = freeze_whole_page(table, buffer, &settler->cutoffs, &survey);
	if (!survey.frozen ||
		freeze_set_map(table, buffer, settler->map, &survey, map_bits) == 0)
		return false;

	if (map_bits == 0 && is_new_page_of_table(settler, &survey, rows_frozen))
		savings_note_frozen_page(table, BufferGetPage(buffer));
	return true;
}

static void
settle_block(Settler *settler, BlockNumber block)
{
	Relation table = settler->table;
	uint64 start = savings_wal_so_far();
	Buffer buffer;
	bool is_settled;
	Size space;

	if (settler->job->range.in_toast && toast_page_is_left_to_heap(table, block))
		return;
	visibilitymap_pin(table, block, &settler->map);
	if (VM_ALL_FROZEN(table, block, &settler->map))
		return;

	buffer =
		ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, settler->strategy);
	if (!ConditionalLockBuffer(buffer))
	{
		ReleaseBuffer(buffer);
		note_missed(settler->job, block);
		return;
	}
	is_settled = settle_locked_page(settler, buffer);
	space = PageGetHeapFreeSpace(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);

	/* Vacuum will skip the page, and so never record this. */
	if (is_settled)
		RecordPageWithFreeSpace(table, block, space);
	savings_charge(settler->owner, start);
	if (!is_settled)
		return;
	counters_add(settler->owner, COUNT_PAGES_SETTLED, 1);
	STOP_EVENT("settle-after-page");
}

static int64
pages_read_or_dirtied(void)
{
	return pgBufferUsage.shared_blks_read + pgBufferUsage.shared_blks_dirtied;
}

/* Settle pages until the range or the budget ends, or somebody waits for our locks. */
static SettleOutcome
settle_range(Settler *settler, SettleBudget *budget)
{
	PageRange *range = &settler->job->range;
	BlockNumber size = RelationGetNumberOfBlocks(settler->table);

	Assert(CheckRelationLockedByMe(settler->table, SETTLE_LOCK, false));

	for (int done = 0; range->first <= range->last && range->first < size; done++)
	{
		int64 before = pages_read_or_dirtied();

		CHECK_FOR_INTERRUPTS();
		if (budget->pages <= 0)
			return SETTLE_SPENT;
		if (done % PAGES_BETWEEN_LOOKS == 0 &&
			LockHasWaitersRelation(settler->table, SETTLE_LOCK))
			return SETTLE_TABLE_BUSY;
		if (done % PAGES_BETWEEN_LOOKS == 0 && range->in_toast &&
			LockHasWaitersRelation(settler->owner, SETTLE_LOCK))
			return SETTLE_TABLE_BUSY;
		if (done % PAGES_BETWEEN_LOOKS == 0 && settle_gate_is_wanted())
			return SETTLE_TABLE_BUSY;
		if (done % PAGES_BETWEEN_LOOKS == 0 && done > 0 &&
			GetCurrentTimestamp() >= budget->deadline)
			return SETTLE_SPENT;
		settle_block(settler, range->first++);
		budget->pages -= pages_read_or_dirtied() > before;
	}
	return SETTLE_DONE;
}

/*
 * Since its pages were noted, the table may have changed in any way, or lost its OID to
 * another.
 *
 * A table that logical decoding treats as a catalog has an older horizon than the rest,
 * and would hold up their jobs.  In a table with the refreeze flag, frozen tuples may
 * be missing from the WAL, so they must not lead to an all-frozen bit (F3).
 */
static bool
may_settle(Relation table)
{
	return is_thermos_table(table) && !RelationUsesLocalBuffers(table) &&
		   !RelationIsUsedAsCatalogTable(table) && !refreeze_is_needed(table);
}

static SettleOutcome
settle_table(Relation owner, Relation table, SettleJob *job,
			 BufferAccessStrategy strategy, SettleBudget *budget)
{
	Settler settler = {
		.table = table, .owner = owner, .job = job, .strategy = strategy};
	Cutoffs *cutoffs = &settler.cutoffs;
	SettleOutcome outcome;

	cutoffs->running.xid = GetOldestNonRemovableTransactionId(table);
	/*
	 * Ask only after taking the horizon: a standby that disconnected just before would
	 * have taken its xmin out of it.
	 */
	if (standby_is_exposed(table))
		return SETTLE_DONE;
	if (TransactionIdPrecedes(cutoffs->running.xid, job->horizon))
		return SETTLE_TOO_EARLY;
	cutoffs->running.multi = GetOldestMultiXactId();
	cutoffs->table = (IdPair){table->rd_rel->relfrozenxid, table->rd_rel->relminmxid};
	cutoffs->overdue = cutoffs->table;

	STOP_EVENT("settle-before-pages");
	outcome = settle_range(&settler, budget);
	if (BufferIsValid(settler.map))
		ReleaseBuffer(settler.map);
	return outcome;
}

/* A TOAST table is heap's, but its chunks are frozen like any rows (T4). */
static SettleOutcome
settle_toast(Relation owner, SettleJob *job, BufferAccessStrategy strategy,
			 SettleBudget *budget)
{
	Oid toast_id = owner->rd_rel->reltoastrelid;
	SettleOutcome outcome;
	Relation toast;

	if (!OidIsValid(toast_id))
		return SETTLE_DONE;
	if (!ConditionalLockRelationOid(toast_id, SETTLE_LOCK))
		return SETTLE_TABLE_BUSY;
	toast = relation_open(toast_id, NoLock);
	outcome = settle_table(owner, toast, job, strategy, budget);
	relation_close(toast, NoLock);
	return outcome;
}

/*
 * Start a transaction that, like a vacuum's, holds back no dead rows.  It still needs a
 * snapshot, which keeps pg_subtrans from being truncated under the survey.
 */
static void
begin_transaction(void)
{
	StartTransactionCommand();

	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags |= PROC_IN_VACUUM;
	ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
	LWLockRelease(ProcArrayLock);
	PushActiveSnapshot(GetTransactionSnapshot());
}

SettleOutcome
settle_pages(SettleJob *job, BufferAccessStrategy strategy, SettleBudget *budget)
{
	SettleOutcome outcome = SETTLE_TABLE_BUSY;

	Assert(!IsTransactionState());

	if (!settle_gate_enter())
		return SETTLE_TABLE_BUSY;
	begin_transaction();
	if (ConditionalLockRelationOid(job->range.table, SETTLE_LOCK))
	{
		Relation table = try_relation_open(job->range.table, NoLock);

		outcome = SETTLE_DONE;
		if (table != NULL && may_settle(table))
			outcome = job->range.in_toast ?
						  settle_toast(table, job, strategy, budget) :
						  settle_table(table, table, job, strategy, budget);
		if (table != NULL)
			relation_close(table, NoLock);
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	settle_gate_leave();
	return outcome;
}
