/*
 * Finding a table's figure, and letting it age (M1, M4, M5).
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "access/xact.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "common/asserts.h"
#include "common/state.h"
#include "room/figures.h"

/* A period ends at a vacuum, or after this long. */
#define PERIOD_SECONDS 600

bool thermos_make_room = true;

static RoomFigures *figures = NULL;

void
room_figures_attach(RoomFigures *shared)
{
	figures = shared;
}

/* 0 if it has none.  The option is kept as it was typed: 70.4, 0x46 and 0106 all mean 70. */
int
room_own_fillfactor(HeapTuple class_row)
{
	bool isnull;
	Datum options =
		SysCacheGetAttr(RELOID, class_row, Anum_pg_class_reloptions, &isnull);
	List *list = isnull ? NIL : untransformRelOptions(options);
	ListCell *cell;
	int fillfactor;

	foreach(cell, list)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, "fillfactor") == 0 &&
			parse_int(defGetString(option), &fillfactor, 0, NULL))
			return fillfactor;
	}
	return 0;
}

/* Only the catalog tells a fillfactor of 100 from none. */
static bool
has_own_fillfactor(Relation table)
{
	RelationState *state;

	if (table->rd_options == NULL)
		return false;
	if (RelationGetFillFactor(table, HEAP_DEFAULT_FILLFACTOR) !=
		HEAP_DEFAULT_FILLFACTOR)
		return true;

	state = relation_state(RelationGetRelid(table));
	if (!state->cached.knows_fillfactor)
	{
		HeapTuple row;

		Assert(no_buffer_is_locked());
		row = SearchSysCache1(RELOID, ObjectIdGetDatum(state->relid));
		if (row == NULL)
			return true;
		state->cached.has_fillfactor = room_own_fillfactor(row) != 0;
		state->cached.knows_fillfactor = true;
		ReleaseSysCache(row);
	}
	return state->cached.has_fillfactor;
}

bool
room_may_be_learned(Relation table)
{
	return thermos_make_room && figures != NULL && !has_own_fillfactor(table);
}

/* The transaction's start will do, and costs no system call. */
static inline uint32
seconds_now(void)
{
	return (uint32) (GetCurrentTransactionStartTimestamp() / USECS_PER_SEC);
}

/* Negative if the period began after this transaction. */
static inline int32
age_of_period(const RoomFigure *figure)
{
	return (int32) (seconds_now() - figure->period_began_at);
}

/* Any lesson ends a period that is overdue, so this table has long had none. */
static inline bool
has_lapsed(const RoomFigure *figure)
{
	return figure->room.kept == 0 || age_of_period(figure) > 2 * PERIOD_SECONDS;
}

static inline RoomFigure *
set_of(Oid file)
{
	return figures
		->sets[((file ^ MyDatabaseId << 16) * 0x9E3779B1 >> 16) % FIGURE_SETS];
}

/* Lapsed or not. */
static inline RoomFigure *
figure_of_file(Oid file)
{
	RoomFigure *set = set_of(file);

	for (int i = 0; i < FIGURES_IN_SET; i++)
		if (set[i].file == file && set[i].database == MyDatabaseId)
			return &set[i];
	return NULL;
}

RoomFigure *
room_figure_find(Relation table)
{
	RoomFigure *figure =
		figures != NULL ? figure_of_file(table->rd_rel->relfilenode) : NULL;

	if (figure == NULL || has_lapsed(figure) || !room_may_be_learned(table))
		return NULL;
	return figure;
}

/* Give up half of what the period has not needed. */
static void
decay(Peak *peak)
{
	Peak now = *peak;
	int kept = now.seen < now.kept ? (now.kept + now.seen) / 2 : now.kept;

	*peak = (Peak){.kept = kept};
}

/*
 * A period without a lesson is not counted as the last one.  Otherwise two vacuums in a
 * row would make every row seem still.
 */
static void
end_period(RoomFigure *figure)
{
	if (figure->room.seen > 0)
	{
		figure->recent = figure->period_began;
		figure->period_began = ReadNextTransactionId();
		figure->period_began_at = seconds_now();
	}
	decay(&figure->room);
	decay(&figure->at_once);
	decay(&figure->growth);
	decay(&figure->overlap);
	figure->credit /= 2;
	figure->pages_added = 0;
}

/* The place in the file's set whose figure has lapsed, or else has the oldest period. */
static RoomFigure *
least_used(Oid file)
{
	RoomFigure *set = set_of(file);
	RoomFigure *oldest = &set[0];

	for (int i = 0; i < FIGURES_IN_SET; i++)
	{
		if (has_lapsed(&set[i]))
			return &set[i];
		if (age_of_period(&set[i]) > age_of_period(oldest))
			oldest = &set[i];
	}
	return oldest;
}

/* Starts a figure if the table has none, and a period if one is due. */
RoomFigure *
room_figure_for_lesson(Relation table)
{
	Oid file = table->rd_rel->relfilenode;
	RoomFigure *figure;

	if (!room_may_be_learned(table))
		return NULL;

	figure = figure_of_file(file);
	if (figure == NULL || has_lapsed(figure))
	{
		TransactionId now = GetTopTransactionId();

		if (figure == NULL)
			figure = least_used(file);
		*figure = (RoomFigure){.database = MyDatabaseId,
							   .file = file,
							   .period_began_at = seconds_now(),
							   .period_began = now,
							   .recent = now};
	}
	else if (age_of_period(figure) > PERIOD_SECONDS)
		end_period(figure);
	return figure;
}

void
room_after_vacuum(Relation table)
{
	RoomFigure *figure = room_figure_find(table);

	if (figure != NULL)
		end_period(figure);
}

/* For pg_stat_thermos.  Takes no lock on the table. */
int
room_percent_kept(Oid table)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	RoomFigure *figure = NULL;
	int room = 0;

	if (row == NULL)
		return 0;
	if (figures != NULL)
		figure = figure_of_file(((Form_pg_class) GETSTRUCT(row))->relfilenode);
	if (figure != NULL && !has_lapsed(figure) && room_own_fillfactor(row) == 0)
		room = Min(figure->room.kept, BLCKSZ / 2);
	ReleaseSysCache(row);
	return (room * 100 + BLCKSZ - 1) / BLCKSZ;
}
