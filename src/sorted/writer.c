/*
 * Writing a store's entries to their index, from left to right (S7).
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/asserts.h"
#include "common/stop_event.h"
#include "compat/block_stream.h"
#include "compat/wait_event.h"
#include "sorted/leaf_write.h"
#include "sorted/stream.h"
#include "sorted/writer.h"
#include "stats/counters.h"

#define MOST_LEAVES_AHEAD 64

typedef struct ComingLeaves
{
	int count;
	int next;
	BlockNumber blocks[MOST_LEAVES_AHEAD];
} ComingLeaves;

/* List the children of this locked page, after the first, that the entries belong on. */
static void
list_coming_leaves(const LeafVisit *visit, Page parent, OffsetNumber first,
				   const EntryStream *stream, ComingLeaves *coming)
{
	BTPageOpaque opaque = BTPageGetOpaque(parent);
	OffsetNumber last = PageGetMaxOffsetNumber(parent);
	int passed = 0;

	/* The page may have changed since the descent.  A wrong guess costs only a read. */
	if (P_IGNORE(opaque) || opaque->btpo_level != 1)
		return;
	first = Max(first, P_FIRSTDATAKEY(opaque));

	for (OffsetNumber offset = first;
		 offset <= last && passed < stream->count && coming->count < MOST_LEAVES_AHEAD;
		 offset++)
	{
		int count = stream->count - passed;

		if (offset < last || !P_RIGHTMOST(opaque))
			count = count_entries_up_to(
				visit, stream->entries + passed, count,
				leaf_tuple_at(parent,
							  offset < last ? OffsetNumberNext(offset) : P_HIKEY));
		if (count > 0 && offset > first)
			coming->blocks[coming->count++] =
				BTreeTupleGetDownLink(leaf_tuple_at(parent, offset));
		passed += count;
	}
}

static BlockNumber
next_coming_leaf(void *state)
{
	ComingLeaves *coming = state;

	return coming->next < coming->count ? coming->blocks[coming->next++] :
										  InvalidBlockNumber;
}

/* Bring the leaves that the next entries need into memory, with the reads overlapping. */
static void
read_ahead(const LeafVisit *visit, const EntryStream *stream)
{
	Buffer buffer = _bt_getbuf(visit->index, visit->parents->bts_blkno, BT_READ);
	ComingLeaves coming = {0};
	BlockStream *leaves;

	list_coming_leaves(visit, BufferGetPage(buffer), visit->parents->bts_offset, stream,
					   &coming);
	_bt_relbuf(visit->index, buffer);
	if (coming.count < 2)
		return;

	leaves = block_stream_begin(visit->index, NULL, next_coming_leaf, &coming);
	while ((buffer = block_stream_read(leaves)) != InvalidBuffer)
		ReleaseBuffer(buffer);
	block_stream_end(leaves);
}

/* Could entries with the key of the visit's last one be on the next leaf too? */
static bool
last_key_may_go_on(const LeafVisit *visit)
{
	IndexTuple high_key = high_key_of(BufferGetPage(visit->leaf));

	return high_key != NULL && BTreeTupleGetHeapTID(high_key) != NULL &&
		   compare_keys(visit->order, visit->entries[visit->count - 1].tuple,
						high_key) == 0;
}

/*
 * Wait for any unique check of the entry's key that is under way (S3).
 *
 * A check that passed the entry's leaf before we wrote it must find the old version while we
 * are still running.  Once we have committed, it would take that for dead and allow a
 * duplicate.  Until it ends, it keeps the key's first leaf locked.
 */
static void
await_unique_checks(LeafVisit *visit, IndexTuple entry)
{
	visit_descend(visit, entry, true);
	_bt_relbuf(visit->index, visit->leaf);
}

/* Write the stream's first entry, and those that go to the same leaf, and pass over them. */
static void
write_leaf(LeafVisit *visit, EntryStream *stream)
{
	int64 reads = pgBufferUsage.shared_blks_read;
	LeafOutcome outcome;
	bool had_to_read;
	bool may_be_overlooked;
	IndexTuple high_key;

	visit_descend(visit, stream->entries[0].tuple, false);
	had_to_read = pgBufferUsage.shared_blks_read != reads;
	high_key = high_key_of(BufferGetPage(visit->leaf));

	visit->entries = stream->entries;
	visit->count = stream->count;
	if (high_key != NULL)
		visit->count = 1 + count_entries_up_to(visit, stream->entries + 1,
											   stream->count - 1, high_key);
	visit->more_may_follow = visit->count == stream->count && !stream->is_last;
	may_be_overlooked =
		visit->index->rd_index->indisunique && last_key_may_go_on(visit);
	outcome = visit_write(visit);

	/* Only we can add an entry for our row, so it is still absent without the lock. */
	if (outcome.is_blocked)
	{
		(void) _bt_doinsert(visit->index, visit->entries[outcome.written++].tuple,
							UNIQUE_CHECK_NO, visit->is_unchanged, visit->table);
		counters_add(visit->table, COUNT_ENTRIES_SORTED, 1);
	}
	if (may_be_overlooked)
		await_unique_checks(visit, visit->entries[visit->count - 1].tuple);

	stream_advance(stream, outcome.written);
	if (had_to_read && visit->parents != NULL)
		read_ahead(visit, stream);
}

static void
describe_flush(void *index)
{
	errcontext("while writing sorted entries to index \"%s\"",
			   RelationGetRelationName((Relation) index));
}

/* Any real wait, as for a read, ends this one.  So it is reported again for each leaf. */
static void
report_flush(void)
{
	static uint32 event = 0;

	if (event == 0)
		event = compat_wait_event("ThermosIndexFlush");
	pgstat_report_wait_start(event);
}

/*
 * Put every entry of the store in the index, unless it is there already.  The store does not
 * change, so this can be repeated after an error (S6).  Runs no user's code.  Leaves garbage in
 * the current memory context.
 */
void
write_store(Relation table, Relation index, const EntryStore *store, bool is_unchanged)
{
	ErrorContextCallback context = {error_context_stack, describe_flush, index};
	MemoryContext leaf_memory = AllocSetContextCreate(
		CurrentMemoryContext, "thermos leaf", 64 * 1024, 64 * 1024, 64 * 1024);
	MemoryContext caller = CurrentMemoryContext;
	EntryStream *stream;
	LeafVisit visit;

	Assert(no_buffer_is_locked());

	error_context_stack = &context;
	visit_prepare(&visit, table, index, key_order_create(index));
	visit.is_unchanged = is_unchanged;
	report_flush();
	stream = stream_open(store, visit.order);

	MemoryContextSwitchTo(leaf_memory);
	while (stream->count > 0)
	{
		report_flush();
		write_leaf(&visit, stream);
		MemoryContextReset(leaf_memory);
		STOP_EVENT("flush-after-leaf");
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	pgstat_report_wait_end();
	error_context_stack = context.previous;
}
