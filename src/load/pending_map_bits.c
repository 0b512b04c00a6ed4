/*
 * Pages of frozen rows that the map does not show yet; see pending_map_bits.h.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "common/state.h"
#include "common/table.h"
#include "compat/file.h"
#include "load/frozen_pages.h"
#include "load/pending_map_bits.h"
#include "stats/savings.h"

/* Pages that heap fills get their bits after this many, before they leave memory. */
#define PAGES_BETWEEN_VISITS 64

/* These hang on the FileState of the file that has the pages. */
typedef struct PendingMapBits
{
	FileState *owner;
	Oid table;
	BlockNumber first; /* InvalidBlockNumber if there are no pages */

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
} PendingMapBits;

static PendingMapBits *
bits_for(Relation table)
{
	FileState *state = file_state(compat_file_of(table));

	if (state->map_bits == NULL)
	{
		PendingMapBits *bits = MemoryContextAlloc(TopTransactionContext, sizeof(*bits));

		*bits = (PendingMapBits){.owner = state,
								 .table = RelationGetRelid(table),
								 .first = InvalidBlockNumber,
								 .command = InvalidCommandId,
								 .toast_first = InvalidBlockNumber};
		file_state_add_map_bits(state, bits);
	}
	return state->map_bits;
}

static PendingMapBits *
existing_bits_for(Relation table)
{
	FileState *state;

	if (dlist_is_empty(&files_with_map_bits))
		return NULL;
	state = file_state_find(compat_file_of(table));
	return state != NULL ? state->map_bits : NULL;
}

static BlockNumber
last_block(Relation table)
{
	BlockNumber size = RelationGetNumberOfBlocks(table);

	return size > 0 ? size - 1 : 0;
}

/*
 * Can nothing have changed the run's pages since they were filled?  Whatever changes a
 * page starts a new command first, except perhaps a trigger that is written in C.
 */
static bool
run_is_as_written(Relation table, const PendingMapBits *bits)
{
	return bits->command == GetCurrentCommandId(false) &&
		   bits->owner->map_bits_subxact == GetCurrentSubTransactionId() &&
		   table->trigdesc == NULL;
}

/*
 * Set the bits of the pending pages before end.  Only those outside the run are read.
 */
static void
set_table_map(Relation table, PendingMapBits *bits, BlockNumber end)
{
	uint64 start = savings_wal_so_far();
	BlockNumber pages_set = 0;

	if (run_is_as_written(table, bits))
	{
		BlockNumber run_end = Min(bits->run_end, end);
		BlockNumber run_first = Min(bits->run_first, run_end);

		pages_set += frozen_pages_find_and_set_map(table, bits->first, run_first);
		pages_set += frozen_pages_set_map(table, run_first, run_end);
		bits->first = run_end;
	}
	pages_set += frozen_pages_find_and_set_map(table, bits->first, end);
	frozen_pages_count(table, pages_set);
	savings_charge(table, start);
	bits->first = end;
	bits->command = InvalidCommandId;
}

void
pending_map_bits_add_page(Relation table, BlockNumber block, CommandId command)
{
	PendingMapBits *bits = bits_for(table);

	if (bits->command != command || bits->run_end != block)
	{
		bits->command = command;
		bits->run_first = block;
	}
	bits->run_end = block + 1;
	bits->first = Min(bits->first, block);
}

/* Heap takes the all-visible flag off a page that it adds to, so the run ends here. */
void
pending_map_bits_expect_rows(Relation table)
{
	PendingMapBits *bits = bits_for(table);
	BlockNumber next = RelationGetTargetBlock(table);

	if (next == InvalidBlockNumber)
		next = last_block(table);
	bits->first = Min(bits->first, next);
	if (next - bits->first >= PAGES_BETWEEN_VISITS)
		set_table_map(table, bits, next);
	bits->command = InvalidCommandId;
}

void
pending_map_bits_expect_unfrozen(Relation table)
{
	PendingMapBits *bits = existing_bits_for(table);

	if (bits != NULL)
		bits->command = InvalidCommandId;
}

/* While the load goes on, its last TOAST page is left to be filled. */
static void
set_toast_map(Relation table, PendingMapBits *bits, bool load_goes_on)
{
	Relation toast = table_open(table->rd_rel->reltoastrelid, RowExclusiveLock);
	BlockNumber end =
		load_goes_on ? last_block(toast) : RelationGetNumberOfBlocks(toast);
	uint64 start = savings_wal_so_far();

	(void) frozen_pages_find_and_set_map(toast, bits->toast_first, end);
	savings_charge(table, start);
	bits->toast_first = end;
	bits->toast_bytes = 0;
	table_close(toast, NoLock);
}

void
pending_map_bits_expect_toast(Relation table, HeapTuple tuple)
{
	PendingMapBits *bits;

	if (!OidIsValid(table->rd_rel->reltoastrelid) ||
		(tuple->t_len <= TOAST_TUPLE_THRESHOLD && !HeapTupleHasExternal(tuple)))
		return;

	bits = bits_for(table);
	if (bits->toast_first == InvalidBlockNumber ||
		bits->toast_bytes >= (Size) PAGES_BETWEEN_VISITS * BLCKSZ)
		set_toast_map(table, bits, true);

	/* What a pointer stands for is not known here; it is seldom under a page. */
	bits->toast_bytes += tuple->t_len + (HeapTupleHasExternal(tuple) ? BLCKSZ : 0);
}

/*
 * Set the remaining bits.  By now the table may have been dropped, or given another
 * file.
 */
static void
apply(PendingMapBits *bits)
{
	Relation table = try_relation_open(bits->table, NoLock);

	if (table == NULL)
		return;
	if (is_thermos_table(table) &&
		file_state_find(compat_file_of(table)) == bits->owner)
	{
		set_table_map(table, bits, RelationGetNumberOfBlocks(table));
		if (bits->toast_first != InvalidBlockNumber)
			set_toast_map(table, bits, false);
	}
	relation_close(table, NoLock);
}

/* Applies and forgets those that are due, or all. */
static void
apply_each(bool only_due)
{
	dlist_mutable_iter iterator;

	dlist_foreach_modify(iterator, &files_with_map_bits)
	{
		FileState *state = dlist_container(FileState, map_bits_link, iterator.cur);

		if (only_due && !state->map_bits->due)
			continue;
		apply(state->map_bits);
		file_state_drop_map_bits(state);
	}
}

/*
 * Leave the table's bits until the next load ends.  Setting them costs an image of the
 * map's page, so it should happen only once for a load (L5).
 */
void
pending_map_bits_postpone(Relation table)
{
	PendingMapBits *bits = existing_bits_for(table);

	if (bits != NULL)
		bits->due = true;
}

/* Also for the tables that were postponed. */
void
pending_map_bits_apply(Relation table)
{
	pending_map_bits_postpone(table);
	apply_each(true);
}

void
pending_map_bits_apply_all(void)
{
	apply_each(false);
}

/* The table's frozen rows are gone, or no longer frozen. */
void
pending_map_bits_forget(Relation table)
{
	PendingMapBits *bits = existing_bits_for(table);

	if (bits != NULL)
		file_state_drop_map_bits(bits->owner);
}
