/*
 * Reading every (key, TID) pair of a GIN index that may be damaged, beside writers.
 */
#ifndef THERMOS_CHECK_POSTINGS_H
#define THERMOS_CHECK_POSTINGS_H

#include "access/gin_private.h"

#include "check/report.h"

/* key is safe to take apart.  Its first key_size bytes are all that matter. */
typedef void (*PostingSink)(IndexTuple key, Size key_size, const ItemPointerData *tid,
							void *argument);

/* A pair that writers move meanwhile can be missed, or be seen twice. */
extern void check_postings(Check *check, GinState *gin, PostingSink sink,
						   void *argument);

#endif
