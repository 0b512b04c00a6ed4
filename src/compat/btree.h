/*
 * The parts of nbtree that thermos calls, alike in every version.
 */
#ifndef THERMOS_COMPAT_BTREE_H
#define THERMOS_COMPAT_BTREE_H

#include "access/nbtree.h"
#include "utils/sortsupport.h"

#if PG_VERSION_NUM >= 170000
#define compat_btree_search(index, table, key, leaf, access)                           \
	_bt_search(index, table, key, leaf, access)
#elif PG_VERSION_NUM >= 160000
#define compat_btree_search(index, table, key, leaf, access)                           \
	_bt_search(index, table, key, leaf, access, NULL)
#else
#define compat_btree_search(index, table, key, leaf, access)                           \
	_bt_search(index, key, leaf, access, NULL)
#endif

#if PG_VERSION_NUM >= 160000
#define compat_btree_recyclable(page, info) BTPageIsRecyclable(page, (info)->heaprel)
#define compat_btree_new_page(index, table) _bt_allocbuf(index, table)
#define compat_btree_finish_split(index, table, left, stack)                           \
	_bt_finish_split(index, table, left, stack)
#else
#define compat_btree_recyclable(page, info) BTPageIsRecyclable(page)
#define compat_btree_new_page(index, table) _bt_getbuf(index, P_NEW, BT_WRITE)
#define compat_btree_finish_split(index, table, left, stack)                           \
	_bt_finish_split(index, left, stack)
#endif

static inline void
compat_btree_sort_support(Relation index, bool descends, SortSupport support)
{
#if PG_VERSION_NUM >= 180000
	PrepareSortSupportFromIndexRel(index, descends, support);
#else
	PrepareSortSupportFromIndexRel(
		index, descends ? BTGreaterStrategyNumber : BTLessStrategyNumber, support);
#endif
}

/* The most bytes that a leaf tuple may have. */
static inline Size
compat_btree_longest_item(void)
{
#if PG_VERSION_NUM >= 180000
	return BTMaxItemSize;
#else
	PageHeaderData page = {.pd_pagesize_version = BLCKSZ};

	return BTMaxItemSize((Page) &page);
#endif
}

#if PG_VERSION_NUM >= 180000
#define compat_index_beginscan(table, index, snapshot, key_count)                      \
	index_beginscan(table, index, snapshot, NULL, key_count, 0)
#else
#define compat_index_beginscan(table, index, snapshot, key_count)                      \
	index_beginscan(table, index, snapshot, key_count, 0)
#endif

/* If not, nbtree has the error for it. */
static inline bool
compat_btree_item_fits(IndexTuple tuple)
{
	return MAXALIGN(IndexTupleSize(tuple)) <= compat_btree_longest_item();
}

#endif
