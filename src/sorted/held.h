/*
 * The tables whose index entries this transaction is holding back; see README.md.
 */
#ifndef THERMOS_SORTED_HELD_H
#define THERMOS_SORTED_HELD_H

#include "access/genam.h"
#include "catalog/pg_am_d.h"
#include "lib/ilist.h"

#include "common/state.h"
#include "sorted/gin_batch.h"
#include "sorted/store.h"

typedef struct HeldIndex
{
	Relation relation; /* open and locked */
	EntryStore store;  /* a btree's entries */
	GinBatch *batch;   /* or a GIN index's */
	bool is_unchanged; /* nbtree's hint was set for some entry in the store */
	bool
		keeps_key_on_lock; /* unique, and a change of its key takes a stronger row lock */
	Size unconfirmed_size; /* if not 0, the last row is a speculative insertion */
	int64 resumes_at_row;  /* no entry is held until the table has had this many rows */
} HeldIndex;

typedef struct HeldTable
{
	dlist_node link;
	RelationState *state;
	SubTransactionId subxact; /* which wrote every row that has a held entry */
	CommandId first_command;  /* no row is from an earlier one */
	bool is_seen_by_all;	  /* COPY FREEZE: even an earlier command sees the rows */

	bool has_btrees;			/* false while the statement is too small for them */
	HeldIndex *sole_constraint; /* the index for unique_keys.c, if any */
	int index_count;
	HeldIndex indexes[FLEXIBLE_ARRAY_MEMBER];
} HeldTable;

/* PostgreSQL's own aminsert for a btree or a GIN index. */
static inline aminsert_function
stock_insert(Relation index)
{
	return index->rd_rel->relam == GIN_AM_OID ? gininsert : btinsert;
}

extern dlist_head held_tables;
extern int hold_after_rows;

static inline bool
any_table_is_held(void)
{
	return unlikely(held_tables.head.next != &held_tables.head);
}

extern HeldTable *held_table_begin(Relation table, CommandId command, bool with_btrees,
								   aminsert_function insert);
extern void held_table_end(HeldTable *held);
extern HeldTable *held_table_find(Oid relid);
extern HeldIndex *held_index_find(HeldTable *held, Relation index);
extern void held_index_flush_early(HeldTable *held, HeldIndex *index);
extern void held_free_memory(void);

/* These write entries for someone who could otherwise miss them (S5). */
extern void held_flush_for_scan(IndexScanDesc scan);
extern void held_flush_table(Relation table);
extern void held_flush_since(CommandId command);

static inline void
held_flush_all(void)
{
	if (any_table_is_held())
		held_flush_since(FirstCommandId);
}

extern bool held_index_lacks_entries(Relation index);

/* For am/events.c. */
extern void held_abort_subtransaction(SubTransactionId subxact);

#endif
