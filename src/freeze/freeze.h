/*
 * When and how a surveyed page is frozen and set all-visible.
 *
 * Every function here needs the page's exclusive lock, held since the survey.
 */
#ifndef THERMOS_FREEZE_FREEZE_H
#define THERMOS_FREEZE_FREEZE_H

#include "freeze/survey.h"

extern bool thermos_eager_freeze;

/* Would a record for this page come without an image of it? */
extern bool freeze_needs_no_image(Relation table, Buffer buffer);

/* Can all of the page be frozen now, for no more images than heap would log (F1)? */
extern bool freeze_is_free(Relation table, Buffer buffer, const PageSurvey *survey,
						   uint8 map_bits);

/* Both return the number of versions changed, and bring the survey up to date. */
extern int freeze_whole_page(Relation table, Buffer buffer, const Cutoffs *cutoffs,
							 PageSurvey *survey);
extern int freeze_overdue_ids(Relation table, Buffer buffer, const Cutoffs *cutoffs,
							  PageSurvey *survey);

/* Returns the page's bits in the map, after taking back any that cannot be true. */
extern uint8 freeze_check_map(Relation table, Buffer buffer, Buffer *map,
							  const PageSurvey *survey);

/* Sets the bits that the survey allows and map_bits lacks, and returns those. */
extern uint8 freeze_set_map(Relation table, Buffer buffer, Buffer map,
							const PageSurvey *survey, uint8 map_bits);

#endif
