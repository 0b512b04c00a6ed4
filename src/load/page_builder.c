/*
 * The page builder; see page_builder.h.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/parallel.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/freespace.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "common/asserts.h"
#include "common/stop_event.h"
#include "compat/load.h"
#include "load/page_builder.h"
#include "load/pending_map_bits.h"
#include "room/place.h"
#include "settle/settle.h"
#include "settle/toast.h"

#define SMALLEST_ROW_ROOM (MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData))

/* A page with this much free holds little but unused line pointers. */
#define AS_GOOD_AS_EMPTY (MaxHeapTupleSize - BLCKSZ / 64)

bool thermos_batch_loads = true;

/*
 * May the builder write this table?  Decoding needs a record for each row of a table
 * that it treats as a catalog, with the row's command id, so heap writes those.
 */
bool
page_builder_can_write(Relation table, int options)
{
	return thermos_batch_loads && !RelationIsUsedAsCatalogTable(table) &&
		   !IsParallelWorker() &&
		   (options & ~(TABLE_INSERT_SKIP_FSM | TABLE_INSERT_FROZEN)) == 0;
}

/* The builder queues up to about this many pages of rows, in the current context. */
void
page_builder_init(PageBuilder *builder, Relation table, CommandId command, int options,
				  BufferAccessStrategy strategy, int pages)
{
	*builder = (PageBuilder){
		.table = table,
		.origin = {GetCurrentTransactionId(), command,
				   (options & TABLE_INSERT_FROZEN) != 0},
		.reuse_space = (options & (TABLE_INSERT_SKIP_FSM | TABLE_INSERT_FROZEN)) == 0,
		.strategy = strategy,
	};
	row_queue_init(&builder->queue, table, (Size) pages * BLCKSZ);
	if (builder->reuse_space)
		builder->figure = room_figure_find(table);
}

/* Have row_written called with each row and its TID, once the row is on a page. */
void
page_builder_listen(PageBuilder *builder, RowWritten row_written, void *listener)
{
	Size most_rows = builder->queue.capacity / SMALLEST_ROW_ROOM + 1;

	builder->row_written = row_written;
	builder->listener = listener;
	builder->tids = palloc(most_rows * sizeof(ItemPointerData));
}

/*
 * Space for a copy of the next page's rows, if decoding will need one (L2).  NULL if
 * the rows' own record will serve.
 */
static UndecodedRows *
space_for_undecoded(PageBuilder *builder)
{
	MemoryContext caller;

	if (row_origin_is_current(&builder->origin) ||
		!RelationIsLogicallyLogged(builder->table))
		return NULL;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(builder->queue.memory));
	builder->undecoded = lappend(builder->undecoded, palloc0(sizeof(UndecodedRows)));
	MemoryContextSwitchTo(caller);
	return llast(builder->undecoded);
}

/* Fill a page that has room for the next row, and release its lock and pin. */
static void
fill_and_release(PageBuilder *builder, Buffer buffer)
{
	Relation table = builder->table;
	BlockNumber block = BufferGetBlockNumber(buffer);
	OffsetNumber offsets[MaxHeapTuplesPerPage];
	bool was_empty = PageGetMaxOffsetNumber(BufferGetPage(buffer)) == 0;
	Size queued = builder->queue.room_needed;
	int count = page_fill(table, buffer, &builder->queue, builder->room,
						  &builder->origin, offsets, space_for_undecoded(builder));
	bool all_visible = PageIsAllVisible(BufferGetPage(buffer));
	Size space_left = PageGetFreeSpace(BufferGetPage(buffer));

	UnlockReleaseBuffer(buffer);
	builder->uncounted_rows += count;
	if (builder->figure != NULL)
		room_note_new_rows(builder->figure, queued - builder->queue.room_needed);
	/* Later rows take the room, once these have come to rest (M6). */
	if (builder->room > 0)
		RecordPageWithFreeSpace(table, block, space_left);
	RelationSetTargetBlock(table, block);

	if (builder->tids != NULL)
		for (int i = 0; i < count; i++, builder->tid_count++)
			ItemPointerSet(&builder->tids[builder->tid_count], block, offsets[i]);

	if (!all_visible && !builder->skips_settling)
		settle_note_pages(table, block, block);
	else if (all_visible && was_empty)
		pending_map_bits_add_page(table, block, builder->origin.command);
}

/*
 * Have heap insert the next row, into this all-visible page if it can.  That clears the
 * page's bits in the map, which minor releases log in different ways.
 */
static void
insert_through_heap(PageBuilder *builder, BlockNumber block)
{
	RowQueue *queue = &builder->queue;
	QueuedRow *row = (QueuedRow *) queue->head;
	PGAlignedBlock space;
	HeapTupleData tuple;

	queued_row_to_tuple(row, &space, &tuple);
	RelationSetTargetBlock(builder->table, block);
	heap_insert(builder->table, &tuple, builder->origin.command, 0, NULL);

	queue->room_needed -= row_queue_room_for(queue, row);
	queue->head = (char *) queued_row_next(row);
	if (builder->tids != NULL)
		builder->tids[builder->tid_count++] = tuple.t_self;
	block = ItemPointerGetBlockNumber(&tuple.t_self);
	settle_note_pages(builder->table, block, block);
}

/* The free space that a page must have for the next row. */
static Size
space_wanted(const PageBuilder *builder)
{
	Size length = MAXALIGN(queued_row_length((QueuedRow *) builder->queue.head));
	Size reserve =
		RelationGetTargetPageFreeSpace(builder->table, HEAP_DEFAULT_FILLFACTOR);

	return Max(length, Min(length + reserve, AS_GOOD_AS_EMPTY));
}

/* Give rows to the page if it has room.  Returns the page to try next, if any. */
static BlockNumber
top_up_page(PageBuilder *builder, BlockNumber block)
{
	Relation table = builder->table;
	Size wanted = space_wanted(builder);
	Buffer buffer =
		ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, builder->strategy);
	Page page = BufferGetPage(buffer);
	Size free_space;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	free_space = PageIsNew(page) ? MaxHeapTupleSize : PageGetHeapFreeSpace(page);
	if (free_space >= wanted && (builder->origin.frozen || !PageIsAllVisible(page)))
	{
		fill_and_release(builder, buffer);
		return builder->reuse_space ? block : InvalidBlockNumber;
	}
	UnlockReleaseBuffer(buffer);

	if (!builder->reuse_space)
		return InvalidBlockNumber;
	if (free_space < wanted)
		return RecordAndGetPageWithFreeSpace(table, block, free_space, wanted);
	insert_through_heap(builder, block);
	return block;
}

static BlockNumber
first_page_to_try(const PageBuilder *builder)
{
	Relation table = builder->table;
	BlockNumber block = RelationGetTargetBlock(table);
	BlockNumber size;

	if (block == InvalidBlockNumber && builder->reuse_space)
		block = GetPageWithFreeSpace(table, space_wanted(builder));
	if (block != InvalidBlockNumber)
		return block;

	size = RelationGetNumberOfBlocks(table);
	return size > 0 ? size - 1 : InvalidBlockNumber;
}

/*
 * Extend the table and fill the new pages.  No page takes more than page_room of the
 * queue, so there are rows for every page that is added.
 */
static void
fill_new_pages(PageBuilder *builder, Size room_to_keep)
{
	const RowQueue *queue = &builder->queue;
	Size needed = (queue->room_needed - room_to_keep - 1) / queue->page_room + 1;
	int wanted = (int) Min(needed, PAGE_BUILDER_MAX_PAGES);
	Buffer buffers[PAGE_BUILDER_MAX_PAGES];
	int added = compat_extend_table(builder->table, builder->strategy, wanted, buffers);

	STOP_EVENT("load-extended");
	for (int used = 0; used < added; used++)
	{
		Assert(queue->room_needed > room_to_keep);

		/* Any inserter may take a page as soon as it exists. */
		LockBuffer(buffers[used], BUFFER_LOCK_EXCLUSIVE);
		if (PageIsNew(BufferGetPage(buffers[used])))
			fill_and_release(builder, buffers[used]);
		else
			UnlockReleaseBuffer(buffers[used]);
	}
}

static void
tell_listener(PageBuilder *builder)
{
	const QueuedRow *row = (QueuedRow *) builder->queue.memory;

	Assert(no_buffer_is_locked());

	for (int i = 0; i < builder->tid_count; i++, row = queued_row_next(row))
		builder->row_written(row, &builder->tids[i], builder->listener);
	builder->tid_count = 0;
}

/*
 * Add the written rows to PostgreSQL's statistics, but only from the rows' own
 * subtransaction: the counts are rolled back with whichever one adds them.
 */
static void
count_rows(PageBuilder *builder)
{
	if (builder->uncounted_rows == 0 || !row_origin_is_current(&builder->origin))
		return;
	pgstat_count_heap_insert(builder->table, builder->uncounted_rows);
	builder->uncounted_rows = 0;
}

/* Fill the table's existing pages that have room, and then new ones. */
static void
place_queued_rows(PageBuilder *builder, Size room_to_keep)
{
	const RowQueue *queue = &builder->queue;
	BlockNumber block = first_page_to_try(builder);

	Assert(no_buffer_is_locked());

	while (queue->room_needed > room_to_keep)
	{
		CHECK_FOR_INTERRUPTS();
		/* Where a table keeps room, free space does not tell which pages may be filled (M4). */
		if (block != InvalidBlockNumber && builder->figure != NULL)
			block = room_find_page_for_load(
				builder->table, builder->figure,
				queued_row_length((QueuedRow *) queue->head), &builder->room);
		if (block != InvalidBlockNumber)
			block = top_up_page(builder, block);
		else
			fill_new_pages(builder, room_to_keep);
	}

	/*
	 * Check for a conflict only now.  A SERIALIZABLE scan that began earlier has its
	 * predicate lock in place, and one that begins later meets the rows.
	 */
	CheckForSerializableConflictIn(builder->table, NULL, InvalidBlockNumber);
}

/* Write rows until those that are left need no more than room_to_keep. */
static void
write_rows(PageBuilder *builder, Size room_to_keep)
{
	if (builder->queue.room_needed > room_to_keep)
		place_queued_rows(builder, room_to_keep);
	count_rows(builder);
	tell_listener(builder);
	row_queue_compact(&builder->queue);
}

/* Rows that would leave a page partly filled stay in the queue. */
void
page_builder_write_full_pages(PageBuilder *builder)
{
	write_rows(builder, builder->queue.page_room - 1);
}

void
page_builder_flush(PageBuilder *builder)
{
	write_rows(builder, 0);
}

void
page_builder_finish(PageBuilder *builder)
{
	page_builder_flush(builder);
	row_queue_free(&builder->queue);
	if (builder->tids != NULL)
		pfree(builder->tids);
}

/*
 * Toast and queue a row that page_builder_add() refused.  Not with reuse_space, where
 * the row could go on to heap_insert(), which would toast it again.
 */
void
page_builder_add_toasted(PageBuilder *builder, TupleTableSlot *slot)
{
	Relation table = builder->table;
	int options =
		TABLE_INSERT_SKIP_FSM | (builder->origin.frozen ? TABLE_INSERT_FROZEN : 0);

	/* Decoding gives the chunks to the next record of this transaction (L3). */
	bool write_alone = RelationIsLogicallyLogged(table);
	bool is_copy;
	HeapTuple tuple = ExecFetchSlotHeapTuple(slot, true, &is_copy);
	HeapTuple toasted;

	Assert(!builder->reuse_space);

	if (write_alone)
		page_builder_flush(builder);
	if (builder->origin.frozen)
		pending_map_bits_expect_toast(table, tuple);

	toasted = heap_toast_insert_or_update(table, tuple, NULL, options);
	if (!builder->origin.frozen)
		settle_note_toast_of_row(table, tuple);
	row_queue_add_tuple(&builder->queue, toasted);
	if (toasted != tuple)
		heap_freetuple(toasted);
	if (is_copy)
		heap_freetuple(tuple);

	if (write_alone)
		page_builder_flush(builder);
	else if (row_queue_is_full(&builder->queue))
		page_builder_write_full_pages(builder);
}
