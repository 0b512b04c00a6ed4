/*
 * Freezing the new pages of a table's TOAST table, before heap vacuums that (T4).
 */
#ifndef THERMOS_VACUUM_TOAST_H
#define THERMOS_VACUUM_TOAST_H

#include "vacuum/run.h"

extern void toast_freeze_early(const VacuumRun *vacuum);

#endif
