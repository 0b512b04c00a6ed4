/*
 * Reading a value's bytes as they are stored, in the row or in TOAST, without copying them.
 */
#ifndef THERMOS_VALUES_STORED_H
#define THERMOS_VALUES_STORED_H

#include "access/genam.h"
#include "utils/snapshot.h"

typedef struct StoredReader
{
	/* What is left of the current chunk, which lies on a pinned page. */
	const uint8 *next;
	const uint8 *end;

	TransactionId writer; /* the raw xmin of the chunks, once one has been read */

	/* Private to stored.c.  For a value in the row, toast is NULL. */
	Size unfetched;
	int32 chunks_fetched;
	Relation toast;
	Relation *indexes;
	int index_count;
	SysScanDesc scan;
	SnapshotData snapshot;
} StoredReader;

extern void stored_begin(StoredReader *reader, const struct varlena *value);
extern bool stored_fetch_chunk(StoredReader *reader);
extern bool stored_skip_same(StoredReader *reader, const void *bytes, Size count);
extern bool stored_is_whole(StoredReader *reader);
extern void stored_end(StoredReader *reader);

/* The next byte, or -1 at the value's end or where it is damaged. */
static inline int
stored_read_byte(StoredReader *reader)
{
	if (unlikely(reader->next == reader->end) && !stored_fetch_chunk(reader))
		return -1;
	return *reader->next++;
}

#endif
