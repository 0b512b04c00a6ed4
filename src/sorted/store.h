/*
 * Where one index's held entries wait: in memory, and in sorted runs on disk (S4).
 *
 * Sorting and reading leave a store as it is.  So after an error, its entries can be read
 * again from the start (S6).
 */
#ifndef THERMOS_SORTED_STORE_H
#define THERMOS_SORTED_STORE_H

#include "nodes/pg_list.h"
#include "storage/fd.h"

#include "sorted/order.h"

/* The least memory that reading a run takes.  Any one entry fits in it. */
#define MIN_RUN_BUFFER BLCKSZ

/* Part of the store's file, where each entry is a prefix followed by its tuple. */
typedef struct Run
{
	off_t start;
	off_t end;
} Run;

/* All zero when empty. */
typedef struct EntryStore
{
	/* In memory, in the order of their arrival. */
	struct Chunk *first;
	struct Chunk *last;
	int count;
	Size bytes;

	List *runs;
	File file; /* open if above 0 */
} EntryStore;

/* Set when the stores have used up their memory; see store_reset_memory(). */
extern bool store_memory_is_full;

extern Size store_memory_limit(void);
extern Size store_merge_memory_limit(void);
extern void store_reset_memory(void);

extern void store_add(EntryStore *store, IndexTuple tuple);
extern void store_remove_last(EntryStore *store, Size size);
extern SortedEntry *store_list_entries(const EntryStore *store, KeyOrder *order);
extern bool store_spill(EntryStore *store, KeyOrder *order);
extern void store_free_chunks(EntryStore *store);
extern void store_clear(EntryStore *store);

static inline bool
store_is_empty(const EntryStore *store)
{
	return store->count == 0 && store->runs == NIL;
}

#endif
