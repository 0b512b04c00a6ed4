/*
 * This process's counts.
 */
#include "postgres.h"

#include "stats/counters.h"

static int64 totals[THERMOS_COUNTERS];

void
counters_init(void)
{
	memset(totals, 0, sizeof(totals));
}

void
counters_add(Relation table, ThermosCounter counter, int64 amount)
{
	totals[counter] += amount;
}
