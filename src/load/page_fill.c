/*
 * Moving rows from the queue to one page, with one WAL record.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xloginsert.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

#include "common/asserts.h"
#include "freeze/stamp.h"
#include "load/page_fill.h"
#include "stats/savings.h"

/* Heap's INSERT record takes 54 bytes beside the row's data.  A queued row takes 7 or 8. */
#define INSERT_RECORD_EXTRA_BYTES 46

/* The rows that went to a page. */
typedef struct PlacedRows
{
	char *start;
	char *end;
	int count;
	OffsetNumber *offsets;
	bool page_was_empty;
} PlacedRows;

/* The first free line pointer after offset, given that none past last is in use. */
static inline OffsetNumber
next_free_line(Page page, OffsetNumber offset, OffsetNumber last)
{
	do
		offset++;
	while (offset <= last && ItemIdIsUsed(PageGetItemId(page, offset)));
	return offset;
}

/* Move the queue's first row to the page, and then as many as fillfactor and room allow. */
static void
place_rows(Page page, BlockNumber block, RowQueue *queue, Size room,
		   const RowOrigin *origin, PlacedRows *placed)
{
	PageHeader header = (PageHeader) page;
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber offset =
		next_free_line(page, PageHasFreeLinePointers(page) ? 0 : last, last);
	Size reserve =
		BLCKSZ - SizeOfPageHeaderData - queue->page_room + room + sizeof(ItemIdData);
	Size lower = header->pd_lower;
	Size upper = header->pd_upper;
	uint16 frozen = origin->frozen ? HEAP_XMIN_FROZEN : 0;
	HeapTupleFields fields = {.t_xmin = origin->xid, .t_field3.t_cid = origin->command};
	RowQueue rest = *queue; /* a copy, which stores to the page cannot alias */
	QueuedRow *row = (QueuedRow *) rest.head;
	OffsetNumber *next_offset = placed->offsets;
	char *end;

	Assert(in_critical_section());
	Assert(!row_queue_is_empty(queue));

	do
	{
		HeapTupleHeader tuple;
		ItemIdData line;

		upper -= MAXALIGN(queued_row_length(row));
		if (offset > last)
			lower += sizeof(ItemIdData);
		ItemIdSetNormal(&line, upper, queued_row_length(row));
		*PageGetItemId(page, offset) = line;

		row->t_infomask |= frozen;
		tuple = (HeapTupleHeader) ((char *) page + upper);
		tuple->t_choice.t_heap = fields;
		ItemPointerSet(&tuple->t_ctid, block, offset);
		queued_row_unpack(row, tuple);

		*next_offset++ = offset;
		rest.room_needed -= row_queue_room_for(&rest, row);
		end = queued_row_end(row);
		row = queued_row_next(row);
		offset = next_free_line(page, offset, last);
	} while ((char *) row < rest.tail && offset <= MaxHeapTuplesPerPage &&
			 lower + reserve + MAXALIGN(queued_row_length(row)) <= upper);

	Assert(lower <= upper);
	header->pd_lower = lower;
	header->pd_upper = upper;
	placed->end = end;
	placed->count = (int) (next_offset - placed->offsets);
	queue->head = (char *) row;
	queue->room_needed = rest.room_needed;
}

/*
 * Log the rows as a MULTI_INSERT, and set the page's LSN.  Each record ends its batch
 * for logical decoding, which then forgets the TOAST chunks that it has seen (L3).
 */
static void
log_rows(Relation table, Buffer buffer, const PlacedRows *placed, uint8 buffer_flags)
{
	Page page = BufferGetPage(buffer);
	xl_heap_multi_insert record = {.flags = XLH_INSERT_LAST_IN_MULTI,
								   .ntuples = placed->count};
	uint8 info = XLOG_HEAP2_MULTI_INSERT;
	XLogRecPtr lsn;

	Assert(in_critical_section());
	Assert(buffer_is_locked_exclusively(buffer));

	if (RelationIsLogicallyLogged(table))
	{
		record.flags |= XLH_INSERT_CONTAINS_NEW_TUPLE;
		buffer_flags |= REGBUF_KEEP_DATA;
	}
	if (placed->page_was_empty)
	{
		info |= XLOG_HEAP_INIT_PAGE;
		buffer_flags |= REGBUF_WILL_INIT;
		if (PageIsAllVisible(page))
			record.flags |= XLH_INSERT_ALL_FROZEN_SET;
	}

	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfHeapMultiInsert);
	if (!placed->page_was_empty)
		XLogRegisterData((char *) placed->offsets,
						 placed->count * sizeof(OffsetNumber));
	XLogRegisterBuffer(0, buffer, buffer_flags);
	XLogRegisterBufData(0, placed->start, placed->end - placed->start);
	XLogSetRecordFlags(XLOG_INCLUDE_ORIGIN);
	lsn = XLogInsert(RM_HEAP2_ID, info);
	PageSetLSN(page, lsn);
}

/*
 * Account for the page's record, which was written after start.  If a checkpoint made it an
 * image, heap's first record would have been one too, and we claim nothing.
 */
static void
count_saving(Relation table, const RowOrigin *origin, const PlacedRows *placed,
			 uint64 start, bool met_checkpoint)
{
	if (!origin->heap_logs_each || met_checkpoint)
		return;
	savings_charge(table, start);
	savings_credit(table, (placed->end - placed->start) +
							  (int64) placed->count * INSERT_RECORD_EXTRA_BYTES);
}

/*
 * Fill one page from the queue.  Returns how many rows went to it, and their offsets.
 *
 * The caller holds the buffer's exclusive lock, and has seen that the first row fits.
 * The others leave room bytes free, besides what the fillfactor reserves.
 * The page is not all-visible, unless the rows are frozen.  A page that gets only
 * frozen rows becomes all-visible; the map is left to the caller.
 *
 * Inside another subtransaction than the rows' own, only an image of the page can be
 * logged.  If the table is decoded, the caller must then give space for a copy.
 */
int
page_fill(Relation table, Buffer buffer, RowQueue *queue, Size room,
		  const RowOrigin *origin, OffsetNumber *offsets, UndecodedRows *undecoded)
{
	Page page = BufferGetPage(buffer);
	PlacedRows placed = {.start = queue->head,
						 .offsets = offsets,
						 .page_was_empty = PageGetMaxOffsetNumber(page) == 0};
	bool can_log_rows = row_origin_is_current(origin);
	uint64 start = savings_wal_so_far();
	int64 images = pgWalUsage.wal_fpi;

	Assert(buffer_is_locked_exclusively(buffer));
	Assert(origin->frozen || !PageIsAllVisible(page));
	Assert((undecoded != NULL) == (!can_log_rows && RelationIsLogicallyLogged(table)));

	START_CRIT_SECTION();
	if (placed.page_was_empty)
	{
		PageInit(page, BLCKSZ, 0);
		if (origin->frozen)
			PageSetAllVisible(page);
	}
	place_rows(page, BufferGetBlockNumber(buffer), queue, room, origin, &placed);
	MarkBufferDirty(buffer);

	if (RelationNeedsWAL(table))
	{
		if (can_log_rows)
			log_rows(table, buffer, &placed, REGBUF_STANDARD);
		else
			log_newpage_buffer(buffer, true);
	}
	END_CRIT_SECTION();

	count_saving(table, origin, &placed, start,
				 can_log_rows && pgWalUsage.wal_fpi > images);
	if (origin->frozen && placed.page_was_empty && stamp_is_own(table))
		savings_note_frozen_page(table, page);

	if (undecoded != NULL)
	{
		undecoded->block = BufferGetBlockNumber(buffer);
		undecoded->count = placed.count;
		memcpy(undecoded->offsets, offsets, placed.count * sizeof(OffsetNumber));
		undecoded->length = placed.end - placed.start;
		memcpy(undecoded->rows.data, placed.start, undecoded->length);
	}
	return placed.count;
}

/*
 * Logs rows that are on their page already, as an insert by the current
 * subtransaction.  Decoding reads the rows.  Redo restores the record's image of the
 * page, and so does not add them again.
 */
void
page_fill_log_for_decoding(Relation table, UndecodedRows *undecoded)
{
	PlacedRows placed = {.start = undecoded->rows.data,
						 .end = undecoded->rows.data + undecoded->length,
						 .count = undecoded->count,
						 .offsets = undecoded->offsets};
	Buffer buffer = ReadBuffer(table, undecoded->block);
	uint64 start = savings_wal_so_far();

	Assert(no_buffer_is_locked());

	(void) GetCurrentTransactionId();
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	START_CRIT_SECTION();
	MarkBufferDirty(buffer);
	log_rows(table, buffer, &placed, REGBUF_STANDARD | REGBUF_FORCE_IMAGE);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);
	savings_charge(table, start);
}
