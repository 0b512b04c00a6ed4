/*
 * The table's side of an index scan.
 */
#ifndef THERMOS_SCAN_FETCH_H
#define THERMOS_SCAN_FETCH_H

#include "access/amapi.h"
#include "access/heapam.h"
#include "access/relscan.h"

#include "scan/long_chains.h"
#include "stale/stale.h"

typedef struct WarmFetch
{
	IndexFetchHeapData heap; /* first: heap's callbacks work on it */
	MemoryContext memory;
	bool has_read_page;
	BlockNumber block; /* the one that is pinned, or InvalidBlockNumber */

	/* Set by wrap.c.  scan is NULL for a unique check, which is no scan. */
	IndexScanDesc scan;
	bool allows_stale;
	amgettuple_function own_next_entry; /* of an index that is no btree */

	/* If valid, a position from before the index was read (certified.h). */
	XLogRecPtr read_after;
	bool on_standby;
	bool checks_index_only; /* a set visibility map bit is not enough */
	Buffer map;

	/* Made when the first mark is met. */
	bool has_renewed_position;
	bool knows_if_vetted;
	bool vetted;
	StaleTest test;
	MemoryContext test_memory;
	LongChains long_chains;

	/* How many stale entries to leave untested now, and after the next that must stay. */
	int untested_now;
	int untested_next;

	/* Entries found stale on one leaf, to be deleted together. */
	BlockNumber stale_leaf;
	int stale_count;
	TestedEntry *stale;
} WarmFetch;

extern WarmFetch *warm_fetch_create(Relation table);
extern void warm_index_fetch_reset(IndexFetchTableData *base);
extern void warm_index_fetch_end(IndexFetchTableData *base);
extern bool warm_index_fetch_tuple(IndexFetchTableData *base, ItemPointer tid,
								   Snapshot snapshot, TupleTableSlot *slot,
								   bool *call_again, bool *all_dead);
extern bool warm_entry_leads_to_its_row(WarmFetch *fetch);

#endif
