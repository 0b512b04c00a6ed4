/*
 * Reading a value's bytes as they are stored; see stored.h.
 *
 * PostgreSQL's own functions raise an error for a chunk that is missing or malformed.
 * Heap's update only deletes the old value's chunks, so writing the value back is how users
 * repair such damage.  Here the value just ends early, and so equals no other (T1).
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/table.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "common/asserts.h"
#include "common/stop_event.h"
#include "compat/toast.h"
#include "values/stored.h"

/* The columns of every TOAST table. */
enum
{
	CHUNK_ID = 1,
	CHUNK_SEQ,
	CHUNK_DATA
};

/*
 * Start at the first byte after the value's length word.  The value is in a row, or is a
 * pointer into a TOAST table.  The caller has a snapshot, and no buffer lock.
 */
void
stored_begin(StoredReader *reader, const struct varlena *value)
{
	struct varatt_external pointer;
	ScanKeyData key;
	int valid_index;

	Assert(no_buffer_is_locked());

	*reader = (StoredReader){0};
	if (!VARATT_IS_EXTERNAL(value))
	{
		reader->next = (const uint8 *) VARDATA_ANY(value);
		reader->end = reader->next + VARSIZE_ANY_EXHDR(value);
		return;
	}

	Assert(VARATT_IS_EXTERNAL_ONDISK(value));
	VARATT_EXTERNAL_GET_POINTER(pointer, value);
	reader->unfetched = VARATT_EXTERNAL_GET_EXTSIZE(pointer);
	reader->toast = table_open(pointer.va_toastrelid, AccessShareLock);
	valid_index = toast_open_indexes(reader->toast, AccessShareLock, &reader->indexes,
									 &reader->index_count);
	ScanKeyInit(&key, CHUNK_ID, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(pointer.va_valueid));
	reader->scan =
		systable_beginscan_ordered(reader->toast, reader->indexes[valid_index],
								   compat_toast_snapshot(&reader->snapshot), 1, &key);
}

/* Go on to the next chunk.  False if there is none, or it is not what a reader expects. */
bool
stored_fetch_chunk(StoredReader *reader)
{
	Size size = Min(reader->unfetched, TOAST_MAX_CHUNK_SIZE);
	Datum values[CHUNK_DATA];
	bool isnull[CHUNK_DATA];
	HeapTuple chunk;
	Pointer data;

	Assert(reader->next == reader->end);

	if (size == 0)
		return false;
	CHECK_FOR_INTERRUPTS();
	chunk = systable_getnext_ordered(reader->scan, ForwardScanDirection);
	if (chunk == NULL)
		return false;

	heap_deform_tuple(chunk, RelationGetDescr(reader->toast), values, isnull);
	if (isnull[CHUNK_SEQ - 1] || isnull[CHUNK_DATA - 1] ||
		DatumGetInt32(values[CHUNK_SEQ - 1]) != reader->chunks_fetched)
		return false;
	data = DatumGetPointer(values[CHUNK_DATA - 1]);
	if (VARATT_IS_EXTERNAL(data) || VARATT_IS_COMPRESSED(data) ||
		VARSIZE_ANY_EXHDR(data) != size)
		return false;

	reader->next = (const uint8 *) VARDATA_ANY(data);
	reader->end = reader->next + size;
	reader->writer = HeapTupleHeaderGetRawXmin(chunk->t_data);
	reader->unfetched -= size;
	reader->chunks_fetched++;
	STOP_EVENT("values-after-chunk");
	return true;
}

/* Are these the next bytes?  If so, the reader has passed them. */
bool
stored_skip_same(StoredReader *reader, const void *bytes, Size count)
{
	const uint8 *expected = bytes;

	while (count > 0)
	{
		Size piece;

		if (reader->next == reader->end && !stored_fetch_chunk(reader))
			return false;
		piece = Min(count, (Size) (reader->end - reader->next));
		if (memcmp(reader->next, expected, piece) != 0)
			return false;
		reader->next += piece;
		expected += piece;
		count -= piece;
	}
	return true;
}

/* Has every byte been read, and is there no chunk too many? */
bool
stored_is_whole(StoredReader *reader)
{
	return reader->next == reader->end && reader->unfetched == 0 &&
		   (reader->toast == NULL ||
			systable_getnext_ordered(reader->scan, ForwardScanDirection) == NULL);
}

void
stored_end(StoredReader *reader)
{
	if (reader->toast == NULL)
		return;
	systable_endscan_ordered(reader->scan);
	toast_close_indexes(reader->indexes, reader->index_count, AccessShareLock);
	table_close(reader->toast, AccessShareLock);
}
