/*
 * The bitmap scan's callbacks, which 18 reshaped.
 */
#ifndef THERMOS_COMPAT_BITMAP_H
#define THERMOS_COMPAT_BITMAP_H

#include "access/tableam.h"

typedef struct BitmapFilter
{
	/* keep() is asked about versions with any of these bits of t_infomask2. */
	uint16 marks;
	/* Unless this lets the scan's whole page through.  It is given the bits that occur. */
	bool (*spares_page)(TableScanDesc scan, Buffer buffer, uint16 marks);
	/* May set recheck, to leave the question to the executor. */
	bool (*keep)(TableScanDesc scan, TupleTableSlot *slot, bool *recheck);

	/*
	 * Under SERIALIZABLE, and for an exact page, this finds the versions to return
	 * in place of both heap's search and keep().  The buffer is pinned.
	 */
	int (*search_serializable)(TableScanDesc scan, Buffer buffer,
							   const OffsetNumber *roots, int root_count,
							   OffsetNumber *found, bool *recheck);
} BitmapFilter;

extern void compat_filter_bitmap_scans(TableAmRoutine *routine,
									   const BitmapFilter *filter);

/*
 * The arguments of scan_bitmap_next_tuple, for a callback that only passes them on.
 * Each version has scan and slot among them.
 */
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
