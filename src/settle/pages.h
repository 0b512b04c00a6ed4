/*
 * Settling a range of one table's pages.
 */
#ifndef THERMOS_SETTLE_PAGES_H
#define THERMOS_SETTLE_PAGES_H

#include "datatype/timestamp.h"
#include "storage/buf.h"

#include "settle/queue.h"

typedef enum SettleOutcome
{
	SETTLE_DONE,	   /* nothing is left, or only what is for vacuum */
	SETTLE_TOO_EARLY,  /* some snapshot in the database does not see the rows yet */
	SETTLE_TABLE_BUSY, /* somebody has or wants a lock on the table */
	SETTLE_SPENT	   /* the budget ran out */
} SettleOutcome;

typedef struct SettleJob
{
	PageRange range;	   /* shrinks as pages are done */
	TransactionId horizon; /* the transactions that filled them precede this */
	PageRange missed;	   /* pages worth another try; none if its table is invalid */
} SettleJob;

typedef struct SettleBudget
{
	int pages; /* that may be read or dirtied */
	TimestampTz deadline;
} SettleBudget;

/* Runs in a transaction of its own, waits for no lock, and lowers budget->pages. */
extern SettleOutcome settle_pages(SettleJob *job, BufferAccessStrategy strategy,
								  SettleBudget *budget);

#endif
