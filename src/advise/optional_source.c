/*
 * Reading what thermos_advise can do without; see optional_source.h.
 */
#include "postgres.h"

#include "advise/optional_source.h"
#include "compat/attempt.h"

static void
run_select(void *query)
{
	if (SPI_execute(query, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", (const char *) query);
}

SPITupleTable *
optional_source_read(const char *query)
{
	ErrorData *error = attempt(run_select, unconstify(char *, query));

	if (error != NULL)
	{
		elog(DEBUG1, "thermos_advise goes without a source: %s", error->message);
		return NULL;
	}
	return SPI_tuptable->numvals > 0 ? SPI_tuptable : NULL;
}
