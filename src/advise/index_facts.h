/*
 * Reading what the catalogs and the statistics say of a table's indexes.
 */
#ifndef THERMOS_ADVISE_INDEX_FACTS_H
#define THERMOS_ADVISE_INDEX_FACTS_H

#include "advise/facts.h"

extern List *index_facts_read(const TableFacts *table, double counted_rows,
							  double *scans);

#endif
