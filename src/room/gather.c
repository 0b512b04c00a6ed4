/*
 * Letting rows move off a full page early, while moving is cheap (M8).
 *
 * A row that moves gets an entry in every index.  Just after a checkpoint each of those
 * logs a page image; once the leaves have had their images, it logs a small record.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "executor/instrument.h"
#include "storage/bufmgr.h"

#include "common/asserts.h"
#include "room/figures.h"
#include "room/gather.h"

/* Moves are cheap if three in four of the pages that they change cost no image or read. */
#define ALL_FREE 256
#define CHEAP (ALL_FREE * 3 / 4)

/* About so many of the latest moves make up the average. */
#define MOVES_AVERAGED 8

CommandId room_moving_command = InvalidCommandId;
static RoomFigure *moving_figure;
static int pages_of_move; /* 0 if heap would have spared them */
static int64 costs_before_move;

static inline int64
costs_so_far(void)
{
	return pgWalUsage.wal_fpi + pgBufferUsage.shared_blks_read;
}

/* Tells one checkpoint from the next. */
static inline uint32
latest_checkpoint(void)
{
	return (uint32) GetRedoRecPtr();
}

/*
 * An update is about to move its row.  The executor adds the entries later, so the cost is
 * known only at the statement's end.  Any other work until then makes the move seem dearer.
 *
 * If heap could have made a HOT update, no move is cheap enough to be made early.
 */
void
room_begin_move(Relation table, CommandId command, bool heap_adds_entries)
{
	if (room_moving_command != InvalidCommandId || !RelationNeedsWAL(table) ||
		!fullPageWrites)
		return;
	moving_figure = room_figure_find(table);
	if (moving_figure == NULL)
		return;
	room_moving_command = command;
	pages_of_move = heap_adds_entries ? list_length(table->rd_indexlist) + 1 : 0;
	costs_before_move = costs_so_far();
}

/* At the statement's end.  An apply worker's statements have none, and wait for the commit. */
void
room_end_move(void)
{
	RoomFigure *figure = moving_figure;
	int64 free_pages = pages_of_move - (costs_so_far() - costs_before_move);
	int share = free_pages > 0 ? (int) (free_pages * ALL_FREE / pages_of_move) : 0;
	uint32 checkpoint = latest_checkpoint();
	int average = figure->checkpoint == checkpoint ? figure->free_share : 0;

	Assert(room_moving_command != InvalidCommandId);

	figure->free_share = average + (share - average) / MOVES_AVERAGED;
	figure->checkpoint = checkpoint;
	room_moving_command = InvalidCommandId;
}

/* Will this version be there after the next pruning, as far as its header tells? */
static inline bool
seems_live(HeapTupleHeader version)
{
	return !HeapTupleHeaderXminInvalid(version) &&
		   ((version->t_infomask & HEAP_XMAX_INVALID) != 0 ||
			HEAP_XMAX_IS_LOCKED_ONLY(version->t_infomask));
}

/* Would the page have no more than GATHERED_ROOM, whichever of its rows left? */
static bool
can_spare_a_row(Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	int fill = SizeOfPageHeaderData;
	int longest = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		ItemId line = PageGetItemId(page, offset);
		int length = (int) (MAXALIGN(ItemIdGetLength(line)) + sizeof(ItemIdData));

		if (!ItemIdIsNormal(line) ||
			!seems_live((HeapTupleHeader) PageGetItem(page, line)))
			continue;
		fill += length;
		longest = Max(longest, length);
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return fill - longest >= BLCKSZ - GATHERED_ROOM;
}

/*
 * Should a lookup leave this page unpruned, so that its next update finds no room and moves
 * the row?  Heap's update cannot be told to leave a page in any other way.
 *
 * This may read the catalog.
 */
bool
room_is_gathering(Relation table, Buffer buffer)
{
	RoomFigure *figure = room_figure_find(table);

	Assert(no_buffer_is_locked());

	return figure != NULL && figure->free_share >= CHEAP &&
		   figure->checkpoint == latest_checkpoint() && can_spare_a_row(buffer);
}
