/*
 * Checks of the structures that the server fills only for real work, so no stand-in
 * can show their layout.  Each looks at the one that thermos was given, before any use,
 * and raises the refusal if a field holds what the server never puts there.
 */
#ifndef THERMOS_COMPAT_LAYOUT_GIVEN_H
#define THERMOS_COMPAT_LAYOUT_GIVEN_H

#include "catalog/index.h"
#include "commands/vacuum.h"
#include "nodes/execnodes.h"

extern void compat_check_vacuum_params(const VacuumParams *params);
extern void compat_check_validation(const ValidateIndexState *state);
extern void compat_check_domain_constraint(const DomainConstraintState *constraint);

/* After a SELECT. */
extern void compat_check_spi_rows(void);

#endif
