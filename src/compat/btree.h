/*
 * The parts of nbtree that thermos calls, alike in every version.
 */
#ifndef THERMOS_COMPAT_BTREE_H
#define THERMOS_COMPAT_BTREE_H

#include "access/nbtree.h"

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
#else
#define compat_btree_recyclable(page, info) BTPageIsRecyclable(page)
#endif

#if PG_VERSION_NUM >= 180000
#define compat_btree_vacuum_delay() vacuum_delay_point(false)
#else
#define compat_btree_vacuum_delay() vacuum_delay_point()
#endif

/* If not, nbtree has the error for it. */
static inline bool
compat_btree_item_fits(Page page, IndexTuple tuple)
{
#if PG_VERSION_NUM >= 180000
	return MAXALIGN(IndexTupleSize(tuple)) <= BTMaxItemSize;
#else
	return MAXALIGN(IndexTupleSize(tuple)) <= BTMaxItemSize(page);
#endif
}

#endif
