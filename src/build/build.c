/*
 * Feeding a table's rows to a new index.
 *
 * As on heap, a chain gets an entry for its newest version.  build/replaced.c says what
 * the versions before it need.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "build/build.h"
#include "build/replaced.h"
#include "build/table_scan.h"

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
	ReplacedVersions *replaced;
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

static void
offer_version(Build *build, IndexBuildCallback callback, void *callback_state)
{
	Standing standing = standing_of_version(build);
	ItemPointerData root;

	if (standing == STANDING_GONE)
		return;
	if (standing == STANDING_REPLACED)
	{
		ReplacedNeed need = replaced_version_need(build->replaced);

		if (need == REPLACED_NEEDS_HIDING)
			build->rows.info->ii_BrokenHotChain = true;
		if (need != REPLACED_NEEDS_ENTRY)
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

	build_scan_begin(&build.rows, scan, info, progress);
	build.replaced =
		replaced_versions_begin(&build.rows, index, build.oldest_xmin, any_visible);
	while (build_scan_next(&build.rows))
		offer_version(&build, callback, callback_state);
	replaced_versions_end(build.replaced);
	build_scan_end(&build.rows);

	if (registered != NULL)
		UnregisterSnapshot(registered);
	return build.live_rows;
}
