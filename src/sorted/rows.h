/*
 * Noticing a large write, and holding the index entries of its rows.
 */
#ifndef THERMOS_SORTED_ROWS_H
#define THERMOS_SORTED_ROWS_H

#include "executor/tuptable.h"

#include "sorted/held.h"

/* How rows were written.  These can be combined. */
#define ROWS_SPECULATIVE 0x01
#define ROWS_SAME_KEYS 0x02	  /* by an update that changed no column of a unique key */
#define ROWS_SEEN_BY_ALL 0x04 /* by COPY FREEZE */
#define ROWS_FROM_COPY 0x08	  /* a batch, whose entries COPY inserts next, in order */

extern bool sort_index_writes;
extern int64 rows_in_transaction;

extern void note_rows_of_large_transaction(Relation table, TupleTableSlot **slots,
										   int count, CommandId command, int how);

/*
 * To be called when rows have been written and are about to get their index entries.  Only
 * the entries of such rows are held (S2).  No buffer lock may be held.
 */
static inline void
sorted_note_rows(Relation table, TupleTableSlot **slots, int count, CommandId command,
				 int how)
{
	rows_in_transaction += count;
	if (unlikely(rows_in_transaction > Min(hold_after_rows, ROWS_BEFORE_GIN_BATCH)))
		note_rows_of_large_transaction(table, slots, count, command, how);
}

extern void sorted_before_update(Relation table, ItemPointer tid, CommandId command);
extern void sorted_end_speculation(Relation table, bool is_confirmed);

/* For am/events.c. */
extern void sorted_before_commit(void);
extern void sorted_end_transaction(void);

#endif
