/*
 * Loads that arrive a row at a time and need no TIDs; see buffered_load.h.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "load/born_frozen.h"
#include "load/buffered_load.h"
#include "load/heap_path.h"
#include "load/immediate_load.h"
#include "load/page_builder.h"

typedef struct BufferedLoad
{
	struct BufferedLoad *outer; /* a function in a load's query can start another */
	MemoryContext memory;
	Relation table;
	BulkInsertState bistate; /* tells the load's calls from any others */
	SubTransactionId subxact;
	int options;
	bool buffering;
	bool is_small; /* so far; its rows are all queued, and the file has no stamp (L4) */
	PageBuilder builder; /* all zero if the load never was buffering */

	/* Which subtransaction has logged the builder's undecoded rows, if any has. */
	SubTransactionId decoded_in;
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

/*
 * May rows stay queued between calls (L2)?  COPY can pass the same options as the
 * callers that we mean, but it needs the TIDs and may never say that it has finished.
 */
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

	*load = (BufferedLoad){
		.outer = buffered_loads,
		.memory = memory,
		.table = table,
		.bistate = bistate,
		.subxact = GetCurrentSubTransactionId(),
		.options = thermos_freeze_on_load ? options : options & ~TABLE_INSERT_FROZEN,
		.buffering = is_untouched(table) && page_builder_can_write(table, options)};

	/* The caller frees its own ring of buffers before it says that it has finished. */
	if (load->buffering)
	{
		load->is_small = (load->options & TABLE_INSERT_FROZEN) == 0;
		page_builder_init(&load->builder, table, command,
						  load->is_small ? load->options :
										   born_frozen_prepare(table, load->options),
						  GetAccessStrategy(BAS_BULKWRITE), PAGE_BUILDER_MAX_PAGES);
		load->builder.origin.heap_logs_each = true;
	}

	MemoryContextSwitchTo(caller);
	buffered_loads = load;
	return load;
}

/*
 * Log for decoding the rows that a subtransaction wrote as page images (L2).
 *
 * They must be decoded before any change that it makes to them, and so under its xid.
 * Decoding drops them if it aborts.  They are then logged again here, before the
 * table's next change.
 */
static void
let_decoding_see_rows(BufferedLoad *load)
{
	ListCell *cell;

	if (load->builder.undecoded == NIL || load->decoded_in != InvalidSubTransactionId)
		return;
	load->decoded_in = GetCurrentSubTransactionId();
	foreach(cell, load->builder.undecoded)
		page_fill_log_for_decoding(load->table, lfirst(cell));
}

static void
insert_unbuffered(BufferedLoad *load, TupleTableSlot *slot, CommandId command)
{
	let_decoding_see_rows(load);
	heap_path_load(load->table, &slot, 1, command,
				   born_frozen_prepare(load->table, load->options), load->bistate);
}

/*
 * Queue a row of a load that has been small so far.  Once it is not, its rows are to be
 * frozen if they may be.  That is decided before the builder writes any.
 */
static void
add_to_small_load(BufferedLoad *load, TupleTableSlot *slot)
{
	PageBuilder *builder = &load->builder;
	RowQueue *queue = &builder->queue;
	bool is_queued = row_queue_add_slot(queue, slot);
	int options;

	if (is_queued && queue->tail - queue->head < LEAST_BYTES_TO_FREEZE &&
		queue->room_needed <= queue->page_room)
		return;

	options = born_frozen_prepare(load->table, load->options);
	builder->origin.frozen = (options & TABLE_INSERT_FROZEN) != 0;
	load->is_small = false;
	if (!is_queued)
		page_builder_add_toasted(builder, slot);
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
		insert_unbuffered(load, slot, command);
	else if (unlikely(load->is_small))
		add_to_small_load(load, slot);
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

/*
 * Some bulk insert into the table has ended.  If it was a buffered load, write its
 * queue.
 */
void
buffered_load_finish(Relation table)
{
	BufferedLoad *load = find_load(table);

	/* A COPY that the load's query ran into the table would hold it open too. */
	if (load == NULL || (!load->buffering && table->rd_refcnt > 1))
		return;

	let_decoding_see_rows(load);
	load->builder.skips_settling = load->is_small;
	if (load->builder.table != NULL)
		page_builder_flush(&load->builder);
	forget_load(load);
}

/*
 * A function in the load's query wants the table.  Write the queued rows, which it
 * may see, and leave the rest of the load to heap.
 *
 * The function may catch an error from here, so each step leaves a state from
 * which the load can go on, or this can be tried again.
 */
void
buffered_load_stop_buffering(Relation table)
{
	BufferedLoad *load = find_load(table);

	/* No command can begin in parallel mode, so none can see the load's rows. */
	if (load == NULL || IsInParallelMode())
		return;

	if (load->buffering)
		page_builder_flush(&load->builder);
	load->buffering = load->is_small = false;
	let_decoding_see_rows(load);
}

/* Before the commit: refuse to lose rows that are still queued. */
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

/* Discard the loads of a subtransaction that aborts.  Later ids ran inside it. */
void
buffered_load_abort(SubTransactionId subxact)
{
	BufferedLoad *next;

	for (BufferedLoad *load = buffered_loads; load != NULL; load = next)
	{
		next = load->outer;
		if (load->subxact >= subxact)
			forget_load(load);
		else if (load->decoded_in >= subxact)
			load->decoded_in = InvalidSubTransactionId;
	}
}

/* The memory goes with the transaction's. */
void
buffered_load_reset(void)
{
	buffered_loads = NULL;
}
