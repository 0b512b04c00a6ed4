/*
 * Which of a write's rows and entries thermos would treat otherwise than heap.
 */
#include "postgres.h"

#include "advise/prospects.h"
#include "sorted/held.h"
#include "warm/columns.h"

/* An INSERT hands over so many rows before thermos batches any (L6). */
#define UNBATCHED_ROWS 8

/* A statement of so many rows is taken to update several on each page. */
#define LARGE_STATEMENT_ROWS 128

/* A version counts as recent for up to two periods of ten minutes (M2). */
#define RECENT_SECONDS 1200

static bool
takes_warm_entries(const IndexFacts *index)
{
	return index->rules.obstacle == WARM_OBSTACLE_NONE && index->is_trusted;
}

/* The entries of a row in the indexes that a WARM update may change, or -1 if none may. */
static double
warm_entries_of_row(const TableFacts *table)
{
	double entries = -1;
	ListCell *cell;

	foreach(cell, table->indexes)
		if (takes_warm_entries(lfirst(cell)))
			entries = Max(entries, 0) + ((IndexFacts *) lfirst(cell))->entries;
	return entries;
}

/*
 * The share of a write's key_updates that change this index's entry.  If the write does
 * not show that, we suppose that each changes one of the btrees that allow it.
 */
double
index_change_share(const TableFacts *table, const IndexFacts *index, const Write *write)
{
	if (write->shows_changes)
		return bms_overlap(index->rules.columns, write->columns);
	return takes_warm_entries(index) ? 1 / Max(warm_entries_of_row(table), 1) : 0;
}

/* The share of a write's key_updates that this index is known to keep from being WARM. */
double
index_block_share(const IndexFacts *index, const Write *write)
{
	if (bms_is_member(COLUMN_MEMBER(0), index->rules.columns) ||
		index->reads_large_value)
		return 1;
	if (!write->shows_changes || !bms_overlap(index->rules.columns, write->columns))
		return 0;
	if (index->rules.tolerance == WARM_NOTHING)
		return 1;
	if (!index->is_trusted)
		return index->computed;

	/* Otherwise a row that the index leaves out is free to change. */
	if (index->rules.obstacle != WARM_OBSTACLE_NONE ||
		!bms_overlap(index->keys, write->columns))
		return index->held;
	return 0;
}

bool
changes_every_index(const TableFacts *table, const Write *write)
{
	ListCell *cell;

	foreach(cell, table->indexes)
	{
		const IndexFacts *index = lfirst(cell);

		if (index_change_share(table, index, write) < 1)
			return false;
	}
	return true;
}

/* The share of a write's key_updates that the indexes would let be WARM. */
static double
unblocked_share(const TableFacts *table, const Write *write)
{
	double blocked = 0;
	ListCell *cell;

	if (changes_every_index(table, write) ||
		(!write->shows_changes && warm_entries_of_row(table) < 0))
		return 0;
	foreach(cell, table->indexes)
		blocked = Max(blocked, index_block_share(lfirst(cell), write));
	return 1 - blocked;
}

/* The share of heap's key_updates that found no room on their page. */
static double
moved_share(const TableFacts *table, const Write *write)
{
	double free_share = table->fillfactor > 0 ? 1 - table->fillfactor / 100.0 : 0;
	double needed_share = 0;

	if (table->moved_updates >= 0)
		return share_of(table->moved_updates, table->cold_updates);

	/*
	 * PostgreSQL 15 does not say.  A large statement needs room for a second copy of its share
	 * of each page.  Where no room is reserved, half of a few rows find some that pruning left.
	 */
	if (write->rows_at_once >= LARGE_STATEMENT_ROWS)
		needed_share = share_of(write->rows_at_once, table->rows);
	if (free_share == 0)
		return (1 + needed_share) / 2;
	return share_of(needed_share * (1 - free_share) - free_share,
					needed_share * (1 - free_share));
}

/*
 * The share of those that would find room once the table made its own (rules M).  A page's
 * first update still finds it full.  A large statement must first move each of its rows, and
 * gives them room only if it comes back to them soon.
 */
static double
regained_share(const TableFacts *table, const Write *write)
{
	if (!table->would_make_room)
		return 0;
	if (write->rows_at_once >= LARGE_STATEMENT_ROWS)
	{
		double first_share = share_of(table->rows, table->updates);

		return write->seconds * first_share <= RECENT_SECONDS ? 1 - first_share : 0;
	}
	return 1 - share_of(table->pages, table->updates);
}

UpdateProspects
update_prospects(const TableFacts *table, const Write *write)
{
	double moved = moved_share(table, write);
	double regained = regained_share(table, write);
	UpdateProspects prospects = {.warm_given_room =
									 write->key_updates * unblocked_share(table, write),
								 .hot = write->crowded_updates * regained,
								 .moved_share = moved};

	prospects.warm = prospects.warm_given_room * (1 - moved + moved * regained);
	prospects.kept_on_page =
		prospects.warm_given_room * moved * regained + prospects.hot;
	return prospects;
}

/* Is it certain that the index refuses no row that is waiting for its page (L6)? */
static bool
allows_batches(const IndexFacts *index)
{
	return index->is_plain && index->rules.obstacle != WARM_OBSTACLE_EXCLUSION &&
		   (index->method == BTREE_AM_OID || index->method == HASH_AM_OID ||
			index->method == BRIN_AM_OID) &&
		   (!index->is_unique || index->new_key_pages <= 1);
}

/* The share of a write's inserts that heap logs one by one, and thermos by the page. */
double
batched_share(const TableFacts *table, const Write *write)
{
	ListCell *cell;

	if (write->kind == WRITE_REFRESH)
		return 1;
	if (write->kind != WRITE_LOAD || write->is_through_parent || table->has_triggers)
		return 0;
	foreach(cell, table->indexes)
		if (!allows_batches(lfirst(cell)))
			return 0;
	return 1 - share_of(UNBATCHED_ROWS, Max(write->rows_at_once, 1));
}

/* The share of a write's entries for unchanged keys that are held (S2, S3). */
double
sorted_share_of_old_keys(const IndexFacts *index, const Write *write)
{
	if (!index->is_sortable || (index->is_unique && !index->is_plain))
		return 0;
	return 1 - share_of(hold_after_rows, Max(write->rows_at_once, 1));
}

/* And for new keys.  In a table's only unique index, a COPY writes them together if they ascend. */
double
sorted_share_of_new_keys(const TableFacts *table, const IndexFacts *index,
						 const Write *write)
{
	ListCell *cell;

	if (index->is_unique)
	{
		if (write->kind != WRITE_COPY || index->new_key_pages > 1)
			return 0;
		foreach(cell, table->indexes)
			if (lfirst(cell) != index && ((IndexFacts *) lfirst(cell))->is_unique)
				return 0;
	}
	return sorted_share_of_old_keys(index, write);
}
