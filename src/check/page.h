/*
 * One page of the table, checked by itself and copied for the checks of its entries.
 */
#ifndef THERMOS_CHECK_PAGE_H
#define THERMOS_CHECK_PAGE_H

#include "access/htup_details.h"

#include "check/report.h"

typedef struct CheckedItem
{
	bool damaged;
	bool visible; /* to the check's snapshot */
	bool toasted;
	bool reached; /* from some root */
	TransactionId updater;

	/* For the root of a chain; otherwise InvalidOffsetNumber. */
	OffsetNumber first_version;
	OffsetNumber visible_version;
} CheckedItem;

typedef struct CheckedPage
{
	Check *check;
	BlockNumber block;
	bool usable;
	OffsetNumber last;
	CheckedItem items[MaxHeapTuplesPerPage + 1]; /* by offset */
	PGAlignedBlock copy;
} CheckedPage;

extern void check_page(Check *check, BlockNumber block, CheckedPage *page);

/* The item must be a version that is not damaged.  The result points into the copy. */
extern HeapTupleData checked_version(CheckedPage *page, OffsetNumber offset);

/* Is there a chain's root at the offset, or a dead item, which entries may outlast? */
extern bool may_have_entries(Page page, OffsetNumber offset);

/* Reports the bits that the visibility map has for pages that the table does not have. */
extern void check_map_past_end(Check *check);

/* What the visibility map says of a block, whose buffer the caller has locked. */
extern uint8 check_map_status(Relation table, BlockNumber block);

#endif
