/*
 * The account behind wal_bytes_saved; see savings.h.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "stats/counters.h"
#include "stats/savings.h"

/* A btree's record for an entry with the shortest key.  Other kinds of index log more. */
#define ENTRY_RECORD_BYTES 64

/* A freeze record without an image, if every tuple has a plan of its own. */
#define HEADERS_RECORD_BYTES(count) (64 + 14 * (uint64) (count))

/* The next change to an all-visible page names the map's page too, in recent releases. */
#define MAP_REFERENCE_BYTES 8

static void
charge(Relation table, uint64 bytes)
{
	if (bytes > 0)
		counters_add(table, COUNT_WAL_BYTES_SAVED, -(int64) bytes);
}

void
savings_charge(Relation table, uint64 start)
{
	charge(table, savings_wal_so_far() - start);
}

/*
 * The record's image of the page is free.  Headers change only on a page that heap's update
 * or vacuum logs at that point too, and whichever record comes first carries the image.
 */
void
savings_charge_headers(Relation table, uint64 start, int count)
{
	charge(table, Min(savings_wal_so_far() - start, HEADERS_RECORD_BYTES(count)));
}

void
savings_credit(Relation table, int64 bytes)
{
	if (RelationNeedsWAL(table))
		counters_add(table, COUNT_WAL_BYTES_SAVED, bytes);
}

/* For index entries that heap would have written. */
void
savings_count_avoided_entries(Relation table, int count)
{
	counters_add(table, COUNT_ENTRIES_AVOIDED, count);
	savings_credit(table, (int64) count * ENTRY_RECORD_BYTES);
}

void
savings_note_frozen_page(Relation table, Page page)
{
	int64 bytes = BLCKSZ - (int64) PageGetExactFreeSpace(page);
	FrozenAhead one = {*compat_file_of(table), 1, bytes, bytes, GetRedoRecPtr()};

	if (!RelationNeedsWAL(table))
		return;
	counters_add_frozen_ahead(table, &one);
	charge(table, MAP_REFERENCE_BYTES);
}

/*
 * A vacuum that began when GetRedoRecPtr() was redo has ended.  freezes_all says that heap's
 * would have frozen every row that it could.
 *
 * Heap logs an image as it freezes a page, and also as it sets one all-visible if hints are
 * logged.  There is no telling how small compression would have made it.
 */
void
savings_note_vacuum(Relation table, XLogRecPtr redo, BlockNumber scanned_pages,
					BlockNumber skipped_pages, bool freezes_all)
{
	VacuumPass vacuum = {.file = *compat_file_of(table),
						 .redo = redo,
						 .scanned_pages = scanned_pages,
						 .skipped_pages = skipped_pages,
						 .heap_logs_images = (freezes_all || XLogHintBitIsNeeded()) &&
											 fullPageWrites &&
											 wal_compression == WAL_COMPRESSION_NONE};

	counters_add_vacuum(table, &vacuum);
}
