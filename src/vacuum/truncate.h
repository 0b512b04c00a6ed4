/*
 * Giving the empty pages at a table's end back to the operating system.
 */
#ifndef THERMOS_VACUUM_TRUNCATE_H
#define THERMOS_VACUUM_TRUNCATE_H

#include "vacuum/run.h"

extern void truncate_empty_tail(VacuumRun *vacuum);

#endif
