/*
 * Giving the empty pages at a table's end back to the operating system.
 *
 * That takes AccessExclusiveLock, which vacuum never queues for, and lets go of
 * soon after somebody else does.
 */
#include "postgres.h"

#include "catalog/storage.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/stop_event.h"
#include "vacuum/truncate.h"

/* The tail must be this long, or this part of the table, to be worth the lock. */
#define WORTHWHILE_PAGES 1000
#define WORTHWHILE_PART 16

#define LOCK_TRIES 100
#define LOCK_RETRY_MS 50
#define LOCK_HOLD_MS 20

/* The kernel reads ahead only forwards, so the tail is fetched in chunks. */
#define CHUNK_PAGES 32

/* Poll for the lock: a waiting request would block every other user of the table. */
static bool
try_to_lock(Relation table)
{
	for (int tries = 0; !ConditionalLockRelation(table, AccessExclusiveLock); tries++)
	{
		if (tries == LOCK_TRIES)
			return false;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 LOCK_RETRY_MS, WAIT_EVENT_VACUUM_TRUNCATE);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

/* Even a dead item keeps its page: an index may point to it. */
static bool
has_items(VacuumRun *vacuum, BlockNumber block)
{
	Buffer buffer = ReadBufferExtended(vacuum->table, MAIN_FORKNUM, block, RBM_NORMAL,
									   vacuum->strategy);
	Page page = BufferGetPage(buffer);
	OffsetNumber offset;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	offset = PageGetMaxOffsetNumber(page);
	while (offset >= FirstOffsetNumber && !ItemIdIsUsed(PageGetItemId(page, offset)))
		offset--;
	UnlockReleaseBuffer(buffer);
	return offset >= FirstOffsetNumber;
}

/*
 * Return where the empty tail begins now, since rows may have come after the first
 * pass.  The caller holds AccessExclusiveLock.  If somebody waits for the table, this
 * stops early and sets *is_contended.
 */
static BlockNumber
find_tail(VacuumRun *vacuum, BlockNumber size, bool *is_contended)
{
	TimestampTz locked_at = GetCurrentTimestamp();

	Assert(CheckRelationLockedByMe(vacuum->table, AccessExclusiveLock, false));

	while (size > vacuum->tally.used_pages && !*is_contended)
	{
		BlockNumber chunk = size - Min(size - vacuum->tally.used_pages, CHUNK_PAGES);

		CHECK_FOR_INTERRUPTS();
		for (BlockNumber block = chunk; block < size; block++)
			(void) PrefetchBuffer(vacuum->table, MAIN_FORKNUM, block);
		for (; size > chunk; size--)
			if (has_items(vacuum, size - 1))
				return size;

		*is_contended = TimestampDifferenceExceeds(locked_at, GetCurrentTimestamp(),
												   LOCK_HOLD_MS) &&
						LockHasWaitersRelation(vacuum->table, AccessExclusiveLock);
	}
	return size;
}

/* Lock the table and cut off what is empty.  Returns whether there is more to do. */
static bool
truncate_once(VacuumRun *vacuum)
{
	BlockNumber size = vacuum->pages - vacuum->tally.truncated_pages;
	BlockNumber tail = size;
	bool is_contended = false;

	if (!try_to_lock(vacuum->table))
	{
		ereport(
			vacuum->log_level,
			(errmsg("table \"%s\" is in use, so it is not truncated", vacuum->name)));
		return false;
	}

	/* If the table has grown, its end is in use again. */
	if (RelationGetNumberOfBlocks(vacuum->table) == size)
		tail = find_tail(vacuum, size, &is_contended);
	vacuum->position.block = tail;
	if (tail < size)
		RelationTruncate(vacuum->table, tail);
	UnlockRelation(vacuum->table, AccessExclusiveLock);

	vacuum->tally.truncated_pages += size - tail;
	if (tail < size)
		ereport(vacuum->log_level,
				(errmsg("table \"%s\": truncated %u to %u pages",
						RelationGetRelationName(vacuum->table), size, tail)));
	return is_contended && tail > vacuum->tally.used_pages;
}

void
truncate_empty_tail(VacuumRun *vacuum)
{
	BlockNumber empty = vacuum->pages - vacuum->tally.used_pages;

	if (vacuum->params->truncate == VACOPTVALUE_DISABLED || vacuum->failsafe ||
		!compat_truncation_is_allowed())
		return;
	if (empty == 0 || empty < Min(WORTHWHILE_PAGES, vacuum->pages / WORTHWHILE_PART))
		return;

	run_enter_phase(vacuum, PROGRESS_VACUUM_PHASE_TRUNCATE);
	STOP_EVENT("vacuum-before-truncate");
	while (truncate_once(vacuum))
		CHECK_FOR_INTERRUPTS();
}
