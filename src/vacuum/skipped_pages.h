/*
 * Row counts and free space for the pages that the first pass skips (W16).
 */
#ifndef THERMOS_VACUUM_SKIPPED_PAGES_H
#define THERMOS_VACUUM_SKIPPED_PAGES_H

#include "vacuum/run.h"

typedef struct SkippedPages SkippedPages;

extern SkippedPages *skipped_pages_begin(const VacuumRun *vacuum);
extern void skipped_pages_add(SkippedPages *skipped, BlockNumber first,
							  BlockNumber end);
extern double skipped_pages_estimate_live_rows(VacuumRun *vacuum,
											   const SkippedPages *skipped);

#endif
