/*
 * Reading a store's entries in order: a merge of its runs and of what it has in memory.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "utils/wait_event.h"

#include "sorted/sort.h"
#include "sorted/stream.h"

/* The window is filled up again when its tuples take less than the second. */
#define WINDOW_BYTES ((Size) 160 * 1024)
#define LOOK_AHEAD_BYTES ((Size) 48 * 1024)
#define MAX_RUN_BUFFER ((Size) 128 * 1024)

/* A header, and a value or a bitmap of NULLs. */
#define SMALLEST_TUPLE MAXALIGN(sizeof(IndexTupleData) + 1)

/* A run, or with no buffer, the entries in memory. */
typedef struct Source
{
	SortedEntry current;
	Run unread;
	char *buffer;
	char *next;
	char *end;
} Source;

typedef struct Merge
{
	EntryStream stream; /* must be first */
	KeyOrder *order;
	binaryheap *sources; /* those that have a current entry, the least on top */

	File file;
	Size buffer_size;

	SortedEntry *in_memory;
	int in_memory_count;
	int in_memory_next;

	SortedEntry *window;
	char *tuples; /* the window's, in order */
	char *tuples_end;
	Size window_bytes;
} Merge;

/* Move what is left to the front of the buffer, and read more behind it. */
static void
refill_buffer(Merge *merge, Source *source)
{
	Size kept = source->end - source->next;
	Size wanted = Min(merge->buffer_size - kept,
					  (Size) (source->unread.end - source->unread.start));

	memmove(source->buffer, source->next, kept);
	source->next = source->buffer;
	source->end = source->buffer + kept;
	while (wanted > 0)
	{
		ssize_t got = FileRead(merge->file, source->end, (int) wanted,
							   source->unread.start, WAIT_EVENT_BUFFILE_READ);

		if (got <= 0)
		{
			if (got == 0)
				errno = EIO;
			ereport(ERROR, (errcode_for_file_access(),
							errmsg("could not read temporary file \"%s\": %m",
								   FilePathName(merge->file))));
		}
		source->unread.start += got;
		source->end += got;
		wanted -= got;
	}
}

/* Make the source's next entry its current one.  Returns false if it has no more. */
static inline bool
advance_source(Merge *merge, Source *source)
{
	if (source->buffer == NULL)
	{
		if (merge->in_memory_next == merge->in_memory_count)
			return false;
		prefetch_entry_ahead(merge->in_memory, merge->in_memory_next,
							 merge->in_memory_count);
		source->current = merge->in_memory[merge->in_memory_next++];
		return true;
	}

	/* No tuple is as long as half a page. */
	if (source->end - source->next < BLCKSZ / 2 &&
		source->unread.start < source->unread.end)
		refill_buffer(merge, source);
	if (source->next == source->end)
		return false;
	memcpy(&source->current.prefix, source->next, sizeof(uint64));
	source->current.tuple = (IndexTuple) (source->next + sizeof(uint64));
	source->next += sizeof(uint64) + IndexTupleSize(source->current.tuple);
	Assert(source->next <= source->end);
	return true;
}

/* A binaryheap has its greatest member on top. */
static int
compare_sources(Datum a, Datum b, void *order)
{
	return compare_entries(order, &((Source *) DatumGetPointer(b))->current,
						   &((Source *) DatumGetPointer(a))->current);
}

/* Move the entries that are left to the front of the window, and merge more behind them. */
static void
refill_window(Merge *merge)
{
	EntryStream *stream = &merge->stream;
	char *first =
		stream->count > 0 ? (char *) stream->entries[0].tuple : merge->tuples_end;
	char *free = merge->tuples + (merge->tuples_end - first);
	int count;

	memmove(merge->tuples, first, merge->tuples_end - first);
	for (count = 0; count < stream->count; count++)
		merge->window[count] = (SortedEntry){
			stream->entries[count].prefix,
			(IndexTuple) (merge->tuples +
						  ((char *) stream->entries[count].tuple - first))};

	while (!binaryheap_empty(merge->sources))
	{
		Datum top = binaryheap_first(merge->sources);
		Source *source = (Source *) DatumGetPointer(top);
		Size size = IndexTupleSize(source->current.tuple);

		if (free + size > merge->tuples + merge->window_bytes)
			break;
		memcpy(free, source->current.tuple, size);
		merge->window[count] = (SortedEntry){source->current.prefix, (IndexTuple) free};
		Assert(count == 0 ||
			   compare_tuples_from(merge->order, merge->window[count - 1].tuple,
								   merge->window[count].tuple, 0) < 0);
		count++;
		free += size;

		if (!advance_source(merge, source))
			(void) binaryheap_remove_first(merge->sources);
		else if (merge->sources->bh_size > 1)
			binaryheap_replace_first(merge->sources, top);
	}

	merge->tuples_end = free;
	*stream = (EntryStream){merge->window, count, binaryheap_empty(merge->sources)};
}

static void
add_source(Merge *merge, const Run *run)
{
	Source *source = palloc0(sizeof(Source));

	if (run != NULL)
	{
		source->unread = *run;
		source->buffer = source->next = source->end = palloc(merge->buffer_size);
	}
	if (advance_source(merge, source))
		binaryheap_add(merge->sources, PointerGetDatum(source));
}

EntryStream *
stream_open(const EntryStore *store, KeyOrder *order)
{
	int run_count = list_length(store->runs);
	Size share = store_merge_memory_limit() / Max(run_count, 1);
	Merge *merge = palloc(sizeof(Merge));
	ListCell *cell;

	*merge = (Merge){
		.order = order,
		.sources = binaryheap_allocate(run_count + 1, compare_sources, order),
		.file = store->file,
		.buffer_size = Max(Min(share, MAX_RUN_BUFFER), MIN_RUN_BUFFER),
		.in_memory = store_list_entries(store, order),
		.in_memory_count = store->count,
		.window_bytes = run_count > 0 ? WINDOW_BYTES : Min(WINDOW_BYTES, store->bytes),
	};
	if (!entries_are_sorted(order, merge->in_memory, store->count))
		entries_sort(order, merge->in_memory, store->count);

	add_source(merge, NULL);
	foreach(cell, store->runs)
		add_source(merge, lfirst(cell));

	merge->window = palloc(merge->window_bytes / SMALLEST_TUPLE * sizeof(SortedEntry));
	merge->tuples = merge->tuples_end = palloc(merge->window_bytes);
	refill_window(merge);
	return &merge->stream;
}

/* Pass over the first count entries.  The others may move. */
void
stream_advance(EntryStream *stream, int count)
{
	Merge *merge = (Merge *) stream;

	Assert(count > 0 && count <= stream->count);

	stream->entries += count;
	stream->count -= count;
	if (!stream->is_last &&
		(stream->count == 0 ||
		 (Size) (merge->tuples_end - (char *) stream->entries[0].tuple) <
			 LOOK_AHEAD_BYTES))
		refill_window(merge);
}
