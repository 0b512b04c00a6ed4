/*
 * Counting stale entries among ANALYZE's dead rows.
 */
#ifndef THERMOS_VACUUM_ANALYZE_H
#define THERMOS_VACUUM_ANALYZE_H

#include "access/tableam.h"

extern bool warm_analyze_next_tuple(TableScanDesc scan, TransactionId oldest_xmin,
									double *live_rows, double *dead_rows,
									TupleTableSlot *slot);

#endif
