/*
 * Recognising a thermos table.
 */
#ifndef THERMOS_COMPAT_TABLE_H
#define THERMOS_COMPAT_TABLE_H

#include "access/tableam.h"
#include "utils/rel.h"

/* Both are filled in when the library loads. */
extern TableAmRoutine thermos_routine;
extern const TableAmRoutine *heap_routine;

static inline bool
is_thermos_table(Relation relation)
{
	return relation->rd_tableam == &thermos_routine;
}

#endif
