/*
 * One look at every item on a page: all that vacuum and settling decide from.
 */
#ifndef THERMOS_FREEZE_SURVEY_H
#define THERMOS_FREEZE_SURVEY_H

#include "access/htup_details.h"
#include "access/multixact.h"

#include "compat/vacuum_api.h"

typedef struct PageSurvey
{
	int live;		   /* counted as ANALYZE counts */
	int recently_dead; /* some snapshot may still see them */
	int removable;	   /* versions that pruning would remove */
	int suspects;	   /* chains; never 0 if a version is suspect */
	bool in_use;	   /* has more than dead and unused items */

	bool visible;	/* everybody sees every version */
	bool frozen;	/* no version has an id left */
	bool freezable; /* every id is old enough to be frozen */
	bool plain;		/* freezing would only set bits for xmin */
	bool overdue;	/* some id has to be frozen */

	TransactionId newest_xmin; /* of those not frozen, if the page is visible */
	IdPair oldest;			   /* no later than the cutoffs' running ids */

	int dead_count;
	OffsetNumber dead[MaxHeapTuplesPerPage];
} PageSurvey;

/* Needs an exclusive lock.  Keeps the item at hand in *offset. */
extern void survey_page(Relation table, Buffer buffer, const Cutoffs *cutoffs,
						PageSurvey *survey, OffsetNumber *offset);

/* May the page be set all-visible?  Never with a suspect (W8). */
static inline bool
survey_is_all_visible(const PageSurvey *survey)
{
	return survey->visible && survey->dead_count == 0 && survey->suspects == 0;
}

static inline void
id_pair_lower(IdPair *pair, IdPair other)
{
	if (TransactionIdPrecedes(other.xid, pair->xid))
		pair->xid = other.xid;
	if (MultiXactIdPrecedes(other.multi, pair->multi))
		pair->multi = other.multi;
}

#endif
