/*
 * Telling nbtree which of a leaf's entries it may delete.
 */
#ifndef THERMOS_STALE_DELETION_H
#define THERMOS_STALE_DELETION_H

#include "access/tableam.h"

extern TransactionId warm_index_delete_tuples(Relation table,
											  TM_IndexDeleteOp *deletion);

#endif
