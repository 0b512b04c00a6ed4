/*
 * Looking less often for values to keep, where they keep changing (T1).
 */
#ifndef THERMOS_VALUES_BACKOFF_H
#define THERMOS_VALUES_BACKOFF_H

#include "utils/rel.h"

extern bool values_backoff_skips_row(Relation table);
extern bool values_backoff_skips_column(Relation table, int column);
extern void values_backoff_note_row(Relation table, bool has_kept);
extern void values_backoff_note_column(Relation table, int column, bool was_kept);

#endif
