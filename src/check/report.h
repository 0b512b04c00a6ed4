/*
 * What the parts of thermos_check() share.
 *
 * The check takes one snapshot, sorts the entries of each btree by TID, and then reads
 * the table once, laying each chain beside its entries.  A row that the snapshot sees
 * had its entries before the first leaf was read, and keeps them.  Any other entry may
 * be gone by the time it is checked, so it is reported only after it has been seen
 * again, under its leaf's lock, together with the chain.
 *
 * This code checks WARM's work, so it shares only the marks and entry.h with it.  It
 * validates each byte of a page before it hands it to the server's own routines, and
 * asserts nothing about a page's contents.
 */
#ifndef THERMOS_CHECK_REPORT_H
#define THERMOS_CHECK_REPORT_H

#include "nodes/execnodes.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

typedef enum Fault
{
	FAULT_UNREADABLE,
	FAULT_DAMAGED_PAGE,
	FAULT_DAMAGED_ROW,
	FAULT_DAMAGED_VALUE,
	FAULT_BROKEN_CHAIN,
	FAULT_VISIBILITY_MAP,
	FAULT_DAMAGED_INDEX,
	FAULT_ENTRY_ORDER,
	FAULT_DUPLICATE_ENTRY,
	FAULT_MISSING_ENTRY,
	FAULT_WRONG_ENTRY,
	FAULT_STALE_ENTRY,
	FAULT_DANGLING_ENTRY
} Fault;

/* The check of one table. */
typedef struct Check
{
	ReturnSetInfo *result;
	Relation table;
	bool name_table; /* it is a partition or TOAST table of the one asked about */
	bool toast_is_damaged;
	Snapshot snapshot;
	BufferAccessStrategy strategy;
	uint32 faults_seen; /* a bit for each Fault */
} Check;

/* Where a fault lies.  A whole page of the table has offset 0. */
typedef struct Place
{
	Relation index;	   /* NULL for the table */
	BlockNumber block; /* of the table; InvalidBlockNumber for none */
	OffsetNumber offset;
} Place;

static inline Place
place_in_table(BlockNumber block, OffsetNumber offset)
{
	return (Place){NULL, block, offset};
}

static inline Place
place_of_entry(Relation index, const ItemPointerData *tid)
{
	return (Place){index, ItemPointerGetBlockNumberNoCheck(tid),
				   ItemPointerGetOffsetNumberNoCheck(tid)};
}

extern void check_report(Check *check, Place place, Fault fault, const char *detail,
						 ...) pg_attribute_printf(4, 5);

extern bool check_guarded(Check *check, Place place, Fault fault, void (*step)(void *),
						  void *argument);

#endif
