/*
 * Wrapping an index's scan callbacks.
 */
#ifndef THERMOS_SCAN_WRAP_H
#define THERMOS_SCAN_WRAP_H

#include "utils/rel.h"

extern void warm_wrap_index(Relation index);
extern struct IndexFetchTableData *warm_index_fetch_begin(Relation table);

#endif
