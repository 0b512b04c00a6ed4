/*
 * An update whose new version does not fit on the old one's page.
 */
#ifndef THERMOS_UPDATE_FULL_PAGE_H
#define THERMOS_UPDATE_FULL_PAGE_H

#include "update/plan.h"

extern bool full_page_prepare(Relation relation, RelationState *state,
							  HeapTuple version, HeapTuple given, CommandId command,
							  WarmPlan *plan);

#endif
