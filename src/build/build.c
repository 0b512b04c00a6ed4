/*
 * The table scans that feed an index build (W11).
 *
 * Every build makes the first scan.  As on heap, it gives each chain an entry for its
 * newest version, and replaced.c says what the older versions need.  A concurrent build
 * then makes a second scan, for the rows that the first one missed.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "build/build.h"
#include "build/replaced.h"
#include "build/table_scan.h"
#include "common/asserts.h"
#include "compat/heap.h"
#include "sorted/held.h"

typedef enum VersionState
{
	VERSION_GONE,
	VERSION_ALIVE,
	VERSION_DELETED,  /* but some snapshot may see it */
	VERSION_REPLACED, /* likewise, and its chain goes on */
	VERSION_UNDECIDED
} VersionState;

typedef struct Build
{
	BuildScan rows;
	Relation index;
	TransactionId oldest_xmin; /* invalid if the scan's snapshot chooses the versions */
	bool beside_writers;	   /* BRIN is summarizing a range that others may change */
	ReplacedVersions *replaced;
	double live_rows;
} Build;

/*
 * The state of the scan's current version.  If that depends on a running transaction,
 * sets writer to it.  The caller has locked the buffer.
 */
static VersionState
read_version_state(Build *build, TransactionId *writer)
{
	HeapTuple version = build->rows.version;
	VersionState outdated =
		HeapTupleIsHotUpdated(version) ? VERSION_REPLACED : VERSION_DELETED;

	Assert(buffer_is_locked(build->rows.scan->rs_cbuf));

	switch (HeapTupleSatisfiesVacuum(version, build->oldest_xmin,
									 build->rows.scan->rs_cbuf))
	{
		case HEAPTUPLE_LIVE:
			return VERSION_ALIVE;
		case HEAPTUPLE_RECENTLY_DEAD:
			return outdated;
		case HEAPTUPLE_INSERT_IN_PROGRESS:
			*writer = HeapTupleHeaderGetXmin(version->t_data);
			return build->beside_writers ||
						   TransactionIdIsCurrentTransactionId(*writer) ?
					   VERSION_ALIVE :
					   VERSION_UNDECIDED;
		case HEAPTUPLE_DELETE_IN_PROGRESS:
			if (build->beside_writers)
				return VERSION_ALIVE;
			*writer = HeapTupleHeaderGetUpdateXid(version->t_data);
			return TransactionIdIsCurrentTransactionId(*writer) ? outdated :
																  VERSION_UNDECIDED;
		default:
			return VERSION_GONE;
	}
}

/*
 * The same, but wait for the writer.  The build's lock keeps writers out, so there is
 * one only if it released its own lock before it ended.
 */
static VersionState
await_version_state(Build *build)
{
	Buffer buffer = build->rows.scan->rs_cbuf;

	if (!TransactionIdIsValid(build->oldest_xmin))
		return VERSION_ALIVE;
	for (;;)
	{
		TransactionId writer = InvalidTransactionId;
		VersionState state;

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		state = read_version_state(build, &writer);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		if (state != VERSION_UNDECIDED)
			return state;
		Assert(no_buffer_is_locked());
		XactLockTableWait(writer, build->rows.table, &build->rows.version->t_self,
						  XLTW_InsertIndex);
	}
}

/*
 * amcheck reads an index before it calls us, too early for a flush, and expects an entry
 * for each row that we pass it (S5).  No real build meets an index with held entries.
 */
static inline bool
entry_may_be_held(const Build *build)
{
	return any_table_is_held() && held_index_lacks_entries(build->index) &&
		   TransactionIdIsCurrentTransactionId(
			   HeapTupleHeaderGetRawXmin(build->rows.version->t_data));
}

/* Pass the scan's current version to the index, if it needs an entry. */
static void
index_version(Build *build, IndexBuildCallback callback, void *callback_state)
{
	VersionState state = await_version_state(build);
	ItemPointerData root;

	if (state == VERSION_GONE || entry_may_be_held(build))
		return;
	if (state == VERSION_REPLACED)
	{
		ReplacedNeed need = replaced_version_need(build->replaced);

		if (need == REPLACED_NEEDS_HIDING)
			build->rows.info->ii_BrokenHotChain = true;
		if (need != REPLACED_NEEDS_ENTRY)
			return;
	}
	build->live_rows += state == VERSION_ALIVE;

	if (!build_scan_form_entry(&build->rows))
		return;
	root = build_scan_root(&build->rows);
	callback(build->index, &root, build->rows.values, build->rows.isnull,
			 state == VERSION_ALIVE, callback_state);
}

/*
 * The index_build_range_scan callback.  Returns the number of live rows.  A parallel
 * build and amcheck pass a scan of their own, which is ended here.
 */
double
warm_index_build_range_scan(Relation table, Relation index, IndexInfo *info,
							bool allow_sync, bool any_visible, bool progress,
							BlockNumber first_block, BlockNumber block_count,
							IndexBuildCallback callback, void *callback_state,
							TableScanDesc scan)
{
	Build build = {.index = index, .beside_writers = any_visible};
	Snapshot registered = NULL;

	if (!info->ii_Concurrent)
		build.oldest_xmin = GetOldestNonRemovableTransactionId(table);
	if (scan == NULL)
	{
		if (info->ii_Concurrent)
			registered = RegisterSnapshot(GetTransactionSnapshot());
		scan =
			table_beginscan_strat(table, registered != NULL ? registered : SnapshotAny,
								  0, NULL, true, allow_sync);
	}
	if (!allow_sync)
		heap_setscanlimits(scan, first_block, block_count);

	build_scan_begin(&build.rows, scan, info, progress);
	build.replaced =
		replaced_versions_begin(&build.rows, index, build.oldest_xmin, any_visible);
	while (build_scan_next(&build.rows))
		index_version(&build, callback, callback_state);
	replaced_versions_end(build.replaced);
	build_scan_end(&build.rows);

	if (registered != NULL)
		UnregisterSnapshot(registered);
	return build.live_rows;
}

/* The index's TIDs in ascending order, taken one table page at a time. */
typedef struct IndexedRoots
{
	Tuplesortstate *sorted;
	ItemPointerData next; /* invalid at the end */
	BlockNumber block;
	bool on_page[MaxHeapTuplesPerPage + 1];
} IndexedRoots;

static void
advance(IndexedRoots *roots)
{
	Datum encoded;
	bool isnull;

	ItemPointerSetInvalid(&roots->next);
	if (compat_sort_next_datum(roots->sorted, &encoded, &isnull))
		itemptr_decode(&roots->next, DatumGetInt64(encoded));
}

/* Does the index have an entry for this root?  The caller asks in block order. */
static bool
is_indexed(IndexedRoots *roots, ItemPointer root)
{
	Assert(roots->block == InvalidBlockNumber ||
		   ItemPointerGetBlockNumber(root) >= roots->block);

	if (ItemPointerGetBlockNumber(root) != roots->block)
	{
		roots->block = ItemPointerGetBlockNumber(root);
		memset(roots->on_page, false, sizeof(roots->on_page));
		for (; ItemPointerIsValid(&roots->next) &&
			   ItemPointerGetBlockNumber(&roots->next) <= roots->block;
			 advance(roots))
			if (ItemPointerGetBlockNumber(&roots->next) == roots->block &&
				ItemPointerGetOffsetNumber(&roots->next) <= MaxHeapTuplesPerPage)
				roots->on_page[ItemPointerGetOffsetNumber(&roots->next)] = true;
	}
	return roots->on_page[ItemPointerGetOffsetNumber(root)];
}

/*
 * The index_validate_scan callback: insert the rows that the index still lacks.
 *
 * An index that is not yet valid forbids WARM updates of its columns.  So, as on heap,
 * a chain has at most one entry in it, and the TIDs alone say which rows are missing.
 */
void
warm_index_validate_scan(Relation table, Relation index, IndexInfo *info,
						 Snapshot snapshot, ValidateIndexState *state)
{
	IndexedRoots roots = {.sorted = state->tuplesort, .block = InvalidBlockNumber};
	IndexUniqueCheck check = info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO;
	BuildScan rows;

	Assert(!index->rd_index->indisvalid);
	Assert(IsMVCCSnapshot(snapshot));

	advance(&roots);
	/* Not synchronized: the merge needs the blocks in order. */
	build_scan_begin(&rows,
					 table_beginscan_strat(table, snapshot, 0, NULL, true, false), info,
					 true);
	while (build_scan_next(&rows))
	{
		ItemPointerData root = build_scan_root(&rows);

		state->htups += 1;
		if (is_indexed(&roots, &root) || !build_scan_form_entry(&rows))
			continue;
		(void) index_insert(index, rows.values, rows.isnull, &root, table, check, false,
							info);
		state->tups_inserted += 1;
	}
	build_scan_end(&rows);
}
