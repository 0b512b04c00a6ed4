/*
 * Deciding, before the table is changed, whether an update can stay in its chain.
 *
 * The cheap reasons for taking heap's path come first, so that an update which
 * WARM cannot help costs what it costs on heap.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "common/asserts.h"
#include "compat/file.h"
#include "update/insert.h"
#include "update/plan.h"
#include "warm/chain.h"
#include "warm/columns.h"
#include "warm/entry_size.h"
#include "warm/marks.h"

/* A scan walks the chain once for each of its entries, which is quadratic. */
#define LONGEST_UNPRUNABLE_CHAIN 64

Buffer warm_fetched_buffer = InvalidBuffer;

/*
 * Pin the old version's page.  The executor has as a rule just fetched that version, and
 * a buffer that is known needs no search.  A local buffer's tag could equal a shared
 * one's, so only shared buffers are tried.
 */
static Buffer
pin_page(Relation relation, BlockNumber block)
{
	if (warm_fetched_buffer > InvalidBuffer && !RelationUsesLocalBuffers(relation) &&
		ReadRecentBuffer(*compat_file_of(relation), MAIN_FORKNUM, block,
						 warm_fetched_buffer))
		return warm_fetched_buffer;
	return ReadBuffer(relation, block);
}

/*
 * Will the new version fit on the page?  WARM_PLAN_SAME_ENTRIES if it may, and
 * otherwise the reason, for the statistics.  The caller has locked the page.
 */
static WarmOutcome
room_on_page(Relation relation, Page page, HeapTuple version)
{
	TransactionId prunable = ((PageHeader) page)->pd_prune_xid;

	/* There is no telling what size TOAST will leave. */
	if (version->t_len > TOAST_TUPLE_THRESHOLD ||
		MAXALIGN(version->t_len) <= PageGetHeapFreeSpace(page))
		return WARM_PLAN_SAME_ENTRIES;

	if (TransactionIdIsNormal(prunable) &&
		!TransactionIdIsCurrentTransactionId(prunable) &&
		!GlobalVisTestIsRemovableXid(GlobalVisTestFor(relation), prunable))
		return WARM_PLAN_OLD_SNAPSHOT;
	return WARM_PLAN_PAGE_FULL;
}

/*
 * Start a plan by looking at the old version and its page.
 *
 * The outcome is WARM_PLAN_SAME_ENTRIES if warm_plan_indexes is worth calling.  In any
 * case the plan holds a pin on the page, which the caller releases.
 */
void
warm_plan_look(Relation relation, ItemPointer old_tid, HeapTuple version,
			   WarmPlan *plan)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(old_tid);
	Page page;

	*plan = (WarmPlan){.outcome = WARM_PLAN_ROW_BUSY};
	plan->buffer = pin_page(relation, ItemPointerGetBlockNumber(old_tid));
	page = BufferGetPage(plan->buffer);

	LockBuffer(plan->buffer, BUFFER_LOCK_SHARE);
	if (warm_has_version_at(page, offset))
	{
		warm_version_at(relation, plan->buffer, offset, &plan->old);
		plan->old_marks = plan->old.t_data->t_infomask2 & WARM_MARKS;
		plan->outcome = room_on_page(relation, page, version);
	}
	LockBuffer(plan->buffer, BUFFER_LOCK_UNLOCK);
}

/*
 * Is it unlikely that another transaction replaces the row before we do?
 *
 * If one does, the executor discards our new version and makes another.  Heap would
 * have run no index expression for the discarded one, so we must not raise their errors
 * for it.
 */
static bool
update_is_likely_to_stand(WarmPlan *plan, CommandId command)
{
	HeapTupleHeader old = plan->old.t_data;
	TM_Result state;
	bool likely;

	LockBuffer(plan->buffer, BUFFER_LOCK_SHARE);
	state = HeapTupleSatisfiesUpdate(&plan->old, command, plan->buffer);
	likely = state == TM_Ok ||
			 (state == TM_BeingModified && HEAP_XMAX_IS_LOCKED_ONLY(old->t_infomask) &&
			  ((old->t_infomask & HEAP_XMAX_IS_MULTI) != 0 ||
			   HEAP_XMAX_IS_KEYSHR_LOCKED(old->t_infomask) ||
			   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmax(old))));
	LockBuffer(plan->buffer, BUFFER_LOCK_UNLOCK);
	return likely;
}

/* Find the old version's root, and say whether its chain may grow. */
static WarmOutcome
room_in_chain(Relation relation, WarmPlan *plan)
{
	WarmOutcome outcome = WARM_PLAN_NEW_ENTRIES;
	WarmChain chain;

	Assert(buffer_is_pinned_but_not_locked(plan->buffer));

	LockBuffer(plan->buffer, BUFFER_LOCK_SHARE);
	plan->root = warm_chain_find(BufferGetPage(plan->buffer),
								 ItemPointerGetOffsetNumber(&plan->old.t_self), &chain);
	plan->chain_is_suspect =
		warm_chain_has_bit(BufferGetPage(plan->buffer), &chain, WARM_SUSPECT);
	if (plan->root == InvalidOffsetNumber)
		outcome = WARM_PLAN_ROW_BUSY;
	else if (chain.length > LONGEST_UNPRUNABLE_CHAIN)
	{
		HeapTupleData version;

		warm_version_at(relation, plan->buffer,
						chain.offsets[chain.length - LONGEST_UNPRUNABLE_CHAIN - 1],
						&version);
		if (warm_version_life(relation, plan->buffer, &version) != WARM_DEAD)
			outcome = WARM_PLAN_OLD_SNAPSHOT;
	}
	LockBuffer(plan->buffer, BUFFER_LOCK_UNLOCK);
	return outcome;
}

/*
 * The indexed columns whose stored bytes differ.  The whole row, column 0, always does.
 * Leaves the two versions deformed in the table's slots.
 */
static Bitmapset *
changed_columns(WarmTable *table, HeapTuple old, HeapTuple version)
{
	TupleTableSlot *before = ExecStoreHeapTuple(old, table->old_values, false);
	TupleTableSlot *after = ExecStoreHeapTuple(version, table->new_values, false);
	Bitmapset *changed = NULL;

	if (table->column_count == 0)
		return NULL;
	slot_getsomeattrs(before, table->columns[table->column_count - 1]);
	slot_getsomeattrs(after, table->columns[table->column_count - 1]);
	for (int i = 0; i < table->column_count; i++)
	{
		int n = table->columns[i] - 1;

		if (n < 0 || before->tts_isnull[n] != after->tts_isnull[n] ||
			(!before->tts_isnull[n] &&
			 !warm_same_value(TupleDescAttr(before->tts_tupleDescriptor, n),
							  before->tts_values[n], after->tts_values[n])))
			changed = bms_add_member(changed, COLUMN_MEMBER(table->columns[i]));
	}
	return changed;
}

/*
 * Flag the indexes that read a changed column, and look for a reason to take heap's
 * path that needs no entry computed.  Returns WARM_PLAN_SAME_ENTRIES if there is none.
 */
static WarmOutcome
check_changed_columns(WarmTable *table, CommandId command, WarmPlan *plan)
{
	bool computes = false;
	int plain_touched = 0;

	for (int i = 0; i < table->index_count; i++)
	{
		WarmIndex *index = &table->indexes[i];

		index->changes = bms_overlap(index->columns, plan->changed_columns);
		if (!index->changes)
			continue;
		if (index->tolerance == WARM_NOTHING)
			return WARM_PLAN_INDEX_REFUSES;
		computes |= index->computes;
		plain_touched += !index->computes;
	}
	/* If every index would get an entry anyway, WARM saves nothing. */
	if (plain_touched == table->index_count)
		return WARM_PLAN_INDEX_REFUSES;
	if (computes && !update_is_likely_to_stand(plan, command))
		return WARM_PLAN_ROW_BUSY;
	return WARM_PLAN_SAME_ENTRIES;
}

/*
 * Could a rollback discard the table's file and keep the index's, as after ALTER TABLE
 * SET TABLESPACE?  The marks would go with the table's file, and an entry that we added
 * would stay and return its row a second time.
 */
static bool
may_outlive_marks(Relation table, Relation index)
{
	return file_made_no_earlier_than(index) < file_made_no_later_than(table);
}

/* Do the two versions differ, in this index's columns, only in how values are stored? */
static bool
reads_same_values(const WarmTable *table, const WarmIndex *index, const WarmPlan *plan)
{
	TupleTableSlot *before = table->old_values;
	TupleTableSlot *after = table->new_values;
	int member = -1;

	while ((member = bms_next_member(index->columns, member)) >= 0)
	{
		int n = MEMBER_COLUMN(member) - 1;

		if (bms_is_member(member, plan->changed_columns) &&
			(before->tts_isnull[n] || after->tts_isnull[n] ||
			 TupleDescAttr(before->tts_tupleDescriptor, n)->attlen != -1 ||
			 !datum_image_eq(before->tts_values[n], after->tts_values[n], false, -1)))
			return false;
	}
	return true;
}

/* Does the predicate leave the version out before it comes to any function? */
static bool
fails_null_test(const WarmIndex *index, TupleTableSlot *version)
{
	int column = -1;

	while ((column = bms_next_member(index->requires_null, column)) >= 0)
		if (!slot_attisnull(version, column))
			return true;
	column = -1;
	while ((column = bms_next_member(index->requires_value, column)) >= 0)
		if (slot_attisnull(version, column))
			return true;
	return false;
}

/*
 * Does this index, which reads a changed column, let the update stay in its chain?
 *
 * Sets index->changes to whether it needs a new entry, and index->entry to that entry.
 * May leave the index open, for the update's end to close.
 */
static bool
ask_index(WarmTable *table, WarmIndex *index, HeapTuple version, WarmPlan *plan)
{
	bool trusted = warm_functions_are_trusted(index->vetted);
	IndexEval *eval;
	WarmEntry old_entry;
	WarmMatch match;

	Assert(index->changes && index->relation == NULL);

	/* No function, however it behaves, can give either version an entry. */
	if (!index->vetted && fails_null_test(index, table->old_values) &&
		fails_null_test(index, table->new_values))
	{
		index->changes = false;
		return true;
	}

	/*
	 * An unvetted function may have given the old version another entry than it would
	 * now.  If it gave both versions the same one now, we would keep a wrong entry.
	 */
	if (!trusted && !reads_same_values(table, index, plan))
		return false;

	/* Another value in a plain column is another entry, and the index need not be opened. */
	if (!index->computes && index->tolerance != WARM_ANY_ENTRY &&
		!reads_same_values(table, index, plan))
		return false;

	index->relation = index_open(index->oid, RowExclusiveLock);
	eval = warm_table_eval(table, index);
	warm_entry_of_version(eval, &plan->old, &old_entry);
	warm_entry_of_version(eval, version, &index->entry);
	match = warm_entry_compare(eval, index->relation, &old_entry, &index->entry);

	index->changes = match != WARM_IDENTICAL;
	if (!index->changes)
		return warm_entry_is_as_acceptable(eval, index->relation, &old_entry,
										   &index->entry);
	if (may_outlive_marks(table->relation, index->relation))
		return false;
	plan->changed_indexes++;
	plan->suspicion |= index->vetted ? WARM_SUSPECT : WARM_SUSPECT_IN_ALL;
	/* A btree cannot hold equal keys twice for one TID. */
	return match == WARM_DIFFERENT && index->tolerance == WARM_ANY_ENTRY && trusted;
}

/* Has an earlier version left an entry that equals a new one, but in other bytes? */
static bool
any_place_is_taken(WarmTable *table, WarmPlan *plan)
{
	ItemPointerData root;

	if (!plan->chain_is_suspect)
		return false;
	ItemPointerSet(&root, ItemPointerGetBlockNumber(&plan->old.t_self), plan->root);
	for (int i = 0; i < table->index_count; i++)
	{
		WarmIndex *index = &table->indexes[i];

		if (index->changes && !index->exact && index->entry.present &&
			warm_place_is_taken(table, index, &root))
			return true;
	}
	return false;
}

/* Is this value of the new version TOASTed, or so large that heap will try that? */
static bool
is_large(HeapTuple version, Datum value)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);

	return VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored) ||
		   (version->t_len > TOAST_TUPLE_THRESHOLD &&
			VARSIZE_ANY(stored) > TOAST_TUPLE_THRESHOLD / 2);
}

/*
 * Would scans have to detoast a value to recheck the new version, if it stayed in its
 * chain?  A mark does not say which index has changed, so that goes for each index that
 * computes its entry from the value.  Every read could then cost more than this update saves.
 */
static bool
recheck_would_detoast(const WarmTable *table, HeapTuple version, const WarmPlan *plan)
{
	uint16 suspicion = plan->suspicion | warm_suspicion(plan->old_marks);
	const TupleTableSlot *after = table->new_values;

	for (int i = 0; suspicion != 0 && i < table->index_count; i++)
	{
		const WarmIndex *index = &table->indexes[i];
		int member = -1;

		if (index->detoasted_columns == NULL ||
			(!index->vetted && suspicion != WARM_SUSPECT_IN_ALL))
			continue;
		while ((member = bms_next_member(index->detoasted_columns, member)) >= 0)
		{
			int n = MEMBER_COLUMN(member) - 1;

			Assert(n < after->tts_nvalid);
			if (!after->tts_isnull[n] && is_large(version, after->tts_values[n]))
				return true;
		}
	}
	return false;
}

/* Go through the reasons for taking heap's path, cheapest first. */
static WarmOutcome
decide(WarmTable *table, HeapTuple version, HeapTuple given, CommandId command,
	   WarmPlan *plan)
{
	WarmOutcome outcome;

	plan->changed_columns = changed_columns(table, &plan->old, version);
	if (plan->changed_columns == NULL)
		return WARM_PLAN_SAME_ENTRIES;

	outcome = check_changed_columns(table, command, plan);
	if (outcome != WARM_PLAN_SAME_ENTRIES)
		return outcome;

	for (int i = 0; i < table->index_count; i++)
		if (table->indexes[i].changes &&
			!ask_index(table, &table->indexes[i], given, plan))
			return WARM_PLAN_INDEX_REFUSES;
	if (recheck_would_detoast(table, version, plan))
		return WARM_PLAN_INDEX_REFUSES;
	if (plan->changed_indexes == 0)
		return WARM_PLAN_SAME_ENTRIES;
	if (plan->changed_indexes == table->index_count)
		return WARM_PLAN_INDEX_REFUSES;

	outcome = room_in_chain(table->relation, plan);
	if (outcome == WARM_PLAN_NEW_ENTRIES && any_place_is_taken(table, plan))
		return WARM_PLAN_INDEX_REFUSES;
	return outcome;
}

/*
 * Finish a plan for which warm_plan_look found room on the page.  This opens indexes
 * and runs their expressions, so no buffer lock may be held.
 *
 * version, which will be stored, shows which columns change.  New entries are computed
 * from given, as the executor would compute them (T1).
 */
void
warm_plan_indexes(WarmTable *table, HeapTuple version, HeapTuple given,
				  CommandId command, WarmPlan *plan)
{
	MemoryContext caller = MemoryContextSwitchTo(table->row_memory);

	Assert(plan->outcome == WARM_PLAN_SAME_ENTRIES && plan->old.t_data != NULL);
	Assert(no_buffer_is_locked());

	plan->outcome = decide(table, version, given, command, plan);
	MemoryContextSwitchTo(caller);
}

/*
 * Would the indexes refuse the update even if its page had room?  This goes only by the
 * columns that change, so it opens no index and runs no expression.
 */
bool
warm_plan_is_plainly_refused(const WarmTable *table, HeapTuple version, WarmPlan *plan)
{
	int plain_touched = 0;

	for (int i = 0; i < table->index_count; i++)
	{
		const WarmIndex *index = &table->indexes[i];

		if (index->computes || warm_same_columns(RelationGetDescr(table->relation),
												 &plan->old, version, index->columns))
			continue;
		if (index->tolerance != WARM_ANY_ENTRY)
			return true;
		plain_touched++;
	}
	return plain_touched > 0 && plain_touched == table->index_count;
}
