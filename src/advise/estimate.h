/*
 * Estimating a table's WAL on heap, and what thermos would save of it.
 */
#ifndef THERMOS_ADVISE_ESTIMATE_H
#define THERMOS_ADVISE_ESTIMATE_H

#include "advise/writes.h"

/* In the order of thermos_estimate()'s columns. */
typedef enum Saving
{
	SAVED_BY_UPDATES,
	SAVED_BY_SORTING,
	SAVED_BY_LARGE_VALUES,
	SAVED_BY_LOADS,
	SAVED_BY_FREEZING,
	SAVINGS
} Saving;

/* In bytes of WAL.  An unlogged table is treated as if it were logged. */
typedef struct Estimate
{
	double heap;
	double saved_by[SAVINGS];
	double saved;
	double entries_avoidable;
	double seen_share; /* of the rows written: those whose statement is known */
} Estimate;

extern Estimate estimate_table(const TableFacts *table, const ServerFacts *server,
							   List *writes);

#endif
