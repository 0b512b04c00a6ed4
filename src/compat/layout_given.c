/*
 * Checks of the structures that the server hands to thermos; see layout_given.h.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "postmaster/bgworker_internals.h"

#include "compat/layout_given.h"
#include "compat/server.h"

static bool
is_on_or_off(VacOptValue option)
{
	return option == VACOPTVALUE_ENABLED || option == VACOPTVALUE_DISABLED;
}

/* The server has settled both options, and their neighbours are mostly -1 or 0. */
void
compat_check_vacuum_params(const VacuumParams *params)
{
	bool options =
		is_on_or_off(params->truncate) && (is_on_or_off(params->index_cleanup) ||
										   params->index_cleanup == VACOPTVALUE_AUTO);
	bool workers =
		params->nworkers >= -1 && params->nworkers <= MAX_PARALLEL_WORKER_LIMIT;

	compat_require_layout("VacuumParams", options && workers);
}

/* Only the index has been read so far. */
void
compat_check_validation(const ValidateIndexState *state)
{
	bool uncounted = state->htups == 0 && state->tups_inserted == 0;

	compat_require_layout("ValidateIndexState", state->tuplesort != NULL && uncounted);
}

/* In the type cache, a name comes before the expression and a null after it. */
void
compat_check_domain_constraint(const DomainConstraintState *constraint)
{
	bool is_check = constraint->constrainttype == DOM_CONSTRAINT_CHECK;

	compat_require_layout("DomainConstraintState",
						  (constraint->check_expr != NULL) == is_check &&
							  constraint->check_exprstate == NULL);
}

/* numvals follows the other fields that thermos reads. */
void
compat_check_spi_rows(void)
{
	compat_require_layout("SPITupleTable", SPI_tuptable->numvals == SPI_processed);
}
