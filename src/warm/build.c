/*
 * Feeding a table's rows to a new index.
 *
 * As on heap, a chain gets one entry, for its newest version, and a new index is
 * kept from the snapshots that can see an older one.  A rebuilt index is not kept
 * from anybody, so there a WARM chain must get all its entries back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/index.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "compat/heap.h"
#include "warm/build_scan.h"
#include "warm/chain.h"
#include "warm/entry.h"
#include "warm/marks.h"
#include "warm/warm.h"

typedef enum Standing
{
	STANDING_GONE,
	STANDING_ALIVE,
	STANDING_DELETED,  /* but some snapshot may see it */
	STANDING_REPLACED, /* likewise, and its chain goes on */
	STANDING_UNDECIDED
} Standing;

typedef struct Build
{
	BuildScan rows;
	Relation index;
	TransactionId oldest_xmin; /* invalid if the scan's snapshot chooses the versions */
	bool beside_writers;	   /* a summary of all that anybody may come to see */
	bool rebuilding;
	WarmEntryMaker *maker; /* only to rebuild a capable index */
	double live_rows;
} Build;

/* Under a share lock.  If undecided, says whom to wait for. */
static Standing
standing_now(Build *build, TransactionId *writer)
{
	HeapTuple version = build->rows.version;
	Standing outdated =
		HeapTupleIsHotUpdated(version) ? STANDING_REPLACED : STANDING_DELETED;

	switch (HeapTupleSatisfiesVacuum(version, build->oldest_xmin,
									 build->rows.scan->rs_cbuf))
	{
		case HEAPTUPLE_LIVE:
			return STANDING_ALIVE;
		case HEAPTUPLE_RECENTLY_DEAD:
			return outdated;
		case HEAPTUPLE_INSERT_IN_PROGRESS:
			*writer = HeapTupleHeaderGetXmin(version->t_data);
			return build->beside_writers ||
						   TransactionIdIsCurrentTransactionId(*writer) ?
					   STANDING_ALIVE :
					   STANDING_UNDECIDED;
		case HEAPTUPLE_DELETE_IN_PROGRESS:
			if (build->beside_writers)
				return STANDING_ALIVE;
			*writer = HeapTupleHeaderGetUpdateXid(version->t_data);
			return TransactionIdIsCurrentTransactionId(*writer) ? outdated :
																  STANDING_UNDECIDED;
		default:
			return STANDING_GONE;
	}
}

/* The build's lock shuts writers out, unless one has let go of its own early. */
static Standing
standing_of_version(Build *build)
{
	Buffer buffer = build->rows.scan->rs_cbuf;

	if (!TransactionIdIsValid(build->oldest_xmin))
		return STANDING_ALIVE;
	for (;;)
	{
		TransactionId writer = InvalidTransactionId;
		Standing standing;

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		standing = standing_now(build, &writer);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		if (standing != STANDING_UNDECIDED)
			return standing;
		XactLockTableWait(writer, build->rows.table, &build->rows.version->t_self,
						  XLTW_InsertIndex);
	}
}

/*
 * Lists the versions after the one in hand that are not dead.  False unless the whole
 * chain is suspect: otherwise no scan would recheck a second entry.
 */
static bool
list_successors(Build *build, WarmChain *later)
{
	Buffer buffer = build->rows.scan->rs_cbuf;
	ItemPointerData root = build_scan_root(&build->rows);
	bool all_suspect = true;
	bool passed = false;
	WarmChain chain;

	later->length = 0;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	warm_chain_read(BufferGetPage(buffer), ItemPointerGetOffsetNumber(&root), &chain);
	for (int i = 0; i < chain.length; i++)
	{
		HeapTupleData version;

		warm_version_at(build->rows.table, buffer, chain.offsets[i], &version);
		if (HeapTupleSatisfiesVacuum(&version, build->oldest_xmin, buffer) ==
			HEAPTUPLE_DEAD)
			continue;
		all_suspect &= warm_may_be_stale(build->maker, version.t_data);
		if (passed)
			later->offsets[later->length++] = chain.offsets[i];
		passed |= version.t_data == build->rows.version->t_data;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return all_suspect;
}

/*
 * Was it replaced too early for any snapshot that the planner lets use the index?  It
 * may then be older than the index, and make an expression fail.
 */
static bool
is_hidden_from_index(Build *build)
{
	Relation index = build->index;
	TransactionId updater;

	if (!index->rd_index->indcheckxmin)
		return false;
	LockBuffer(build->rows.scan->rs_cbuf, BUFFER_LOCK_SHARE);
	updater = HeapTupleHeaderGetUpdateXid(build->rows.version->t_data);
	LockBuffer(build->rows.scan->rs_cbuf, BUFFER_LOCK_UNLOCK);
	return TransactionIdPrecedesOrEquals(
		updater, HeapTupleHeaderGetXmin(index->rd_indextuple->t_data));
}

/* Of the versions that share a key, the newest supplies the entry. */
static bool
has_key_of_its_own(Build *build)
{
	HeapTuple version = build->rows.version;
	bool distinct = true;
	WarmChain later;
	WarmEntry own;

	if (!warm_may_be_stale(build->maker, version->t_data) ||
		is_hidden_from_index(build) || !list_successors(build, &later))
		return false;

	warm_entry_of_version(build->maker, version, &own);
	for (int i = 0; distinct && own.present && i < later.length; i++)
	{
		HeapTupleData successor;
		WarmEntry other;

		warm_version_at(build->rows.table, build->rows.scan->rs_cbuf, later.offsets[i],
						&successor);
		warm_entry_of_version(build->maker, &successor, &other);
		distinct = warm_entry_compare(build->maker, build->index, &own, &other) ==
				   WARM_DIFFERENT;
	}
	warm_maker_reset(build->maker);
	return distinct;
}

static bool
replaced_version_needs_entry(Build *build)
{
	/*
	 * A summary must cover a value that heap would have left in a chain of its own.
	 * Expressions may fail on a version older than the index, so ask for a reason.
	 */
	if (compat_index_summarizes(build->index))
		return (build->rebuilding || build->beside_writers) &&
			   (!warm_index_computes(build->index) ||
				warm_is_suspect(build->rows.version->t_data));
	return build->maker != NULL && has_key_of_its_own(build);
}

static void
offer_version(Build *build, IndexBuildCallback callback, void *callback_state)
{
	Standing standing = standing_of_version(build);
	ItemPointerData root;

	if (standing == STANDING_GONE)
		return;
	if (standing == STANDING_REPLACED)
	{
		build->rows.info->ii_BrokenHotChain = true;
		if (!replaced_version_needs_entry(build))
			return;
	}
	build->live_rows += standing == STANDING_ALIVE;

	if (!build_scan_form_entry(&build->rows))
		return;
	root = build_scan_root(&build->rows);
	callback(build->index, &root, build->rows.values, build->rows.isnull,
			 standing == STANDING_ALIVE, callback_state);
}

/* scan is given by a parallel build and by amcheck, and is ended here. */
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

	build.rebuilding = ReindexIsProcessingIndex(RelationGetRelid(index));
	if (build.rebuilding && warm_index_is_capable(index))
		build.maker = warm_maker_create(table, index, WARM_AS_CALLER);

	build_scan_begin(&build.rows, scan, info, progress);
	while (build_scan_next(&build.rows))
		offer_version(&build, callback, callback_state);
	build_scan_end(&build.rows);

	if (registered != NULL)
		UnregisterSnapshot(registered);
	return build.live_rows;
}
