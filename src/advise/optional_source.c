/*
 * Reading a view that the advice can do without.
 *
 * Were an SQL definition to name such a view, the extension would depend on it, and could
 * be dropped with it.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "advise/optional_source.h"
#include "compat/attempt.h"

static void
run_select(void *query)
{
	int level = NewGUCNestLevel();

	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	if (SPI_execute(query, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", (const char *) query);
	AtEOXact_GUC(true, level);
}

/*
 * The rows of a SELECT, or NULL if it finds none or fails.  There are too many ways to
 * lock a view down, or to leave it broken, for any check beforehand to know them all.
 * The caller is connected to SPI.
 */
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
