/*
 * Loads that arrive a row at a time and need no TIDs (L2): CREATE TABLE AS,
 * SELECT INTO, materialized views, and ALTER TABLE's rewrite.
 */
#ifndef THERMOS_LOAD_BUFFERED_LOAD_H
#define THERMOS_LOAD_BUFFERED_LOAD_H

#include "access/heapam.h"

/* Innermost first.  Exposed so that statements that load nothing pay one test. */
extern struct BufferedLoad *buffered_loads;

extern bool buffered_load_insert(Relation table, TupleTableSlot *slot,
								 CommandId command, int options,
								 BulkInsertState bistate);
extern void buffered_load_finish(Relation table);
extern void buffered_load_stop_buffering(Relation table);
extern void buffered_load_check_finished(void);
extern void buffered_load_abort(SubTransactionId subxact);
extern void buffered_load_reset(void);

/* Call before anything but the load itself reads or writes the table. */
static inline void
buffered_load_before_access(Relation table)
{
	if (unlikely(buffered_loads != NULL))
		buffered_load_stop_buffering(table);
}

#endif
