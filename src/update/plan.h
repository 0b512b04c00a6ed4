/*
 * Deciding, before the table is changed, whether an update can stay in its chain.
 */
#ifndef THERMOS_UPDATE_PLAN_H
#define THERMOS_UPDATE_PLAN_H

#include "storage/bufmgr.h"

#include "update/table.h"

typedef enum WarmOutcome
{
	WARM_PLAN_SAME_ENTRIES, /* HOT */
	WARM_PLAN_NEW_ENTRIES,	/* WARM */

	/* The reasons for taking heap's path. */
	WARM_PLAN_SWITCHED_OFF,
	WARM_PLAN_INDEX_REFUSES,
	WARM_PLAN_PAGE_FULL,
	WARM_PLAN_OLD_SNAPSHOT,
	WARM_PLAN_ROW_BUSY
} WarmOutcome;

typedef struct WarmPlan
{
	WarmOutcome outcome;
	Buffer buffer;	   /* the old version's, pinned */
	HeapTupleData old; /* t_data is NULL if there is none */
	uint16 old_marks;

	Bitmapset *changed_columns; /* indexed ones */
	int changed_indexes;

	/* Only for new entries. */
	OffsetNumber root;
	uint16 suspicion;
	bool chain_is_suspect; /* already, even if the old version has no mark yet (D1) */
} WarmPlan;

static inline bool
warm_plan_stays_in_chain(const WarmPlan *plan)
{
	return plan->outcome == WARM_PLAN_SAME_ENTRIES ||
		   plan->outcome == WARM_PLAN_NEW_ENTRIES;
}

/* Where the latest row that was fetched by its TID lay.  Only a hint, and not pinned. */
extern Buffer warm_fetched_buffer;

extern void warm_plan_look(Relation relation, ItemPointer old_tid, HeapTuple version,
						   WarmPlan *plan);
extern void warm_plan_indexes(WarmTable *table, HeapTuple version, HeapTuple given,
							  CommandId command, WarmPlan *plan);
extern bool warm_plan_is_plainly_refused(const WarmTable *table, HeapTuple version,
										 WarmPlan *plan);

#endif
