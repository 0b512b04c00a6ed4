/*
 * Where held entries wait; see store.h.
 *
 * All stores share one memory context, and so one limit.  That context and their files
 * belong to the top transaction, because a subtransaction that fills memory spills the
 * entries of the statements outside it too.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/wait_event.h"

#include "sorted/sort.h"
#include "sorted/store.h"

/* A store's chunks begin small, since there may be thousands of stores. */
#define FIRST_CHUNK_SIZE ((Size) 1024)
#define LARGEST_CHUNK_SIZE ((Size) 32 * 1024)

/* Writing an index takes up to this much, however many entries it has. */
#define WRITER_MEMORY ((Size) 512 * 1024)

/* More would gain nothing, and this keeps every count within an int. */
#define MOST_MEMORY_KB (2 * 1000 * 1000)

/* All the files together take at most this many times the memory. */
#define MOST_FILE_SPACE (16 * (int64) shared_out_memory())

/* A first run that is smaller than this is not worth a file. */
#define SMALLEST_RUN ((Size) 32 * 1024)
#define SPILL_BUFFER_SIZE ((Size) 64 * 1024)

typedef struct Chunk
{
	struct Chunk *next;
	char *free; /* the tuples end here */
	char *end;
} Chunk;

#define CHUNK_HEADER_SIZE MAXALIGN(sizeof(Chunk))

bool store_memory_is_full = false;

static MemoryContext chunk_memory = NULL;
static int64 file_space = 0;
static int largest_count = 0; /* of any store; only one is sorted at a time */

/* What is left of maintenance_work_mem beside the writer. */
static Size
shared_out_memory(void)
{
	return (Size) Min(maintenance_work_mem, MOST_MEMORY_KB) * 1024 - WRITER_MEMORY;
}

/*
 * For the entries and their sort, or 0 if too little is allowed.  An eighth is left for
 * merging, and as much for the records of the tables and their runs.
 */
Size
store_memory_limit(void)
{
	return maintenance_work_mem >= 1024 ? shared_out_memory() / 4 * 3 : 0;
}

Size
store_merge_memory_limit(void)
{
	return store_memory_limit() / 6;
}

/* Give the memory back.  No store may have an entry in it. */
void
store_reset_memory(void)
{
	if (chunk_memory != NULL)
		MemoryContextDelete(chunk_memory);
	chunk_memory = NULL;
	largest_count = 0;
	store_memory_is_full = false;
}

static pg_noinline void
add_chunk(EntryStore *store, Size needed)
{
	Size size = FIRST_CHUNK_SIZE;
	Chunk *chunk;

	if (chunk_memory == NULL)
		chunk_memory =
			AllocSetContextCreate(TopTransactionContext, "thermos held entries", 0,
								  ALLOCSET_DEFAULT_INITSIZE, LARGEST_CHUNK_SIZE * 2);
	while (size < CHUNK_HEADER_SIZE + needed ||
		   (size < store->bytes / 2 && size < LARGEST_CHUNK_SIZE))
		size *= 2;

	chunk = MemoryContextAlloc(chunk_memory, size);
	*chunk = (Chunk){NULL, (char *) chunk + CHUNK_HEADER_SIZE, (char *) chunk + size};
	*(store->last != NULL ? &store->last->next : &store->first) = chunk;
	store->last = chunk;

	largest_count = Max(largest_count, store->count + (int) (size / needed));
	store_memory_is_full = MemoryContextMemAllocated(chunk_memory, false) +
							   largest_count * SORT_BYTES_PER_ENTRY >
						   store_memory_limit();
}

/* Takes a copy. */
void
store_add(EntryStore *store, IndexTuple tuple)
{
	Size size = IndexTupleSize(tuple);

	Assert(size == MAXALIGN(size));

	if (store->last == NULL || store->last->free + size > store->last->end)
		add_chunk(store, size);
	memcpy(store->last->free, tuple, size);
	store->last->free += size;
	store->bytes += size;
	store->count++;
}

/* Take back the entry that was added last, which must still be in memory. */
void
store_remove_last(EntryStore *store, Size size)
{
	Assert(store->count > 0);
	Assert(IndexTupleSize((IndexTuple) (store->last->free - size)) == size);

	store->last->free -= size;
	store->bytes -= size;
	store->count--;
}

/* A new array of the entries that are in memory, with their prefixes, and not sorted. */
SortedEntry *
store_list_entries(const EntryStore *store, KeyOrder *order)
{
	SortedEntry *entries = MemoryContextAllocHuge(CurrentMemoryContext,
												  store->count * sizeof(SortedEntry));
	SortedEntry *next = entries;

	for (Chunk *chunk = store->first; chunk != NULL; chunk = chunk->next)
	{
		SortedEntry *first = next;

		for (char *tuple = (char *) chunk + CHUNK_HEADER_SIZE; tuple < chunk->free;
			 tuple += IndexTupleSize((IndexTuple) tuple))
			(next++)->tuple = (IndexTuple) tuple;
		key_order_set_prefixes(order, 0, first, (int) (next - first));
	}
	Assert(next - entries == store->count);
	return entries;
}

/* Forget the entries that are in memory, and keep the runs. */
void
store_free_chunks(EntryStore *store)
{
	for (Chunk *chunk = store->first, *next; chunk != NULL; chunk = next)
	{
		next = chunk->next;
		pfree(chunk);
	}
	*store = (EntryStore){.runs = store->runs, .file = store->file};
}

static void
open_file(EntryStore *store)
{
	ResourceOwner caller = CurrentResourceOwner;

	PrepareTempTablespaces();
	CurrentResourceOwner = TopTransactionResourceOwner;
	store->file = OpenTemporaryFile(false);
	CurrentResourceOwner = caller;
}

/* Append the entries to the run.  Returns false if the file would not take them. */
static bool
write_run(File file, Run *run, const SortedEntry *entries, int count)
{
	char *buffer = palloc(SPILL_BUFFER_SIZE + MIN_RUN_BUFFER);

	for (int i = 0; i < count;)
	{
		Size used = 0;

		for (; i < count && used < SPILL_BUFFER_SIZE; i++)
		{
			Size size = IndexTupleSize(entries[i].tuple);

			prefetch_entry_ahead(entries, i, count);
			memcpy(buffer + used, &entries[i].prefix, sizeof(uint64));
			memcpy(buffer + used + sizeof(uint64), entries[i].tuple, size);
			used += sizeof(uint64) + size;
		}
		if ((Size) FileWrite(file, buffer, (int) used, run->end,
							 WAIT_EVENT_BUFFILE_WRITE) != used)
			return false;
		run->end += (off_t) used;
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

static off_t
end_of_runs(const EntryStore *store)
{
	return store->runs != NIL ? ((Run *) llast(store->runs))->end : 0;
}

static bool
may_add_run(const EntryStore *store)
{
	int64 size = (int64) (store->bytes + store->count * sizeof(uint64));

	return temp_file_limit < 0 && file_space + size <= MOST_FILE_SPACE &&
		   (store->runs != NIL || store->bytes >= SMALLEST_RUN) &&
		   (Size) list_length(store->runs) <
			   store_merge_memory_limit() / MIN_RUN_BUFFER;
}

/*
 * Move the entries from memory to a new run.  Returns false, with the store as it was, if
 * they had better be written to the index, or if the disk is full.
 *
 * Leaves garbage in the current memory context.
 */
bool
store_spill(EntryStore *store, KeyOrder *order)
{
	Run run = {end_of_runs(store), end_of_runs(store)};
	SortedEntry *entries;
	MemoryContext caller;

	if (!may_add_run(store))
		return false;

	/* Keys that arrive in order will not come back to the same leaves. */
	entries = store_list_entries(store, order);
	if (!entries_are_sorted(order, entries, store->count))
		entries_sort(order, entries, store->count);
	else if (store->runs == NIL)
		return false;

	if (store->file <= 0)
		open_file(store);
	if (!write_run(store->file, &run, entries, store->count))
	{
		(void) FileTruncate(store->file, run.start, WAIT_EVENT_BUFFILE_TRUNCATE);
		return false;
	}

	caller = MemoryContextSwitchTo(TopTransactionContext);
	store->runs = lappend(store->runs, memcpy(palloc(sizeof(Run)), &run, sizeof(Run)));
	MemoryContextSwitchTo(caller);
	file_space += run.end - run.start;
	store_free_chunks(store);
	return true;
}

/* Forget every entry.  This is safe during an abort. */
void
store_clear(EntryStore *store)
{
	File file = store->file;

	file_space -= end_of_runs(store);
	store_free_chunks(store);
	list_free_deep(store->runs);
	*store = (EntryStore){0};
	if (file > 0)
		FileClose(file);
}
