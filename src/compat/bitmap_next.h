/*
 * The arguments of scan_bitmap_next_tuple, for a callback that only passes them on.
 * Each version has scan and slot among them.
 */
#ifndef THERMOS_COMPAT_BITMAP_NEXT_H
#define THERMOS_COMPAT_BITMAP_NEXT_H

#include "access/tableam.h"

#if PG_VERSION_NUM >= 180000
#define COMPAT_BITMAP_NEXT_PARAMETERS                                                  \
	TableScanDesc scan, TupleTableSlot *slot, bool *recheck, uint64 *lossy_pages,      \
		uint64 *exact_pages
#define COMPAT_BITMAP_NEXT_ARGUMENTS scan, slot, recheck, lossy_pages, exact_pages
#else
#define COMPAT_BITMAP_NEXT_PARAMETERS                                                  \
	TableScanDesc scan, struct TBMIterateResult *page, TupleTableSlot *slot
#define COMPAT_BITMAP_NEXT_ARGUMENTS scan, page, slot
#endif

#endif
