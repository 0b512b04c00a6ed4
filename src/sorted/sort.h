/*
 * Sorting an array of entries.
 */
#ifndef THERMOS_SORTED_SORT_H
#define THERMOS_SORTED_SORT_H

#include "sorted/order.h"

/* What a sort takes for each entry: the caller's array, and another like it. */
#define SORT_BYTES_PER_ENTRY (2 * sizeof(SortedEntry))

extern bool entries_are_sorted(KeyOrder *order, const SortedEntry *entries, int count);
extern void entries_sort(KeyOrder *order, SortedEntry *entries, int count);

/* For a loop over sorted entries, whose tuples lie all over memory. */
static inline void
prefetch_entry_ahead(const SortedEntry *entries, int position, int count)
{
#ifdef __GNUC__
	if (position + 12 < count)
		__builtin_prefetch(entries[position + 12].tuple);
#endif
}

#endif
