/*
 * The bitmap scan's callbacks, which 18 reshaped.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/tidbitmap.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"

#include "common/asserts.h"
#include "common/table.h"
#include "compat/bitmap.h"

static BitmapFilter filter;

/*
 * A scan that may return the rest of its page unfiltered, or NULL.  Heap's descriptor has no
 * room to say so.  It is set for each page, so a scan never inherits it from one that has ended.
 */
static TableScanDesc spared_scan = NULL;

/* The scan has read a page.  Its pin keeps the versions that it found there in place. */
static inline bool
note_page(TableScanDesc scan)
{
	HeapScanDesc heap = (HeapScanDesc) scan;
	Page page = BufferGetPage(heap->rs_cbuf);
	uint16 marks = 0;

	for (int i = 0; i < (int) heap->rs_ntuples; i++)
	{
		ItemId item = PageGetItemId(page, heap->rs_vistuples[i]);

		marks |= ((HeapTupleHeader) PageGetItem(page, item))->t_infomask2;
	}
	marks &= filter.marks;
	spared_scan =
		marks == 0 || filter.spares_page(scan, heap->rs_cbuf, marks) ? scan : NULL;
	return spared_scan != NULL;
}

/*
 * May the scan return the row that heap has found?  A marked row is put to the filter.
 * The executor's recheck is no substitute, as it may evaluate a partial index's key for
 * a row that fails the predicate.
 */
static inline bool
passes(TableScanDesc scan, TupleTableSlot *slot, bool *recheck)
{
	return (((HeapScanDesc) scan)->rs_ctup.t_data->t_infomask2 & filter.marks) == 0 ||
		   IsolationIsSerializable() || filter.keep(scan, slot, recheck);
}

#if PG_VERSION_NUM >= 180000

/* A lossy page names no chains, so the scan reads every version on it. */
static int
search_whole_page(TableScanDesc scan, Buffer buffer, OffsetNumber *found)
{
	Page page = BufferGetPage(buffer);
	int count = 0;

	Assert(buffer_is_pinned_but_not_locked(buffer));

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber offset = FirstOffsetNumber;
		 offset <= PageGetMaxOffsetNumber(page); offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		HeapTupleData version = {.t_len = ItemIdGetLength(item),
								 .t_tableOid = RelationGetRelid(scan->rs_rd)};
		bool visible;

		if (!ItemIdIsNormal(item))
			continue;
		version.t_data = (HeapTupleHeader) PageGetItem(page, item);
		ItemPointerSet(&version.t_self, BufferGetBlockNumber(buffer), offset);
		visible = HeapTupleSatisfiesVisibility(&version, scan->rs_snapshot, buffer);
		HeapCheckForSerializableConflictOut(visible, scan->rs_rd, &version, buffer,
											scan->rs_snapshot);
		if (!visible)
			continue;
		PredicateLockTID(scan->rs_rd, &version.t_self, scan->rs_snapshot,
						 HeapTupleHeaderGetXmin(version.t_data));
		found[count++] = offset;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return count;
}

/* Heap's callback reads a page only when the last is used up, so read it first. */
static bool
next_page_serializable(HeapScanDesc scan, bool *recheck, uint64 *lossy_pages,
					   uint64 *exact_pages)
{
	OffsetNumber roots[TBM_MAX_TUPLES_PER_PAGE];
	TBMIterateResult *page;
	void *per_buffer;

	CHECK_FOR_INTERRUPTS();
	scan->rs_cindex = scan->rs_ntuples = 0;
	if (BufferIsValid(scan->rs_cbuf))
		ReleaseBuffer(scan->rs_cbuf);
	scan->rs_cbuf = InvalidBuffer;
	scan->rs_cbuf = read_stream_next_buffer(scan->rs_read_stream, &per_buffer);
	if (!BufferIsValid(scan->rs_cbuf))
		return false;

	page = per_buffer;
	scan->rs_cblock = page->blockno;
	*recheck = page->recheck;
	*(page->lossy ? lossy_pages : exact_pages) += 1;
	heap_page_prune_opt(scan->rs_base.rs_rd, scan->rs_cbuf);
	if (page->lossy)
		scan->rs_ntuples =
			search_whole_page(&scan->rs_base, scan->rs_cbuf, scan->rs_vistuples);
	else
		scan->rs_ntuples = filter.search_serializable(
			&scan->rs_base, scan->rs_cbuf, roots,
			tbm_extract_page_tuple(page, roots, lengthof(roots)), scan->rs_vistuples,
			recheck);
	return true;
}

/* Not inlined, so that a row of a spared page saves no registers for it. */
static pg_noinline bool
next_filtered(COMPAT_BITMAP_NEXT_PARAMETERS)
{
	HeapScanDesc heap = (HeapScanDesc) scan;

	while (unlikely(IsolationIsSerializable()) && heap->rs_cindex >= heap->rs_ntuples)
		if (!next_page_serializable(heap, recheck, lossy_pages, exact_pages))
			return false;

	while (heap_routine->scan_bitmap_next_tuple(COMPAT_BITMAP_NEXT_ARGUMENTS))
	{
		/* Heap has read another page if this is its first row. */
		if ((heap->rs_cindex == 1 && note_page(scan)) || passes(scan, slot, recheck))
			return true;
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

static inline bool
is_on_spared_page(TableScanDesc scan)
{
	HeapScanDesc heap = (HeapScanDesc) scan;

	return scan == spared_scan && heap->rs_cindex < heap->rs_ntuples;
}

#else

static bool
next_block(TableScanDesc scan, TBMIterateResult *page)
{
	HeapScanDesc heap = (HeapScanDesc) scan;

	if (likely(!IsolationIsSerializable()) || page->ntuples < 0)
	{
		if (!heap_routine->scan_bitmap_next_block(scan, page))
			return false;
		(void) note_page(scan);
		return true;
	}

	heap->rs_cindex = heap->rs_ntuples = 0;
	heap->rs_cbuf = ReleaseAndReadBuffer(heap->rs_cbuf, scan->rs_rd, page->blockno);
	heap->rs_cblock = page->blockno;
	heap_page_prune_opt(scan->rs_rd, heap->rs_cbuf);
	heap->rs_ntuples =
		filter.search_serializable(scan, heap->rs_cbuf, page->offsets, page->ntuples,
								   heap->rs_vistuples, &page->recheck);
	return heap->rs_ntuples > 0;
}

static pg_noinline bool
next_filtered(COMPAT_BITMAP_NEXT_PARAMETERS)
{
	while (heap_routine->scan_bitmap_next_tuple(COMPAT_BITMAP_NEXT_ARGUMENTS))
		if (passes(scan, slot, &page->recheck))
			return true;
	return false;
}

static inline bool
is_on_spared_page(TableScanDesc scan)
{
	return scan == spared_scan;
}

#endif

static bool
next_tuple(COMPAT_BITMAP_NEXT_PARAMETERS)
{
	if (is_on_spared_page(scan))
		return heap_routine->scan_bitmap_next_tuple(COMPAT_BITMAP_NEXT_ARGUMENTS);
	return next_filtered(COMPAT_BITMAP_NEXT_ARGUMENTS);
}

void
compat_filter_bitmap_scans(TableAmRoutine *routine, const BitmapFilter *new_filter)
{
	filter = *new_filter;
	routine->scan_bitmap_next_tuple = next_tuple;
#if PG_VERSION_NUM < 180000
	routine->scan_bitmap_next_block = next_block;
#endif
}
