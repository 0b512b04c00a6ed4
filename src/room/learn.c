/*
 * Learning from updates how much room a table needs (M1, M3), and having that room pruned
 * in time (M7).
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "common/asserts.h"
#include "common/standby_exposure.h"
#include "common/state.h"
#include "room/figures.h"
#include "room/learn.h"

/* Asking the indexes is costly, so one answer serves for this many updates. */
#define MOVES_PER_ANSWER 31

/* One in so many of the updates that find room is measured.  Batches are seldom prime. */
#define UPDATES_PER_SAMPLE 13

/* A writer that is this many transactions older than ours is not a concurrent one. */
#define CONCURRENT_XIDS 32

/* A snapshot that is this many transactions old is no statement's that ran beside ours. */
#define OLD_SNAPSHOT_XIDS 256

/* Spare versions let one pruning serve several updates. */
#define SPARE_VERSIONS 6
#define MOST_SPARE (BLCKSZ / 4)

#define MOST_CREDIT (1024 * BLCKSZ)

/*
 * A yes holds only for its own statement.  A no holds for others too, so that updates
 * which can gain nothing seldom pay for the question.  A wrong guess costs a lesson, or
 * gives a false one.
 */
RoomGuess
room_guess(Relation table, RelationState *state, CommandId command)
{
	if (state->cached.unasked_moves > 0)
	{
		state->cached.unasked_moves--;
		return ROOM_WOULD_NOT_HELP;
	}
	if (state->transaction.moving_command == command &&
		state->transaction.moves % MOVES_PER_ANSWER != 0)
	{
		state->transaction.moves++;
		return ROOM_WOULD_HELP;
	}
	return room_may_be_learned(table) ? ROOM_MUST_ASK : ROOM_WOULD_NOT_HELP;
}

void
room_note_answer(RelationState *state, CommandId command, bool would_help)
{
	if (!would_help || state->transaction.moving_command != command)
		state->transaction.moves = 0;
	state->transaction.moving_command = command;
	if (would_help)
		state->transaction.moves++;
	else
		state->cached.unasked_moves = MOVES_PER_ANSWER - 1;
}

/*
 * Was the version replaced by our transaction, or by one that ran beside it?  No page can
 * be rid of those in time.  Older ones are kept by somebody's old snapshot, if at all.
 */
static bool
was_just_replaced(HeapTupleHeader version, TransactionId own)
{
	TransactionId xmax = HeapTupleHeaderGetRawXmax(version);

	if ((version->t_infomask & (HEAP_XMAX_INVALID | HEAP_XMAX_IS_MULTI)) != 0 ||
		HEAP_XMAX_IS_LOCKED_ONLY(version->t_infomask))
		return false;
	return TransactionIdIsCurrentTransactionId(xmax) ||
		   (TransactionIdFollowsOrEquals(xmax, TransactionXmin) &&
			(int32) (own - xmax) < CONCURRENT_XIDS);
}

/*
 * Does a statement in another session still keep the version that this one replaced?
 * That is the rule where workers claim a job and finish it at once.
 */
static bool
predecessor_is_kept_briefly(Relation table, TransactionId xmin, TransactionId own)
{
	GlobalVisState *horizon = GlobalVisTestFor(table);
	TransactionId long_ago = own - OLD_SNAPSHOT_XIDS;

	return own - xmin < CONCURRENT_XIDS && TransactionIdIsNormal(long_ago) &&
		   !GlobalVisTestIsRemovableXid(horizon, xmin) &&
		   GlobalVisTestIsRemovableXid(horizon, long_ago);
}

/* Rise by a quarter of the gap, so that one odd update teaches little. */
static void
raise_peak(Peak *peak, int needed)
{
	Peak now = *peak;

	needed = Min(needed, MOST_ROOM);
	if (needed <= now.seen)
		return;
	now.seen += (needed - now.seen + 3) / 4;
	now.kept = Max(now.kept, now.seen);
	*peak = now;
}

/*
 * Follow the age that about 99 in 100 of the recent versions are updated by.  The interval
 * doubles at most, so that a rare straggler does not make all rows seem busy for long.
 */
static void
adjust_interval(uint32 *shared, uint32 age)
{
	uint32 interval = *shared;

	*shared = age > interval ? Min(age, 2 * interval + 16) : interval - interval / 128;
}

/*
 * Measure what the page would have needed for this update and those beside it.
 *
 * uncounted is the room for this update, unless the page shows it already.  The update
 * stands for weight others.
 */
static void
learn(Relation table, RoomFigure *figure, Buffer buffer, const HeapTupleData *old,
	  int length, int uncounted, int weight)
{
	Page page = BufferGetPage(buffer);
	TransactionId own = GetCurrentTransactionId();
	int growth = Max(length - (int) MAXALIGN(old->t_len), 0);
	int spare = Min(SPARE_VERSIONS, MOST_SPARE / length) * length;
	int at_once = uncounted;
	int rows = 0;
	bool is_new_row;
	bool is_recent;
	TransactionId xmin;
	uint32 age;
	uint32 *interval;

	Assert(buffer_is_pinned_but_not_locked(buffer));

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		ItemId line = PageGetItemId(page, offset);

		if (!ItemIdIsNormal(line))
			continue;
		if (was_just_replaced((HeapTupleHeader) PageGetItem(page, line), own))
			at_once += MAXALIGN(ItemIdGetLength(line)) + 2 * sizeof(ItemIdData);
		else
			rows++;
	}
	is_recent = version_is_recent(figure, old->t_data);
	is_new_row = is_recent && (old->t_data->t_infomask & HEAP_UPDATED) == 0;
	xmin = HeapTupleHeaderGetRawXmin(old->t_data);
	age = version_age(old->t_data, own);
	interval = &figure->intervals[interval_of(old->t_data)];
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	raise_peak(&figure->growth, growth);
	raise_peak(&figure->at_once, at_once);
	raise_peak(&figure->room, at_once + spare + GROWTH_STEPS * growth * rows);
	if (is_recent)
		adjust_interval(interval, age);
	if (is_recent && !is_new_row && predecessor_is_kept_briefly(table, xmin, own))
		raise_peak(&figure->overlap, length);
	if (is_new_row && figure->credit < MOST_CREDIT)
		figure->credit += 3 * length * weight;
}

/*
 * For an update that would have stayed in its chain, before it leaves the page.  A lesson
 * reads the whole page, so a long statement gives one only with each answer.
 */
void
room_learn_from_full_page(Relation table, const RelationState *state, Buffer buffer,
						  const HeapTupleData *old, HeapTuple version)
{
	uint32 moves = state->transaction.moves;
	int length = (int) MAXALIGN(version->t_len);
	RoomFigure *figure;

	if (moves > MOVES_PER_ANSWER && moves % MOVES_PER_ANSWER != 1)
		return;
	figure = room_figure_for_lesson(table);
	if (figure != NULL)
		learn(table, figure, buffer, old, length, length + 2 * (int) sizeof(ItemIdData),
			  moves > MOVES_PER_ANSWER ? MOVES_PER_ANSWER : 1);
}

/*
 * Have the page pruned at the next chance, however much space it has left (M7).  The flag
 * is heap's own hint, which is not logged and may be lost.
 *
 * Pruning cancels a standby's older queries, unless it sends feedback.  Beside such a
 * standby, nothing is asked and the result is false.
 */
bool
room_ask_for_pruning(Relation table, Buffer buffer)
{
	Assert(buffer_is_pinned_but_not_locked(buffer));

	if (standby_is_exposed(table))
		return false;
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	PageSetFull(BufferGetPage(buffer));
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return true;
}

/*
 * By itself heap prunes only when a tenth of the page is left.  The next batch would then
 * run out of room midway, when its own pin keeps it from pruning.
 */
static inline bool
next_batch_needs_pruning(const RoomFigure *figure, Page page)
{
	return !PageIsFull(page) &&
		   PageGetExactFreeSpace(page) < (Size) figure->at_once.kept * 9 / 8;
}

/* After a WARM or HOT update.  These show that the room is still needed. */
void
room_after_update_in_page(Relation table, Buffer buffer, const HeapTupleData *old,
						  HeapTuple version)
{
	static uint32 updates = 0;
	static uint64 last_transaction = PG_UINT64_MAX;
	bool is_in_batch = last_transaction == event_counts.transactions;
	bool is_sampled;
	RoomFigure *figure;

	/* Sessions that end after a few updates must not all skip the same ones. */
	if (unlikely(updates == 0))
		updates = GetCurrentTransactionId();
	is_sampled = ++updates % UPDATES_PER_SAMPLE == 0;
	last_transaction = event_counts.transactions;
	if (!is_in_batch && !is_sampled)
		return;

	figure = room_figure_find(table);
	if (figure != NULL && is_in_batch &&
		next_batch_needs_pruning(figure, BufferGetPage(buffer)))
		(void) room_ask_for_pruning(table, buffer);
	if (figure == NULL || !is_sampled || version->t_len > TOAST_TUPLE_THRESHOLD)
		return;
	figure = room_figure_for_lesson(table);
	if (figure != NULL)
		learn(table, figure, buffer, old, (int) MAXALIGN(version->t_len), 0,
			  UPDATES_PER_SAMPLE);
}
