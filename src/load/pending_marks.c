/*
 * Pages of frozen rows that the map does not show yet; see pending_marks.h.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "compat/table.h"
#include "load/frozen_pages.h"
#include "load/pending_marks.h"

/* TOAST pages are marked after this much data, before they leave memory. */
#define TOAST_MARKING_INTERVAL ((Size) 64 * BLCKSZ)

typedef struct PendingMarks
{
	Oid table;
	SubTransactionId subxact; /* which holds the table's lock */
	BlockNumber first;		  /* InvalidBlockNumber if there are no pages */

	/*
	 * One command of the page builder wrote every page from first up to end.
	 * InvalidCommandId if that is not so.
	 */
	CommandId command;
	BlockNumber end;

	BlockNumber toast_first; /* InvalidBlockNumber if there are no chunks */
	Size toast_bytes;

	bool due; /* apply with the next load that ends */
} PendingMarks;

static HTAB *pending = NULL;

static PendingMarks *
marks_for(Relation table)
{
	Oid id = RelationGetRelid(table);
	PendingMarks *marks;
	bool found;

	if (pending == NULL)
	{
		HASHCTL layout = {.keysize = sizeof(Oid),
						  .entrysize = sizeof(PendingMarks),
						  .hcxt = TopTransactionContext};

		pending = hash_create("thermos pending marks", 16, &layout,
							  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	marks = hash_search(pending, &id, HASH_ENTER, &found);
	if (!found)
		*marks = (PendingMarks){.table = id,
								.subxact = GetCurrentSubTransactionId(),
								.first = InvalidBlockNumber,
								.command = InvalidCommandId,
								.toast_first = InvalidBlockNumber};
	return marks;
}

static BlockNumber
last_block(Relation table)
{
	BlockNumber size = RelationGetNumberOfBlocks(table);

	return size > 0 ? size - 1 : 0;
}

void
pending_marks_add_page(Relation table, BlockNumber block, CommandId command)
{
	PendingMarks *marks = marks_for(table);

	if (marks->first == InvalidBlockNumber)
		marks->command = command;
	else if (marks->command != command || marks->end != block)
		marks->command = InvalidCommandId;
	marks->first = Min(marks->first, block);
	marks->end = block + 1;
}

void
pending_marks_expect_rows(Relation table)
{
	PendingMarks *marks = marks_for(table);

	/* Heap may have added pages beyond the one that it will fill next. */
	if (marks->first == InvalidBlockNumber)
		marks->first = Min(last_block(table), RelationGetTargetBlock(table));
	marks->command = InvalidCommandId;
}

/* While the load goes on, its last TOAST page is left to be filled. */
static void
mark_toast(Relation table, PendingMarks *marks, bool load_goes_on)
{
	Relation toast = table_open(table->rd_rel->reltoastrelid, RowExclusiveLock);
	BlockNumber end =
		load_goes_on ? last_block(toast) : RelationGetNumberOfBlocks(toast);

	if (marks->toast_first < end)
		(void) frozen_pages_find_and_mark(toast, marks->toast_first, end);
	marks->toast_first = end;
	marks->toast_bytes = 0;
	table_close(toast, NoLock);
}

void
pending_marks_expect_toast(Relation table, HeapTuple tuple)
{
	PendingMarks *marks;

	if (!OidIsValid(table->rd_rel->reltoastrelid) ||
		(tuple->t_len <= TOAST_TUPLE_THRESHOLD && !HeapTupleHasExternal(tuple)))
		return;

	marks = marks_for(table);
	if (marks->toast_first == InvalidBlockNumber ||
		marks->toast_bytes >= TOAST_MARKING_INTERVAL)
		mark_toast(table, marks, true);

	/* What a pointer stands for is not known here; it is seldom under a page. */
	marks->toast_bytes += tuple->t_len + (HeapTupleHasExternal(tuple) ? BLCKSZ : 0);
}

/* Whatever else changes a page, such as a trigger, starts a new command first. */
static bool
pages_are_as_written(const PendingMarks *marks)
{
	return marks->command == GetCurrentCommandId(false) &&
		   marks->subxact == GetCurrentSubTransactionId();
}

static void
apply(Relation table, PendingMarks *marks)
{
	BlockNumber end = RelationGetNumberOfBlocks(table);
	BlockNumber unchecked = marks->first;
	BlockNumber marked = 0;

	/* Then only spare pages are left to be looked at. */
	if (pages_are_as_written(marks))
	{
		marked += frozen_pages_mark_all(table, marks->first, marks->end);
		unchecked = marks->end;
	}
	if (unchecked < end)
		marked += frozen_pages_find_and_mark(table, unchecked, end);
	frozen_pages_count(table, marked);

	if (marks->toast_first != InvalidBlockNumber &&
		OidIsValid(table->rd_rel->reltoastrelid))
		mark_toast(table, marks, false);
}

/* By now a table may have been dropped, or given another access method. */
static void
apply_each(bool only_due)
{
	HASH_SEQ_STATUS scan;
	PendingMarks *marks;

	if (pending == NULL)
		return;
	hash_seq_init(&scan, pending);
	while ((marks = hash_seq_search(&scan)) != NULL)
	{
		Relation table;

		if (only_due && !marks->due)
			continue;
		table = try_relation_open(marks->table, NoLock);
		if (table != NULL)
		{
			if (is_thermos_table(table))
				apply(table, marks);
			relation_close(table, NoLock);
		}
		hash_search(pending, &marks->table, HASH_REMOVE, NULL);
	}
}

/* Marking costs an image of the map's page, so it is done once for a load (L5). */
void
pending_marks_postpone(Relation table)
{
	PendingMarks *marks;

	if (pending == NULL)
		return;
	marks = hash_search(pending, &RelationGetRelid(table), HASH_FIND, NULL);
	if (marks != NULL)
		marks->due = true;
}

/* Also for the tables that were postponed. */
void
pending_marks_apply(Relation table)
{
	pending_marks_postpone(table);
	apply_each(true);
}

void
pending_marks_apply_all(void)
{
	apply_each(false);
}

/* Subtransactions with a later id ran inside the one that aborts. */
void
pending_marks_abort(SubTransactionId subxact)
{
	HASH_SEQ_STATUS scan;
	PendingMarks *marks;

	if (pending == NULL)
		return;
	hash_seq_init(&scan, pending);
	while ((marks = hash_seq_search(&scan)) != NULL)
		if (marks->subxact >= subxact)
			hash_search(pending, &marks->table, HASH_REMOVE, NULL);
}

/* The memory goes with the transaction's. */
void
pending_marks_reset(void)
{
	pending = NULL;
}
