/*
 * The pages that wait for one compact freeze record (F2).
 */
#ifndef THERMOS_VACUUM_BATCH_H
#define THERMOS_VACUUM_BATCH_H

#include "vacuum/skip.h"

typedef struct Batch Batch;

extern Batch *batch_begin(VacuumRun *vacuum, Skipper *skipper, Buffer *map);
extern void batch_add(Batch *batch, Buffer buffer, const PageSurvey *survey);
extern void batch_finish(Batch *batch);
extern bool batch_has_set_refreeze_flag(const Batch *batch);

#endif
