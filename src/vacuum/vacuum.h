/*
 * Thermos's vacuum.
 */
#ifndef THERMOS_VACUUM_VACUUM_H
#define THERMOS_VACUUM_VACUUM_H

#include "commands/vacuum.h"

/* Defines the settings of vacuum and freezing, and starts what they need. */
extern void thermos_vacuum_init(void);

extern void thermos_vacuum(Relation table, VacuumParams *params,
						   BufferAccessStrategy strategy);

#endif
