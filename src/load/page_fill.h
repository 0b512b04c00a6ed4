/*
 * Moving rows from the queue to one page, with one WAL record.
 */
#ifndef THERMOS_LOAD_PAGE_FILL_H
#define THERMOS_LOAD_PAGE_FILL_H

#include "storage/buf.h"

#include "load/row_queue.h"

/* Whose rows they are. */
typedef struct RowOrigin
{
	TransactionId xid;
	CommandId command;
	bool frozen;
} RowOrigin;

extern int page_fill(Relation table, Buffer buffer, RowQueue *queue,
					 const RowOrigin *origin, OffsetNumber *offsets);

#endif
