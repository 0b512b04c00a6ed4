/*
 * Moving rows from the queue to one page, with one WAL record.
 */
#ifndef THERMOS_LOAD_PAGE_FILL_H
#define THERMOS_LOAD_PAGE_FILL_H

#include "access/xact.h"
#include "storage/buf.h"

#include "load/row_queue.h"

/* Whose rows they are. */
typedef struct RowOrigin
{
	TransactionId xid;
	CommandId command;
	bool frozen;
	bool heap_logs_each; /* heap would have been given them one at a time */
} RowOrigin;

/* A copy of the rows that went to one page, for logical decoding (L2). */
typedef struct UndecodedRows
{
	BlockNumber block;
	int count;
	OffsetNumber offsets[MaxHeapTuplesPerPage];
	Size length;
	PGAlignedBlock rows;
} UndecodedRows;

/* Redo and decoding take xmin from the record, and the record from whoever logs it. */
static inline bool
row_origin_is_current(const RowOrigin *origin)
{
	return origin->xid == GetCurrentTransactionIdIfAny();
}

extern int page_fill(Relation table, Buffer buffer, RowQueue *queue, Size room,
					 const RowOrigin *origin, OffsetNumber *offsets,
					 UndecodedRows *undecoded);
extern void page_fill_log_for_decoding(Relation table, UndecodedRows *undecoded);

#endif
