/*
 * The order of a btree's entries: by key, and then by TID.
 */
#ifndef THERMOS_SORTED_ORDER_H
#define THERMOS_SORTED_ORDER_H

#include "access/nbtree.h"
#include "utils/sortsupport.h"

/*
 * A prefix is a number that sorts as a column's value does, except that different values
 * may share one.  Comparing prefixes calls no function, and reads no tuple.
 */
typedef struct SortedEntry
{
	uint64 prefix; /* of the first column */
	IndexTuple tuple;
} SortedEntry;

typedef enum PrefixKind
{
	PREFIX_NONE, /* every value has the same */
	PREFIX_FLOAT4,
	PREFIX_FLOAT8,
	PREFIX_ABBREVIATED,
	PREFIX_NUMERIC,

	/* From here on, values that share a prefix are equal. */
	PREFIX_BOOL,
	PREFIX_INT16,
	PREFIX_INT32,
	PREFIX_INT64,
	PREFIX_OID
} PrefixKind;

typedef struct ColumnOrder
{
	SortSupportData values;
	SortSupportData abbreviations;
	PrefixKind prefix_kind;
} ColumnOrder;

typedef struct KeyOrder
{
	TupleDesc descriptor;
	int column_count; /* without included columns */
	ColumnOrder columns[FLEXIBLE_ARRAY_MEMBER];
} KeyOrder;

extern bool comparison_cannot_fail(Oid function);
extern bool key_order_cannot_fail(Relation index);
extern KeyOrder *key_order_create(Relation index);
extern void key_order_set_prefixes(KeyOrder *order, int column, SortedEntry *entries,
								   int count);

/* Are all the values with this prefix equal?  NULL shares one with an extreme value. */
static inline bool
prefix_is_exact(const KeyOrder *order, int column, uint64 prefix)
{
	return order->columns[column].prefix_kind >= PREFIX_BOOL && prefix != 0 &&
		   prefix != PG_UINT64_MAX;
}

/* Compare the columns from first up to, but not including, end.  They count from 0. */
static inline int
compare_columns(KeyOrder *order, IndexTuple a, IndexTuple b, int first, int end)
{
	for (int i = first; i < end; i++)
	{
		bool a_is_null;
		bool b_is_null;
		Datum a_value = index_getattr(a, i + 1, order->descriptor, &a_is_null);
		Datum b_value = index_getattr(b, i + 1, order->descriptor, &b_is_null);
		int sign = ApplySortComparator(a_value, a_is_null, b_value, b_is_null,
									   &order->columns[i].values);

		if (sign != 0)
			return sign;
	}
	return 0;
}

static inline int
compare_keys(KeyOrder *order, IndexTuple a, IndexTuple b)
{
	return compare_columns(order, a, b, 0, order->column_count);
}

static inline uint64
tid_as_number(const ItemPointerData *tid)
{
	return (uint64) ItemPointerGetBlockNumberNoCheck(tid) << 16 |
		   ItemPointerGetOffsetNumberNoCheck(tid);
}

static inline int
compare_tids(const ItemPointerData *a, const ItemPointerData *b)
{
	uint64 a_number = tid_as_number(a);
	uint64 b_number = tid_as_number(b);

	return (a_number > b_number) - (a_number < b_number);
}

/* For two tuples of one TID each, whose columns before first are equal. */
static inline int
compare_tuples_from(KeyOrder *order, IndexTuple a, IndexTuple b, int first)
{
	int sign = compare_columns(order, a, b, first, order->column_count);

	return sign != 0 ? sign : compare_tids(&a->t_tid, &b->t_tid);
}

static inline int
compare_entries(KeyOrder *order, const SortedEntry *a, const SortedEntry *b)
{
	if (a->prefix != b->prefix)
		return a->prefix < b->prefix ? -1 : 1;
	return compare_tuples_from(order, a->tuple, b->tuple,
							   prefix_is_exact(order, 0, a->prefix) ? 1 : 0);
}

#endif
