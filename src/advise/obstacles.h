/*
 * Saying what stands in the way of a table's gain.
 */
#ifndef THERMOS_ADVISE_OBSTACLES_H
#define THERMOS_ADVISE_OBSTACLES_H

#include "advise/writes.h"

/* A gain, or an obstacle, that concerns less than this share is not worth a word. */
#define NOTABLE_SHARE 0.05

extern List *obstacles_of_table(const TableFacts *table, const ServerFacts *server,
								List *writes);

#endif
