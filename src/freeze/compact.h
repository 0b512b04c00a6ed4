/*
 * Freezing many pages with one small record and no image (F2).
 */
#ifndef THERMOS_FREEZE_COMPACT_H
#define THERMOS_FREEZE_COMPACT_H

#include "freeze/record.h"
#include "freeze/survey.h"

extern bool compact_freeze;

extern void compact_init(void);

/* Is the compact record turned on, and safe for this table on this server? */
extern bool compact_is_usable(Relation table);

/* Can it take the page all the way to all-frozen? */
static inline bool
compact_suits(const PageSurvey *survey)
{
	return survey->plain && !survey->frozen && survey_is_all_visible(survey);
}

/*
 * Freeze and mark pages that suit, and return the number of versions changed.
 * They are locked exclusively, and covered by the pinned map page.  raised_at is
 * what refreeze_set_flag() returned, after the cutoffs of their surveys were taken.
 */
extern int compact_freeze_pages(Relation table, const Buffer *buffers, int count,
								Buffer map, TransactionId newest_xmin,
								XLogRecPtr raised_at);

#endif
