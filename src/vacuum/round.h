/*
 * A round: as much work for the second and third passes as memory holds.
 */
#ifndef THERMOS_VACUUM_ROUND_H
#define THERMOS_VACUUM_ROUND_H

#include "vacuum/indexes.h"

typedef struct Round Round;

extern Round *round_create(VacuumRun *vacuum, Certification *certification,
						   IndexPass *indexes);
extern bool round_gather_page(Round *round, Buffer buffer, PageSurvey *survey);
extern bool round_is_full(const Round *round);
extern void round_finish(Round *round, bool is_first_round, bool is_last_round);

#endif
