/*
 * How the first and third passes leave a page.
 */
#ifndef THERMOS_VACUUM_PAGE_H
#define THERMOS_VACUUM_PAGE_H

#include "vacuum/run.h"

/* A page's visibility map bits before vacuum finished it, and those that it added. */
typedef struct MapChange
{
	uint8 had;
	uint8 gained;
} MapChange;

extern MapChange page_freeze_and_set_map(VacuumRun *vacuum, Buffer buffer, Buffer *map,
										 PageSurvey *survey, bool is_pruned);
extern void page_count_map_bits(VacuumRun *vacuum, uint8 gained);
extern void page_release(VacuumRun *vacuum, Buffer buffer, bool record_space);
extern void page_release_map(Buffer *map);

#endif
