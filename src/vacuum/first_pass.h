/*
 * The first pass: prune, and finish each page or gather it for a round (W13).
 */
#ifndef THERMOS_VACUUM_FIRST_PASS_H
#define THERMOS_VACUUM_FIRST_PASS_H

#include "vacuum/round.h"
#include "vacuum/skipped_pages.h"

typedef struct FirstPass FirstPass;

extern FirstPass *first_pass_begin(VacuumRun *vacuum, Round *round,
								   SkippedPages *skipped);
extern BlockNumber first_pass_scan(FirstPass *pass, BlockNumber from);
extern void first_pass_end(FirstPass *pass);

#endif
