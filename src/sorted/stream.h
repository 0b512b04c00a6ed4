/*
 * Reading a store's entries in order, through a window that slides over them.
 */
#ifndef THERMOS_SORTED_STREAM_H
#define THERMOS_SORTED_STREAM_H

#include "sorted/store.h"

typedef struct EntryStream
{
	/* The next entries: a few leaves' worth, unless is_last.  None at the end. */
	const SortedEntry *entries;
	int count;
	bool is_last;
} EntryStream;

/* The stream is in the current memory context, and needs no closing. */
extern EntryStream *stream_open(const EntryStore *store, KeyOrder *order);
extern void stream_advance(EntryStream *stream, int count);

#endif
