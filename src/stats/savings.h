/*
 * The account behind wal_bytes_saved; README.md has its rules.
 *
 * None of this may be called in a critical section.  Given a table that is not logged, it
 * credits nothing.
 */
#ifndef THERMOS_STATS_SAVINGS_H
#define THERMOS_STATS_SAVINGS_H

#include "executor/instrument.h"
#include "storage/bufpage.h"
#include "utils/rel.h"

/* The WAL that this process has written, and the most padding that it can have. */
static inline uint64
savings_wal_so_far(void)
{
	return pgWalUsage.wal_bytes + pgWalUsage.wal_records * (MAXIMUM_ALIGNOF - 1);
}

/* Heap would not have written what this process has since savings_wal_so_far() was start. */
extern void savings_charge(Relation table, uint64 start);

/* The same, for a record that changed this many tuples' headers on one page. */
extern void savings_charge_headers(Relation table, uint64 start, int count);

extern void savings_credit(Relation table, int64 bytes);
extern void savings_count_avoided_entries(Relation table, int count);

/* The page is all-frozen, where on heap it would await vacuum.  The caller has locked it. */
extern void savings_note_frozen_page(Relation table, Page page);

extern void savings_note_vacuum(Relation table, XLogRecPtr redo,
								BlockNumber scanned_pages, BlockNumber skipped_pages,
								bool freezes_all);

#endif
