/*
 * Which blocks the first pass reads, going by the visibility map.
 */
#ifndef THERMOS_VACUUM_SKIP_H
#define THERMOS_VACUUM_SKIP_H

#include "vacuum/page.h"

typedef struct Skipper Skipper;

extern Skipper *skipper_begin(VacuumRun *vacuum);
extern BlockNumber skipper_next_block(void *state);
extern void skipper_resume_at(Skipper *skipper, BlockNumber block);
extern void skipper_note_page(Skipper *skipper, MapChange change);

#endif
