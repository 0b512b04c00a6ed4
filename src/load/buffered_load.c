/*
 * Loads that arrive a row at a time and need no TIDs; see buffered_load.h.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "load/buffered_load.h"
#include "load/frozen_pages.h"
#include "load/heap_path.h"
#include "load/immediate_load.h"
#include "load/page_builder.h"
#include "load/pending_marks.h"
#include "load/settings.h"

typedef struct BufferedLoad
{
	struct BufferedLoad *outer; /* a function in a load's query can start another */
	MemoryContext memory;
	Relation table;
	BulkInsertState bistate; /* tells the load's calls from any others */
	SubTransactionId subxact;
	bool frozen;
	bool buffering;
	PageBuilder builder; /* all zero if the load never was buffering */
} BufferedLoad;

BufferedLoad *buffered_loads = NULL;

static BufferedLoad *
find_load(Relation table)
{
	BufferedLoad *load = buffered_loads;

	while (load != NULL && load->table != table)
		load = load->outer;
	return load;
}

/* COPY can pass the same options, and need not say when it has finished. */
static bool
caller_needs_no_tids(Relation table, int options)
{
	return (options & TABLE_INSERT_SKIP_FSM) != 0 &&
		   table->rd_createSubid == GetCurrentSubTransactionId() &&
		   !table->rd_rel->relhasindex && table->trigdesc == NULL &&
		   calling_copy() == NULL;
}

/* The query may have used the table already, in computing the first row. */
static bool
is_untouched(Relation table)
{
	return table->rd_refcnt == 1 && RelationGetNumberOfBlocks(table) == 0;
}

static BufferedLoad *
begin_load(Relation table, CommandId command, int options, BulkInsertState bistate)
{
	MemoryContext memory = AllocSetContextCreate(TopTransactionContext, "thermos load",
												 ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	BufferedLoad *load = palloc(sizeof(BufferedLoad));
	bool asked = (options & TABLE_INSERT_FROZEN) != 0;

	*load = (BufferedLoad){.outer = buffered_loads,
						   .memory = memory,
						   .table = table,
						   .bistate = bistate,
						   .subxact = GetCurrentSubTransactionId()};
	if (is_untouched(table))
	{
		load->frozen = asked && thermos_freeze_on_load;
		load->buffering = page_builder_can_write(table, options);
	}

	/* The caller frees its own ring of buffers before it says that it has finished. */
	if (load->buffering)
		page_builder_init(&load->builder, table, command,
						  TABLE_INSERT_SKIP_FSM |
							  (load->frozen ? TABLE_INSERT_FROZEN : 0),
						  GetAccessStrategy(BAS_BULKWRITE), PAGE_BUILDER_MAX_PAGES);

	MemoryContextSwitchTo(caller);
	buffered_loads = load;
	return load;
}

static void
insert_unbuffered(BufferedLoad *load, TupleTableSlot *slot, CommandId command,
				  int options)
{
	options &= ~TABLE_INSERT_FROZEN;
	if (load->frozen)
		heap_path_insert_frozen(load->table, &slot, 1, command, options, load->bistate);
	else
		heap_path_insert(load->table, slot, command, options, load->bistate);
}

/* Returns false, having done nothing, if the row is not part of such a load. */
bool
buffered_load_insert(Relation table, TupleTableSlot *slot, CommandId command,
					 int options, BulkInsertState bistate)
{
	BufferedLoad *load = find_load(table);

	if (unlikely(load == NULL))
	{
		if (!caller_needs_no_tids(table, options))
			return false;
		load = begin_load(table, command, options, bistate);
	}
	else if (unlikely(load->bistate != bistate))
		return false;

	if (unlikely(!load->buffering))
		insert_unbuffered(load, slot, command, options);
	else if (!page_builder_add(&load->builder, slot))
		page_builder_add_toasted(&load->builder, slot);
	return true;
}

static void
forget_load(BufferedLoad *load)
{
	BufferedLoad **link = &buffered_loads;

	while (*link != load)
		link = &(*link)->outer;
	*link = load->outer;
	MemoryContextDelete(load->memory);
}

/* Some bulk insert into the table is over. */
void
buffered_load_finish(Relation table)
{
	BufferedLoad *load = find_load(table);

	/* A COPY that the load's query ran into the table would hold it open too. */
	if (load == NULL || (!load->buffering && table->rd_refcnt > 1))
		return;

	if (load->builder.table != NULL)
		page_builder_flush(&load->builder);
	forget_load(load);
}

/* Such rows can be logged only as page images, which decoding does not read. */
static void
refuse_to_lose_changes(const BufferedLoad *load)
{
	if (load->subxact != GetCurrentSubTransactionId() &&
		!row_queue_is_empty(&load->builder.queue) &&
		RelationIsLogicallyLogged(load->table))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_IN_USE),
			 errmsg(
				 "cannot use table \"%s\" in a subtransaction while it is being loaded",
				 RelationGetRelationName(load->table)),
			 errhint("Set thermos.batch_loads to off for this statement.")));
}

/*
 * A function in the load's query wants the table.  Make it what it would be on
 * heap, and leave the rest of the load to heap.
 *
 * The function may catch an error from here, so each step leaves a state from
 * which the load can go on, or this can be tried again.
 */
void
buffered_load_give_way(Relation table)
{
	BufferedLoad *load = find_load(table);

	if (load == NULL)
		return;

	refuse_to_lose_changes(load);
	if (load->frozen)
	{
		pending_marks_expect_rows(table);
		frozen_pages_thaw(table);
		load->frozen = load->builder.origin.frozen = false;
	}
	if (load->buffering)
		page_builder_flush(&load->builder);
	load->buffering = false;
}

void
buffered_load_check_finished(void)
{
	for (BufferedLoad *load = buffered_loads; load != NULL; load = load->outer)
		if (!row_queue_is_empty(&load->builder.queue))
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_TRANSACTION_STATE),
					 errmsg("a bulk insert into a thermos table was not finished"),
					 errdetail("Its caller did not call table_finish_bulk_insert()."),
					 errhint("Set thermos.batch_loads to off for this statement.")));
}

/* Subtransactions with a later id ran inside the one that aborts. */
void
buffered_load_abort(SubTransactionId subxact)
{
	BufferedLoad *next;

	for (BufferedLoad *load = buffered_loads; load != NULL; load = next)
	{
		next = load->outer;
		if (load->subxact >= subxact)
			forget_load(load);
	}
}

/* The memory goes with the transaction's. */
void
buffered_load_reset(void)
{
	buffered_loads = NULL;
}
