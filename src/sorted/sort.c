/*
 * Sorting an array of entries, a column at a time.
 *
 * A radix sort orders them by the column's prefix.  Entries that share a prefix are then
 * compared, unless the prefix is exact, and those with equal values go on to the next
 * column.  The TID counts as the last.  The radix sort is stable, so entries that arrived
 * in the order of their later columns, or of their TIDs, are found to be sorted already.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "sorted/sort.h"

/* Up to this many entries are sorted by insertion. */
#define FEW_ENTRIES 24
#define RADIX_BITS 8

typedef struct Sort
{
	KeyOrder *order;
	SortedEntry *scratch; /* as long as the whole array */
	int column;			  /* for quicksort_column() */
} Sort;

#define ST_SORT quicksort_column
#define ST_ELEMENT_TYPE SortedEntry
#define ST_COMPARE(a, b, sort)                                                         \
	compare_columns((sort)->order, (a)->tuple, (b)->tuple, (sort)->column,             \
					(sort)->column + 1)
#define ST_COMPARE_ARG_TYPE Sort
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void
insertion_sort_by_prefix(SortedEntry *entries, int count)
{
	for (int i = 1; i < count; i++)
	{
		SortedEntry entry = entries[i];
		int place = i;

		for (; place > 0 && entries[place - 1].prefix > entry.prefix; place--)
			entries[place] = entries[place - 1];
		entries[place] = entry;
	}
}

/* Each level of recursion takes RADIX_BITS off the prefixes' range, so there are few. */
static void
sort_by_prefix(SortedEntry *entries, int count, SortedEntry *scratch)
{
	int next[1 << RADIX_BITS] = {0};
	uint64 least = PG_UINT64_MAX;
	uint64 greatest = 0;
	int shift;

	for (int i = 0; i < count; i++)
	{
		least = Min(least, entries[i].prefix);
		greatest = Max(greatest, entries[i].prefix);
	}
	if (least >= greatest)
		return;
	CHECK_FOR_INTERRUPTS();

	shift = Max(pg_leftmost_one_pos64(greatest - least) + 1 - RADIX_BITS, 0);
	for (int i = 0; i < count; i++)
		next[(entries[i].prefix - least) >> shift]++;
	for (int bucket = 0, start = 0; bucket < (int) lengthof(next); bucket++)
	{
		int size = next[bucket];

		next[bucket] = start;
		start += size;
	}
	for (int i = 0; i < count; i++)
		scratch[next[(entries[i].prefix - least) >> shift]++] = entries[i];
	memcpy(entries, scratch, count * sizeof(SortedEntry));

	for (int bucket = 0, start = 0; shift > 0 && start < count; start = next[bucket++])
	{
		if (next[bucket] - start > FEW_ENTRIES)
			sort_by_prefix(entries + start, next[bucket] - start, scratch);
		else
			insertion_sort_by_prefix(entries + start, next[bucket] - start);
	}
}

/*
 * Try to finish, without a real sort, entries whose columns before this one are equal.
 * That works if they are few, or in order.
 */
static bool
sort_cheaply(KeyOrder *order, SortedEntry *entries, int count, int column)
{
	for (int i = 1; i < count; i++)
	{
		SortedEntry entry = entries[i];
		int place = i;

		for (; place > 0 && compare_tuples_from(order, entries[place - 1].tuple,
												entry.tuple, column) > 0;
			 place--)
		{
			if (count > FEW_ENTRIES / 4)
				return false;
			entries[place] = entries[place - 1];
		}
		entries[place] = entry;
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

static void sort_from_column(Sort *sort, SortedEntry *entries, int count, int column);

/* For entries whose prefixes say nothing more about this column. */
static void
sort_by_values(Sort *sort, SortedEntry *entries, int count, int column)
{
	sort->column = column;
	quicksort_column(entries, count, sort);

	for (int start = 0, end; start < count; start = end)
	{
		end = start + 1;
		while (end < count &&
			   compare_columns(sort->order, entries[start].tuple, entries[end].tuple,
							   column, column + 1) == 0)
			end++;
		if (!sort_cheaply(sort->order, entries + start, end - start, column + 1))
			sort_from_column(sort, entries + start, end - start, column + 1);
	}
}

/* The entries have this column's prefixes, and have them again afterwards. */
static void
sort_by_column(Sort *sort, SortedEntry *entries, int count, int column)
{
	sort_by_prefix(entries, count, sort->scratch);

	for (int start = 0, end; start < count; start = end)
	{
		uint64 prefix = entries[start].prefix;
		bool is_exact;

		end = start + 1;
		while (end < count && entries[end].prefix == prefix)
			end++;
		if (end == start + 1)
			continue;

		is_exact = prefix_is_exact(sort->order, column, prefix);
		if (sort_cheaply(sort->order, entries + start, end - start, column + is_exact))
			continue;
		if (is_exact)
			sort_from_column(sort, entries + start, end - start, column + 1);
		else
			sort_by_values(sort, entries + start, end - start, column);
		for (int i = start; i < end; i++)
			entries[i].prefix = prefix;
	}
}

/* For entries whose columns before this one are equal.  Overwrites their prefixes. */
static void
sort_from_column(Sort *sort, SortedEntry *entries, int count, int column)
{
	if (column < sort->order->column_count)
	{
		key_order_set_prefixes(sort->order, column, entries, count);
		sort_by_column(sort, entries, count, column);
		return;
	}
	for (int i = 0; i < count; i++)
		entries[i].prefix = tid_as_number(&entries[i].tuple->t_tid);
	sort_by_prefix(entries, count, sort->scratch);
}

bool
entries_are_sorted(KeyOrder *order, const SortedEntry *entries, int count)
{
	for (int i = 1; i < count; i++)
	{
		if (compare_entries(order, &entries[i - 1], &entries[i]) > 0)
			return false;
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

void
entries_sort(KeyOrder *order, SortedEntry *entries, int count)
{
	Sort sort = {
		.order = order,
		.scratch =
			MemoryContextAllocHuge(CurrentMemoryContext, count * sizeof(SortedEntry)),
	};

	sort_by_column(&sort, entries, count, 0);
	pfree(sort.scratch);
}
