/*
 * Thermos's vacuum.
 */
#ifndef THERMOS_VACUUM_VACUUM_H
#define THERMOS_VACUUM_VACUUM_H

#include "commands/vacuum.h"

extern void thermos_vacuum(Relation table, VacuumParams *params,
						   BufferAccessStrategy strategy);

#endif
