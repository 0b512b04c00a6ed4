/*
 * Choosing the page for a row, in a table that keeps room (M2 to M4, M6).
 *
 * Heap tries the session's target block first, and takes it if the row fits.  So we find
 * a page that has room to spare and make it the target.  Nothing else of heap's changes,
 * and there is nothing to put back after an error.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "storage/freespace.h"
#include "storage/smgr.h"

#include "common/asserts.h"
#include "compat/load.h"
#include "room/figures.h"
#include "room/place.h"

/* A page is not worth its image in the WAL for less than this, besides the row (M6). */
#define WORTH_A_VISIT (BLCKSZ / 8)

/* After so many pages that have no room to spare, ask only for those that must have. */
#define MOST_REFUSALS 4

/* In one period, updated rows may add this many roomy pages to a table (M2). */
#define MOST_PAGES_ADDED(pages) (16 + (pages) / 16)

#define REMEMBERED_TABLES 16

typedef struct Row
{
	int length;
	bool is_busy; /* it is expected to be updated soon */
	bool is_new;  /* inserted, and not moved by an update */
} Row;

/* A page, as it was when this session chose it.  It counts while it is heap's target. */
typedef struct Target
{
	Oid file;
	BlockNumber block;
	int free_space;
	int busy_bytes; /* the room that one more version of each busy row would take */
	bool is_dense;	/* it keeps no room, whatever rows it gets */
	bool is_all_visible;

	int space_left; /* now, unless other sessions have used the page */
} Target;

static Target targets[REMEMBERED_TABLES];

/* A second version of a row can take two line pointers, as the first stays as the root. */
static inline int
room_for_version(const RoomFigure *figure, int length)
{
	return length + GROWTH_STEPS * figure->growth.kept + 2 * (int) sizeof(ItemIdData);
}

/*
 * The free space that the page must keep: enough for each of its busy rows to be updated,
 * but no more than the table's figure.  If the row is busy, so will the next ones be.
 */
static int
room_to_keep(const RoomFigure *figure, const Target *target, const Row *row)
{
	int room = target->busy_bytes;

	if (target->is_dense)
		return 0;
	if (row->is_busy)
	{
		int taken = row->length + (int) sizeof(ItemIdData);
		int wanted = room_for_version(figure, row->length);

		room = (target->free_space * wanted + room * taken) / (wanted + taken);
	}
	return Min(room, figure->room.kept);
}

static int
busy_bytes_of(const RoomFigure *figure, Page page, BlockNumber block)
{
	bool new_rows_are_busy = figure->credit > 0;
	int bytes = 0;

	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		ItemId line = PageGetItemId(page, offset);
		HeapTupleHeader version;

		if (!ItemIdIsNormal(line))
			continue;
		version = (HeapTupleHeader) PageGetItem(page, line);
		if (version_is_recent(figure, version) &&
			(new_rows_are_busy || (version->t_infomask & HEAP_UPDATED) != 0) &&
			ItemPointerGetOffsetNumberNoCheck(&version->t_ctid) == offset &&
			ItemPointerGetBlockNumberNoCheck(&version->t_ctid) == block)
			bytes += room_for_version(figure, MAXALIGN(ItemIdGetLength(line)));
	}
	return bytes;
}

static inline int
free_space_of(Page page)
{
	return (int) (PageIsNew(page) ? MaxHeapTupleSize : PageGetHeapFreeSpace(page));
}

/* Describe the page in target, and say whether it can spare the space for the row. */
static bool
try_page(Relation table, const RoomFigure *figure, BlockNumber block, const Row *row,
		 Target *target)
{
	Buffer buffer = ReadBuffer(table, block);
	Page page = BufferGetPage(buffer);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	*target = (Target){.file = table->rd_rel->relfilenode,
					   .block = block,
					   .free_space = free_space_of(page),
					   .is_all_visible = PageIsAllVisible(page)};
	if (target->free_space >= row->length)
		target->busy_bytes = busy_bytes_of(figure, page, block);
	UnlockReleaseBuffer(buffer);

	target->space_left = target->free_space;
	return target->space_left - row->length >= room_to_keep(figure, target, row);
}

/*
 * Can the page that we chose earlier spare the space?  Where it keeps no room our own
 * count will do: if others have filled it, heap finds another page for this one row.
 */
static bool
target_can_spare(Relation table, const RoomFigure *figure, Target *target,
				 const Row *row)
{
	int room = room_to_keep(figure, target, row);

	if (room > 0 || target->space_left < row->length)
	{
		Buffer buffer = ReadBuffer(table, target->block);

		/* Heap too reads this with no lock, when it decides whether to prune. */
		target->space_left = (int) (PageIsNew(BufferGetPage(buffer)) ?
										MaxHeapTupleSize :
										PageGetFreeSpace(BufferGetPage(buffer)));
		ReleaseBuffer(buffer);
	}
	return target->space_left - row->length >= room;
}

/*
 * Tell the free space map of a page that cannot take the row.
 *
 * Its room is hidden if vacuum is sure to come and record it again.  Vacuum skips an
 * all-visible page, whose space would be lost for good, so there the map gets the truth.
 */
static void
record_refusal(Relation table, const Target *target, const Row *row)
{
	bool hides = target->space_left >= row->length && !target->is_all_visible;

	RecordPageWithFreeSpace(table, target->block, hides ? 0 : target->space_left);
}

/*
 * Look in the free space map for a page that can spare the space.
 *
 * The map does not know which pages have busy rows.  After a few of those, we ask for
 * enough space to satisfy any page.  From then on a page can refuse only if the map was
 * wrong about it, and is not offered again.
 */
static bool
find_in_map(Relation table, const RoomFigure *shared, const Row *row, Target *target)
{
	RoomFigure figure = *shared; /* the loop might not end if its room grew */

	for (int refusals = 0;; refusals++)
	{
		int room = figure.room.kept;
		int wanted =
			row->length + (refusals < MOST_REFUSALS ? Min(room, WORTH_A_VISIT) : room);
		BlockNumber block;

		Assert(wanted <= (int) MaxHeapTupleSize);
		block = GetPageWithFreeSpace(table, wanted);
		if (block == InvalidBlockNumber)
			return false;
		if (try_page(table, &figure, block, row, target))
			return true;
		record_refusal(table, target, row);
		CHECK_FOR_INTERRUPTS();
	}
}

/*
 * Add a page to the table.  Heap initializes it.  If no row arrives, vacuum finds it.
 *
 * Updated rows get room mostly from space that the table has already.  Otherwise a
 * statement that moves every row would add twice the pages that it adds on heap.
 */
static void
add_page(Relation table, RoomFigure *figure, const Row *row, Target *target)
{
	Buffer buffer;

	(void) compat_extend_table(table, NULL, 1, &buffer);
	*target = (Target){.file = table->rd_rel->relfilenode,
					   .block = BufferGetBlockNumber(buffer),
					   .free_space = MaxHeapTupleSize,
					   .space_left = MaxHeapTupleSize};
	ReleaseBuffer(buffer);

	if (row->is_busy && !row->is_new)
		target->is_dense =
			(BlockNumber) figure->pages_added++ >= MOST_PAGES_ADDED(target->block);
}

/* Make heap's target block a page that can spare the space for the row. */
static void
place(Relation table, RoomFigure *figure, const Row *row)
{
	Target *target = &targets[RelationGetRelid(table) % REMEMBERED_TABLES];
	BlockNumber block = RelationGetTargetBlock(table);
	bool found = false;

	Assert(no_buffer_is_locked());

	if (block != InvalidBlockNumber)
	{
		if (target->block == block && target->file == table->rd_rel->relfilenode)
			found = target_can_spare(table, figure, target, row);
		else
			found = try_page(table, figure, block, row, target);

		/* If it was all-visible when we chose it, our rows have changed that. */
		target->is_all_visible &= target->space_left == target->free_space;
		if (!found)
			record_refusal(table, target, row);
	}
	if (!found && !find_in_map(table, figure, row, target))
	{
		/* The map does not know the page that other sessions are filling. */
		BlockNumber pages = RelationGetNumberOfBlocks(table);

		if (pages == 0 || pages - 1 == block ||
			!try_page(table, figure, pages - 1, row, target))
			add_page(table, figure, row, target);
	}

	target->space_left -= row->length + (int) sizeof(ItemIdData);
	RelationSetTargetBlock(table, target->block);
}

/* There is no telling what size TOAST will leave, so heap places a row that needs it. */
void
room_place_new_row(Relation table, TupleTableSlot *slot)
{
	RoomFigure *figure = room_figure_find(table);
	HeapTuple tuple;
	bool is_copy;
	Row row;

	if (likely(figure == NULL))
		return;

	tuple = ExecFetchSlotHeapTuple(slot, true, &is_copy);
	row = (Row){(int) MAXALIGN(tuple->t_len), figure->credit > 0, true};
	if (is_copy)
		heap_freetuple(tuple);
	if (row.length > (int) TOAST_TUPLE_THRESHOLD)
		return;

	place(table, figure, &row);
	if (row.is_busy)
	{
		int room = Min(figure->room.kept, BLCKSZ / 2);

		figure->credit -= row.length * room / (BLCKSZ - room);
	}
}

/* For a version that does not fit on the old one's page. */
void
room_place_moved_row(Relation table, const HeapTupleData *old, HeapTuple version,
					 bool room_would_help)
{
	RoomFigure *figure = room_figure_find(table);
	Row row = {.length = (int) MAXALIGN(version->t_len)};

	Assert(version->t_len <= TOAST_TUPLE_THRESHOLD);

	if (figure == NULL)
		return;
	row.is_busy = room_would_help && version_is_recent(figure, old->t_data);
	place(table, figure, &row);
}

RoomForLoad
room_for_load(Relation table)
{
	RoomFigure *figure = room_figure_find(table);

	if (figure == NULL)
		return (RoomForLoad){0};
	return (RoomForLoad){.to_leave = figure->credit > 0 ? figure->room.kept : 0,
						 .to_spare = figure->room.kept};
}

/* A load has left this much free beside its rows. */
void
room_note_left(Relation table, Size room)
{
	RoomFigure *figure = room_figure_find(table);

	if (figure != NULL)
		figure->credit = Max(figure->credit - (int32) room, 0);
}
