/*
 * Deciding that an index entry is stale, and deleting it.
 *
 * The verdict is reached with no lock on the index, so that it may read the
 * disk, fetch TOAST and run expressions.  It can only go out of date by the
 * chain gaining a version, and that is checked again under the leaf's lock.
 * A sweep can mostly tell so without the table; see stale/reuse_counts.h.
 */
#ifndef THERMOS_STALE_STALE_H
#define THERMOS_STALE_STALE_H

#include "storage/bufmgr.h"

#include "warm/entry.h"

typedef enum WarmVerdict
{
	WARM_IN_DOUBT,
	WARM_NEEDED,
	WARM_STALE,
	WARM_DELETED
} WarmVerdict;

typedef struct WarmJudge
{
	Relation table;
	Relation index;
	WarmEntryMaker *maker; /* for judging; deleting needs none */
	BufferAccessStrategy strategy;
	bool is_sweep;
	bool shuns_toast; /* a TOASTed row is then left in doubt */
} WarmJudge;

/* One entry under examination. */
typedef struct WarmCase
{
	IndexTuple key; /* a private copy */
	ItemPointerData root;

	/* The chain's newest version that was not dead at the verdict, if any. */
	OffsetNumber newest;
	TransactionId newest_xmin;
	/* What killed the newest of the dead ones, which a standby may still see. */
	TransactionId horizon;

	WarmVerdict verdict : 8;
	bool is_watched : 1;
	uint32 disturbances; /* if so, their count when the sweep saw the entry */
} WarmCase;

extern void warm_judge(const WarmJudge *judge, Buffer buffer, WarmCase *entry,
					   OffsetNumber mismatch);
extern bool warm_is_undisturbed(const WarmJudge *judge, const WarmCase *entry);
extern void warm_sort_cases(WarmCase *cases, int count);
extern int warm_delete_stale(const WarmJudge *judge, Buffer leaf, WarmCase *cases,
							 int count, bool may_empty);
extern int warm_delete_stale_if_free(const WarmJudge *judge, BlockNumber leaf_block,
									 WarmCase *cases, int count);

#endif
