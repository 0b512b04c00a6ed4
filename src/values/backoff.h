/*
 * Comparing less often in a column whose values keep changing (T1).
 */
#ifndef THERMOS_VALUES_BACKOFF_H
#define THERMOS_VALUES_BACKOFF_H

#include "utils/rel.h"

extern bool values_backoff_skips(Relation table, int column);
extern void values_backoff_note(Relation table, int column, bool was_kept);

#endif
