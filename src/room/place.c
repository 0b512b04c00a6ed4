/*
 * Choosing the page for a row, in a table that keeps room (M2 to M4, M6).
 *
 * Heap tries the session's target block first, and takes it if the row fits.  So we find
 * a page that has space to spare and make it the target.  Nothing else of heap's changes,
 * and there is nothing to put back after an error.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/freespace.h"
#include "storage/fsm_internals.h"
#include "storage/smgr.h"

#include "common/asserts.h"
#include "compat/load.h"
#include "room/learn.h"
#include "room/place.h"

/* A page is not worth a visit for less than this, besides the row (M6). */
#define WORTH_A_VISIT (BLCKSZ / 16)

/* Nor is it worth an image in the WAL for less than this in all. */
#define WORTH_AN_IMAGE (BLCKSZ / 8)

/* Each search of the free space map gives up after so many pages with nothing to spare. */
#define MOST_REFUSALS 4

/* In one period, updated rows may add this many roomy pages to a table (M2). */
#define MOST_PAGES_ADDED(pages) (16 + (pages) / 16)

StaticAssertDecl(MAXALIGN(TOAST_TUPLE_THRESHOLD) + MOST_ROOM * 4 / 3 <=
					 MaxHeapTupleSize,
				 "an empty page must satisfy any search");

#define REMEMBERED_TABLES 16

typedef struct Row
{
	int length;
	bool is_busy;	/* it is expected to be updated soon */
	bool is_new;	/* inserted, and not moved by an update */
	int least_room; /* that its page must keep, busy rows or not (M8) */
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

/*
 * Only a queue gets room for a second version of each row (M3).  Its pages are soon
 * refilled, while others would stay two thirds empty.
 */
static inline int
overlap_of(const RoomFigure *figure)
{
	return figure->credit > 0 ? figure->overlap.kept : 0;
}

static inline int
most_room(const RoomFigure *figure)
{
	return overlap_of(figure) > 0 ? figure->room.kept * 4 / 3 : figure->room.kept;
}

/* A second version of a row can take two line pointers, as the first stays as the root. */
static inline int
room_for_version(const RoomFigure *figure, int length)
{
	return length + Min(overlap_of(figure), length) +
		   GROWTH_STEPS * figure->growth.kept + 2 * (int) sizeof(ItemIdData);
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
		return row->least_room;
	if (row->is_busy)
	{
		int taken = row->length + (int) sizeof(ItemIdData);
		int wanted = room_for_version(figure, row->length);

		room = (target->free_space * wanted + room * taken) / (wanted + taken);
	}
	return Max(Min(room, most_room(figure)), row->least_room);
}

/* The room for one more version of each busy row on the page, which the caller has locked. */
static int
busy_bytes_of(const RoomFigure *figure, Buffer buffer, TransactionId now)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	bool new_rows_are_busy = figure->credit > 0;
	int bytes = 0;

	Assert(buffer_is_locked(buffer));

	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		ItemId line = PageGetItemId(page, offset);
		HeapTupleHeader version;

		if (!ItemIdIsNormal(line))
			continue;
		version = (HeapTupleHeader) PageGetItem(page, line);
		if (version_is_recent(figure, version) &&
			version_age(version, now) / 2 <= figure->intervals[interval_of(version)] &&
			(new_rows_are_busy || (version->t_infomask & HEAP_UPDATED) != 0) &&
			ItemPointerGetOffsetNumberNoCheck(&version->t_ctid) == offset &&
			ItemPointerGetBlockNumberNoCheck(&version->t_ctid) == block)
			bytes += room_for_version(figure, MAXALIGN(ItemIdGetLength(line)));
	}
	return bytes;
}

/* Nobody may read a page again whose rows have come to rest, and so nobody prunes it. */
static void
prune_before_refill(Relation table, Buffer buffer)
{
	if (TransactionIdIsValid(((PageHeader) BufferGetPage(buffer))->pd_prune_xid) &&
		room_ask_for_pruning(table, buffer))
		heap_page_prune_opt(table, buffer);
}

/* Less would not do even on a page with no busy row. */
static inline int
space_worth_a_visit(const RoomFigure *figure, const Row *row)
{
	int own_room = row->is_busy ? room_for_version(figure, row->length) : 0;
	int room = Min(most_room(figure), Max(own_room, WORTH_A_VISIT));

	return row->length + Max(room, row->least_room);
}

/* Describe the page in target, and say whether it can spare the space for the row. */
static bool
try_page(Relation table, const RoomFigure *figure, BlockNumber block, const Row *row,
		 Target *target)
{
	TransactionId now = ReadNextTransactionId();
	Buffer buffer = ReadBuffer(table, block);
	Page page = BufferGetPage(buffer);
	bool is_too_dear;

	prune_before_refill(table, buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	*target =
		(Target){.file = table->rd_rel->relfilenode,
				 .block = block,
				 .free_space = (int) (PageIsNew(page) ? MaxHeapTupleSize :
														PageGetHeapFreeSpace(page)),
				 .is_all_visible = PageIsAllVisible(page)};
	if (target->free_space >= row->length)
		target->busy_bytes = busy_bytes_of(figure, buffer, now);
	is_too_dear = target->free_space < WORTH_AN_IMAGE && RelationNeedsWAL(table) &&
				  XLogCheckBufferNeedsBackup(buffer);
	UnlockReleaseBuffer(buffer);

	/* The caller records what is left, and the map must not offer a dear page again. */
	target->space_left = target->free_space;
	if (is_too_dear)
		target->space_left =
			Min(target->free_space, space_worth_a_visit(figure, row) - 1);
	return !is_too_dear &&
		   target->space_left - row->length >= room_to_keep(figure, target, row);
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
 * The target has refused the row.  Go round the pages that share its page of the free
 * space map (M6).
 *
 * That page shows at once what sessions have recorded, while the map's upper levels wait
 * for vacuum.  So this finds the pages that were left with room a moment ago, as their
 * rows come to rest, and before a checkpoint makes them cost another image.
 */
static bool
find_nearby(Relation table, const RoomFigure *figure, const Row *row, Target *target)
{
	for (int refusals = 0; refusals < MOST_REFUSALS; refusals++)
	{
		BlockNumber block = RecordAndGetPageWithFreeSpace(
			table, target->block, target->space_left, space_worth_a_visit(figure, row));

		if (block == InvalidBlockNumber)
			return false;
		if (block != target->block && try_page(table, figure, block, row, target))
			return true;
	}
	RecordPageWithFreeSpace(table, target->block, target->space_left);
	return false;
}

/*
 * Tell the free space map of a page that cannot take the row.
 *
 * The map would offer the same busy pages again and again, so their room is hidden until
 * vacuum records it again.  But find_nearby() needs to see those near the last target.
 * And vacuum skips an all-visible page, whose space would so be lost for good.
 */
static void
record_refusal(Relation table, const Target *target, BlockNumber last)
{
	bool is_nearby = target->block / SlotsPerFSMPage == last / SlotsPerFSMPage;
	bool hides = !is_nearby && !target->is_all_visible && target->busy_bytes > 0;

	RecordPageWithFreeSpace(table, target->block, hides ? 0 : target->space_left);
}

/*
 * Look in the whole free space map for a page that can spare the space.
 *
 * The map does not know which pages have busy rows.  After a few of those, we ask for
 * enough space to satisfy any page.  From then on a page can refuse only if the map was
 * wrong about it, and is not offered again.
 */
static bool
find_anywhere(Relation table, const RoomFigure *shared, BlockNumber last,
			  const Row *row, Target *target)
{
	RoomFigure figure = *shared; /* the loop might not end if its room grew */
	int ample = row->length + Max(most_room(&figure), row->least_room);

	for (int refusals = 0;; refusals++)
	{
		int wanted =
			refusals < MOST_REFUSALS ? space_worth_a_visit(&figure, row) : ample;
		BlockNumber block;

		Assert(wanted <= (int) MaxHeapTupleSize);
		block = GetPageWithFreeSpace(table, wanted);
		if (block == InvalidBlockNumber)
			return false;
		if (try_page(table, &figure, block, row, target))
			return true;
		record_refusal(table, target, last == InvalidBlockNumber ? block : last);
		CHECK_FOR_INTERRUPTS();
	}
}

/* Describe in target a page of the table that can spare the space, if one is found. */
static bool
find_page(Relation table, const RoomFigure *figure, const Row *row, Target *target)
{
	BlockNumber last = RelationGetTargetBlock(table);
	BlockNumber pages;

	Assert(row->length <= (int) MAXALIGN(TOAST_TUPLE_THRESHOLD));
	Assert(no_buffer_is_locked());

	if (last != InvalidBlockNumber)
	{
		bool is_known =
			target->block == last && target->file == table->rd_rel->relfilenode;

		if (is_known ? target_can_spare(table, figure, target, row) :
					   try_page(table, figure, last, row, target))
			return true;
		if (find_nearby(table, figure, row, target))
			return true;
	}
	if (find_anywhere(table, figure, last, row, target))
		return true;

	/* The map does not know the page that other sessions are filling. */
	pages = RelationGetNumberOfBlocks(table);
	return pages > 0 && pages - 1 != last &&
		   try_page(table, figure, pages - 1, row, target);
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

	if (!find_page(table, figure, row, target))
		add_page(table, figure, row, target);
	target->space_left -= row->length + (int) sizeof(ItemIdData);
	RelationSetTargetBlock(table, target->block);
}

static inline Row
new_row(const RoomFigure *figure, Size length)
{
	return (Row){(int) MAXALIGN(length), .is_busy = figure->credit > 0, .is_new = true};
}

/* New rows of this size in all have been placed.  The room beside them is spent (M3). */
void
room_note_new_rows(RoomFigure *figure, Size size)
{
	int room = most_room(figure);

	if (figure->credit > 0)
		figure->credit -= (int) size * room / (BLCKSZ - room);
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
	row = new_row(figure, tuple->t_len);
	if (is_copy)
		heap_freetuple(tuple);
	if (row.length > (int) TOAST_TUPLE_THRESHOLD)
		return;

	place(table, figure, &row);
	room_note_new_rows(figure, row.length);
}

/*
 * For a version that does not fit on the old one's page.  is_alone says that its statement has
 * moved no other.  Such rows are no backfill, and a page of them will be updated like any other.
 */
void
room_place_moved_row(Relation table, const HeapTupleData *old, HeapTuple version,
					 bool room_would_help, bool is_alone)
{
	RoomFigure *figure = room_figure_find(table);
	Row row = {.length = (int) MAXALIGN(version->t_len)};

	if (figure == NULL)
		return;
	row.least_room = room_would_help && is_alone ? GATHERED_ROOM : 0;
	row.is_busy = room_would_help && version_is_recent(figure, old->t_data);
	place(table, figure, &row);
}

/*
 * A page of the table for a load's next rows, of which the first has this length, or else
 * InvalidBlockNumber.  Sets *room to what the load must leave free there, or on new pages.
 */
BlockNumber
room_find_page_for_load(Relation table, const RoomFigure *figure, Size length,
						Size *room)
{
	Row row = new_row(figure, length);
	Target target = {.block = InvalidBlockNumber};

	if (length > TOAST_TUPLE_THRESHOLD || !find_page(table, figure, &row, &target))
		target = (Target){.block = InvalidBlockNumber, .free_space = MaxHeapTupleSize};
	*room = room_to_keep(figure, &target, &row);
	return target.block;
}
