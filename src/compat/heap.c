/*
 * The parts of heap and the relcache that WARM uses, alike in every version.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

#include "common/asserts.h"
#include "compat/heap.h"

/* Makes the relcache work the set out again. */
void
compat_forget_hot_blocking(Relation table)
{
	bms_free(compat_hot_blocking(table));
	compat_hot_blocking(table) = NULL;
#if PG_VERSION_NUM >= 160000
	table->rd_attrsvalid = false;
#endif
}

#if PG_VERSION_NUM < 160000
/*
 * This version's record cannot say "no conflict".  So name a transaction older
 * than any snapshot, yet not so old that it wraps into the future.
 */
static TransactionId
harmless_cutoff(void)
{
	TransactionId cutoff = ReadNextTransactionId() - 0x70000000;

	return Max(cutoff, FirstNormalTransactionId + 1);
}
#endif

/* Change tuple headers with a stock freeze record that cancels no standby's query. */
static void
apply_and_log(Relation table, Buffer buffer, FreezePlan *changes, int count)
{
#if PG_VERSION_NUM >= 170000
	START_CRIT_SECTION();
	heap_freeze_prepared_tuples(buffer, changes, count);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(table))
		log_heap_prune_and_freeze(table, buffer, InvalidTransactionId, false,
								  PRUNE_ON_ACCESS, changes, count, NULL, 0, NULL, 0,
								  NULL, 0);
	END_CRIT_SECTION();
#elif PG_VERSION_NUM >= 160000
	heap_freeze_execute_prepared(table, buffer, InvalidTransactionId, changes, count);
#else
	Page page = BufferGetPage(buffer);
	TransactionId cutoff = harmless_cutoff();

	START_CRIT_SECTION();
	for (int i = 0; i < count; i++)
		heap_execute_freeze_tuple(
			(HeapTupleHeader) PageGetItem(page, PageGetItemId(page, changes[i].offset)),
			&changes[i]);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(table))
	{
		XLogRecPtr lsn = log_heap_freeze(table, buffer, cutoff, changes, count);

		PageSetLSN(page, lsn);
	}
	END_CRIT_SECTION();
#endif
}

/* Plans that would leave each of these headers as it is. */
void
compat_plan_no_change(Page page, const OffsetNumber *offsets, int count,
					  FreezePlan *plans)
{
	memset(plans, 0, count * sizeof(FreezePlan));
	for (int i = 0; i < count; i++)
	{
		HeapTupleHeader header =
			(HeapTupleHeader) PageGetItem(page, PageGetItemId(page, offsets[i]));

		plans[i].offset = offsets[i];
		plans[i].xmax = HeapTupleHeaderGetRawXmax(header);
		plans[i].t_infomask = header->t_infomask;
		plans[i].t_infomask2 = header->t_infomask2;
	}
}

/*
 * Changes bits of t_infomask2, with a stock freeze record that restates the
 * rest of each header and cancels no standby query.  Needs the exclusive lock.
 */
void
compat_replace_infomask2(Relation table, Buffer buffer, const OffsetNumber *offsets,
						 int count, uint16 remove, uint16 add)
{
	FreezePlan changes[MaxHeapTuplesPerPage];

	Assert(buffer_is_locked_exclusively(buffer));
	Assert(count > 0);
	compat_plan_no_change(BufferGetPage(buffer), offsets, count, changes);
	for (int i = 0; i < count; i++)
		changes[i].t_infomask2 = (changes[i].t_infomask2 & ~remove) | add;
	apply_and_log(table, buffer, changes, count);
}

/* The same for the bits that say that xmin is frozen. */
void
compat_set_xmin_frozen(Relation table, Buffer buffer, const OffsetNumber *offsets,
					   int count, bool frozen)
{
	FreezePlan changes[MaxHeapTuplesPerPage];

	Assert(buffer_is_locked_exclusively(buffer));
	Assert(count > 0);
	compat_plan_no_change(BufferGetPage(buffer), offsets, count, changes);
	for (int i = 0; i < count; i++)
		changes[i].t_infomask = (changes[i].t_infomask & ~HEAP_XMIN_FROZEN) |
								(frozen ? HEAP_XMIN_FROZEN : 0);
	apply_and_log(table, buffer, changes, count);
}
