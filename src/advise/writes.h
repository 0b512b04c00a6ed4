/*
 * Dividing a table's counts of rows among the statements that wrote them.
 */
#ifndef THERMOS_ADVISE_WRITES_H
#define THERMOS_ADVISE_WRITES_H

#include "advise/facts.h"
#include "advise/server_facts.h"
#include "advise/statements.h"

/* One statement's part in a table's counts, or the part that no statement accounts for. */
typedef struct Write
{
	const SeenWrite *seen; /* NULL for the latter */
	WriteKind kind;
	bool is_through_parent;
	double inserts;
	double updates;
	double rows_at_once;
	double seconds; /* over which it was counted */

	Bitmapset *columns;		/* that it sets, offset with COLUMN_MEMBER() */
	bool shows_changes;		/* not if it is unseen, or writes the whole row back */
	double key_updates;		/* the updates that changed an indexed column */
	double crowded_updates; /* those that were not HOT only for lack of room */

	double chunks_rewritten; /* in the TOAST table, by its updates */
	double unchanged_share;	 /* of those */

	WalCounts wal; /* zeros if it was not measured */
} Write;

extern List *writes_of_table(const TableFacts *table, const ServerFacts *server,
							 List *seen);

#endif
