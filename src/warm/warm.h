/*
 * WARM's callbacks for the access method.  README.md has the protocol.
 */
#ifndef THERMOS_WARM_H
#define THERMOS_WARM_H

#include "access/tableam.h"

extern TransactionId warm_index_delete_tuples(Relation table,
											  TM_IndexDeleteOp *deletion);

#endif
