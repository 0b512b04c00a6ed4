/*
 * Dividing a table's counts of rows among the statements that wrote them.
 *
 * The table's counts say how much was written, and the statements say how.  The two seldom
 * add up: they are reset apart, a function's statements may not be tracked, and one
 * statement serves all partitions, and all tables of its name.
 */
#include "postgres.h"

#include "advise/writes.h"
#include "warm/columns.h"

/* Seen updates stand for those that were not seen, up to so many times their number. */
#define MOST_EXTRAPOLATION 10

/* A SET list with this share of the columns, and at least three, saves a whole row. */
#define WHOLE_ROW_SHARE 0.75

/* With no statement to go by, either guess could be wrong. */
#define UNSEEN_UNCHANGED_SHARE 0.5

static AttrNumber
column_named(const TableFacts *table, const char *name)
{
	for (AttrNumber number = 1; number <= table->column_count; number++)
		if (table->columns[number].name != NULL &&
			strcmp(table->columns[number].name, name) == 0)
			return number;
	return InvalidAttrNumber;
}

static bool
sets_whole_row(const TableFacts *table, const SeenWrite *seen)
{
	int present = 0;

	for (AttrNumber number = 1; number <= table->column_count; number++)
		present += table->columns[number].name != NULL;
	return list_length(seen->assigned) >= Max(3, WHOLE_ROW_SHARE * present);
}

/* NULL if the statement is about another table. */
static Write *
write_of_statement(const TableFacts *table, const TableName *name,
				   const SeenWrite *seen)
{
	Write *write;
	Bitmapset *columns = NULL;
	ListCell *cell;

	if (strcmp(seen->table, name->table) != 0 ||
		(seen->schema != NULL && strcmp(seen->schema, name->schema) != 0))
		return NULL;
	foreach(cell, seen->assigned)
	{
		AttrNumber number = column_named(table, strVal(lfirst(cell)));

		if (number == InvalidAttrNumber)
			return NULL;
		columns = bms_add_member(columns, COLUMN_MEMBER(number));
	}

	write = palloc0(sizeof(Write));
	write->seen = seen;
	write->kind = seen->kind;
	write->is_through_parent = name != &table->name;
	write->columns = columns;
	write->shows_changes = !sets_whole_row(table, seen);
	return write;
}

static bool
only_updates(const Write *write)
{
	return write->kind == WRITE_UPDATE;
}

/*
 * Give each statement its rows.  An upsert does not say which of its rows it updated, nor
 * does a command in a WITH say how many it had.  They share what the others leave over.
 */
static void
count_rows(const TableFacts *table, List *writes)
{
	double inserts_left = table->inserts;
	double updates_left = table->updates;
	double uncounted_records[2] = {0}; /* by only_updates() */
	double updated_share;
	ListCell *cell;

	foreach(cell, writes)
	{
		const Write *write = lfirst(cell);

		if (!write->seen->rows_are_its_own)
			uncounted_records[only_updates(write)] += write->seen->wal.records;
		else if (only_updates(write))
			updates_left -= write->seen->rows;
		else if (write->kind != WRITE_UPSERT)
			inserts_left -= write->seen->rows;
	}
	inserts_left = Max(inserts_left, 0);
	updates_left = Max(updates_left, 0);
	updated_share = inserts_left + updates_left > 0 ?
						share_of(updates_left, inserts_left + updates_left) :
						share_of(table->updates, table->inserts + table->updates);

	foreach(cell, writes)
	{
		Write *write = lfirst(cell);
		const SeenWrite *seen = write->seen;
		double updated =
			write->kind == WRITE_UPSERT ? updated_share : only_updates(write);
		double rows = seen->rows;

		if (!seen->rows_are_its_own)
		{
			double left = only_updates(write)		  ? updates_left :
						  write->kind == WRITE_UPSERT ? inserts_left + updates_left :
														inserts_left;

			/* A row takes at least one record, and seldom many more than its entries. */
			rows = left *
				   share_of(seen->wal.records, uncounted_records[only_updates(write)]);
			rows =
				Max(rows, seen->wal.records / (4 * (2 + list_length(table->indexes))));
			rows = Min(rows, seen->wal.records);
		}
		write->updates = rows * updated;
		write->inserts = rows - write->updates;
	}
}

/* Bring the statements' rows, and their WAL, to the table's counts. */
static void
scale_to_counts(const TableFacts *table, List *writes, double *inserts, double *updates)
{
	double insert_scale;
	double update_scale;
	ListCell *cell;

	*inserts = *updates = 0;
	foreach(cell, writes)
	{
		*inserts += ((Write *) lfirst(cell))->inserts;
		*updates += ((Write *) lfirst(cell))->updates;
	}

	/* One load says nothing of how other rows came. */
	insert_scale = share_of(table->inserts, *inserts);
	update_scale = *updates * MOST_EXTRAPOLATION >= table->updates && *updates > 0 ?
					   table->updates / *updates :
					   1;
	*inserts *= insert_scale;
	*updates *= update_scale;

	foreach(cell, writes)
	{
		Write *write = lfirst(cell);
		const SeenWrite *seen = write->seen;
		double rows = write->inserts + write->updates;
		double scale;

		if (rows == 0)
			continue;
		write->inserts *= insert_scale;
		write->updates *= update_scale;
		scale = (write->inserts + write->updates) / rows;
		write->rows_at_once = Min(rows / seen->calls, table->inserts + table->updates);
		if (seen->wal_is_its_own && table->is_logged)
			write->wal = (WalCounts){seen->wal.bytes * scale, seen->wal.records * scale,
									 seen->wal.images * scale};
	}
}

/*
 * The rows that no statement accounts for.  They came at least so many to a transaction,
 * and so many were updated for each scan.
 */
static List *
add_unseen(List *writes, const TableFacts *table, const ServerFacts *server,
		   double inserts, double updates)
{
	if (inserts >= 1)
	{
		Write *write = palloc0(sizeof(Write));

		/* Only a concurrent refresh deletes, and it inserts as a query would. */
		write->kind = !table->is_materialized_view ? WRITE_LOAD :
					  table->deletes > 0		   ? WRITE_INSERT :
													 WRITE_REFRESH;
		write->inserts = inserts;
		write->rows_at_once = inserts / server->transactions;
		writes = lappend(writes, write);
	}
	if (updates >= 1)
	{
		Write *write = palloc0(sizeof(Write));

		write->kind = WRITE_UPDATE;
		write->updates = updates;
		write->rows_at_once = updates / Max(Min(table->scans, server->transactions), 1);
		writes = lappend(writes, write);
	}
	return writes;
}

static bool
sets_indexed_column(const TableFacts *table, const Write *write)
{
	ListCell *cell;

	foreach(cell, table->indexes)
	{
		const Bitmapset *reads = ((IndexFacts *) lfirst(cell))->rules.columns;

		if (bms_overlap(reads, write->columns) ||
			bms_is_member(COLUMN_MEMBER(0), reads))
			return true;
	}
	return false;
}

/*
 * An update is not HOT if it changes an indexed column, or else if its page is full.  The
 * statements that set such a column explain the first of these.  Where a statement does not
 * show what it changes, the updates that had room tell how many change one.
 */
static void
divide_cold_updates(const TableFacts *table, List *writes)
{
	double had_room = table->updates - table->moved_updates;
	double setting_keys = 0;
	double key_share = 1;
	double changing_share;
	double cold_share;
	ListCell *cell;

	foreach(cell, writes)
	{
		Write *write = lfirst(cell);

		if (write->shows_changes && sets_indexed_column(table, write))
			setting_keys += write->key_updates = write->updates;
	}
	changing_share = share_of(table->cold_updates, setting_keys);
	cold_share =
		share_of(table->cold_updates - setting_keys, table->updates - setting_keys);
	if (table->moved_updates >= 0 && had_room > 0)
		key_share = share_of(table->cold_updates - table->moved_updates, had_room);

	foreach(cell, writes)
	{
		Write *write = lfirst(cell);

		if (write->key_updates > 0)
		{
			write->key_updates *= changing_share;
			continue;
		}
		if (!write->shows_changes && table->indexes != NIL)
			write->key_updates = write->updates * Min(key_share, cold_share);
		write->crowded_updates = write->updates * cold_share - write->key_updates;
	}
}

/* Of the columns that may be large: does the statement set one, and are all given whole? */
static bool
sets_large_column(const TableFacts *table, const Write *write, bool *are_all_given)
{
	bool sets_one = false;
	ListCell *cell;

	*are_all_given = true;
	foreach(cell, write->seen->assigned)
	{
		if (!table->columns[column_named(table, strVal(lfirst(cell)))].may_be_large)
			continue;
		sets_one = true;
		*are_all_given &= list_member(write->seen->given, lfirst(cell));
	}
	return sets_one;
}

/*
 * No statistic says whether a value came back unchanged.  We suppose so where a statement
 * writes the whole row back, and not where it picks the column out or computes the value.
 */
static void
divide_chunks(const TableFacts *table, List *writes)
{
	double candidates = 0;
	double rewritten;
	ListCell *cell;

	foreach(cell, writes)
	{
		Write *write = lfirst(cell);
		bool are_all_given;

		if (write->seen == NULL)
			write->unchanged_share = UNSEEN_UNCHANGED_SHARE;
		else if (sets_large_column(table, write, &are_all_given))
			write->unchanged_share = are_all_given && !write->shows_changes;
		else
			continue;
		candidates += write->chunks_rewritten = write->updates;
	}

	/* Deleting a row deletes its chunks too. */
	rewritten =
		Min(table->chunks_inserted,
			table->chunks_deleted * share_of(candidates, candidates + table->deletes));
	foreach(cell, writes)
	{
		Write *write = lfirst(cell);

		write->chunks_rewritten =
			rewritten * share_of(write->chunks_rewritten, candidates);
	}
}

/* The table's Writes, given the database's SeenWrites. */
List *
writes_of_table(const TableFacts *table, const ServerFacts *server, List *seen)
{
	List *writes = NIL;
	double inserts;
	double updates;
	ListCell *statement;
	ListCell *name;
	ListCell *cell;

	foreach(statement, seen)
	{
		Write *write = NULL;

		foreach(name, table->names)
			if (write == NULL)
				write = write_of_statement(table, lfirst(name), lfirst(statement));
		if (write != NULL)
			writes = lappend(writes, write);
	}

	count_rows(table, writes);
	scale_to_counts(table, writes, &inserts, &updates);
	writes = add_unseen(writes, table, server, table->inserts - inserts,
						table->updates - updates);
	divide_cold_updates(table, writes);
	divide_chunks(table, writes);
	foreach(cell, writes)
		((Write *) lfirst(cell))->seconds = server->seconds;
	return writes;
}
