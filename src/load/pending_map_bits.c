/*
 * Pages of frozen rows that the map does not show yet; see load/pending_map_bits.h.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "common/table.h"
#include "compat/load.h"
#include "load/frozen_pages.h"
#include "load/pending_map_bits.h"

/* Pages that heap fills are marked after this many, before they leave memory. */
#define MARKING_INTERVAL 64

/* For one file: a subtransaction can give the table another, and then roll back. */
typedef struct PendingMarks
{
	CompatFile file;
	Oid table;
	SubTransactionId subxact; /* which holds the table's lock */
	BlockNumber first;		  /* InvalidBlockNumber if there are no pages */

	/*
	 * The page builder wrote every page from run_first up to run_end, in this command.
	 * InvalidCommandId if there is no such run.
	 */
	CommandId command;
	BlockNumber run_first;
	BlockNumber run_end;

	BlockNumber toast_first; /* InvalidBlockNumber if there are no chunks */
	Size toast_bytes;

	bool due; /* apply with the next load that ends */
} PendingMarks;

static HTAB *pending = NULL;

static PendingMarks *
marks_for(Relation table)
{
	PendingMarks *marks;
	bool found;

	if (pending == NULL)
	{
		HASHCTL layout = {.keysize = sizeof(CompatFile),
						  .entrysize = sizeof(PendingMarks),
						  .hcxt = TopTransactionContext};

		pending = hash_create("thermos pending marks", 16, &layout,
							  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	marks = hash_search(pending, compat_file_of(table), HASH_ENTER, &found);
	if (!found)
		*marks = (PendingMarks){.file = *compat_file_of(table),
								.table = RelationGetRelid(table),
								.subxact = GetCurrentSubTransactionId(),
								.first = InvalidBlockNumber,
								.command = InvalidCommandId,
								.toast_first = InvalidBlockNumber};
	return marks;
}

static PendingMarks *
existing_marks_for(Relation table)
{
	if (pending == NULL)
		return NULL;
	return hash_search(pending, compat_file_of(table), HASH_FIND, NULL);
}

static BlockNumber
last_block(Relation table)
{
	BlockNumber size = RelationGetNumberOfBlocks(table);

	return size > 0 ? size - 1 : 0;
}

/*
 * Whatever else changes a page starts a new command first.  A trigger written in C
 * need not.
 */
static bool
run_is_as_written(Relation table, const PendingMarks *marks)
{
	return marks->command == GetCurrentCommandId(false) &&
		   marks->subxact == GetCurrentSubTransactionId() && table->trigdesc == NULL;
}

/* Marks the pending pages before end.  Only those outside the run have to be read. */
static void
mark_pages(Relation table, PendingMarks *marks, BlockNumber end)
{
	BlockNumber marked = 0;

	if (run_is_as_written(table, marks))
	{
		BlockNumber run_end = Min(marks->run_end, end);
		BlockNumber run_first = Min(marks->run_first, run_end);

		marked += frozen_pages_find_and_mark(table, marks->first, run_first);
		marked += frozen_pages_mark_all(table, run_first, run_end);
		marks->first = run_end;
	}
	marked += frozen_pages_find_and_mark(table, marks->first, end);
	frozen_pages_count(table, marked);
	marks->first = end;
	marks->command = InvalidCommandId;
}

void
pending_marks_add_page(Relation table, BlockNumber block, CommandId command)
{
	PendingMarks *marks = marks_for(table);

	if (marks->command != command || marks->run_end != block)
	{
		marks->command = command;
		marks->run_first = block;
	}
	marks->run_end = block + 1;
	marks->first = Min(marks->first, block);
}

/* Heap takes the all-visible flag off a page that it adds to, so the run ends here. */
void
pending_marks_expect_rows(Relation table)
{
	PendingMarks *marks = marks_for(table);
	BlockNumber next = RelationGetTargetBlock(table);

	if (next == InvalidBlockNumber)
		next = last_block(table);
	marks->first = Min(marks->first, next);
	if (next - marks->first >= MARKING_INTERVAL)
		mark_pages(table, marks, next);
	marks->command = InvalidCommandId;
}

void
pending_marks_expect_unfrozen(Relation table)
{
	PendingMarks *marks = existing_marks_for(table);

	if (marks != NULL)
		marks->command = InvalidCommandId;
}

/* While the load goes on, its last TOAST page is left to be filled. */
static void
mark_toast(Relation table, PendingMarks *marks, bool load_goes_on)
{
	Relation toast = table_open(table->rd_rel->reltoastrelid, RowExclusiveLock);
	BlockNumber end =
		load_goes_on ? last_block(toast) : RelationGetNumberOfBlocks(toast);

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
		marks->toast_bytes >= (Size) MARKING_INTERVAL * BLCKSZ)
		mark_toast(table, marks, true);

	/* What a pointer stands for is not known here; it is seldom under a page. */
	marks->toast_bytes += tuple->t_len + (HeapTupleHasExternal(tuple) ? BLCKSZ : 0);
}

/* By now the table may have been dropped, or given another file. */
static void
apply(PendingMarks *marks)
{
	Relation table = try_relation_open(marks->table, NoLock);

	if (table == NULL)
		return;
	if (is_thermos_table(table) &&
		compat_same_file(*compat_file_of(table), marks->file))
	{
		mark_pages(table, marks, RelationGetNumberOfBlocks(table));
		if (marks->toast_first != InvalidBlockNumber)
			mark_toast(table, marks, false);
	}
	relation_close(table, NoLock);
}

/* Applies and forgets those that are due, or all. */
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
		if (only_due && !marks->due)
			continue;
		apply(marks);
		hash_search(pending, &marks->file, HASH_REMOVE, NULL);
	}
}

/* Marking costs an image of the map's page, so it is done once for a load (L5). */
void
pending_marks_postpone(Relation table)
{
	PendingMarks *marks = existing_marks_for(table);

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

/* The table's frozen rows are gone, or no longer frozen. */
void
pending_marks_forget(Relation table)
{
	if (pending != NULL)
		hash_search(pending, compat_file_of(table), HASH_REMOVE, NULL);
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
			hash_search(pending, &marks->file, HASH_REMOVE, NULL);
}

/* The memory goes with the transaction's. */
void
pending_marks_reset(void)
{
	pending = NULL;
}
