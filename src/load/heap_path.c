/*
 * Inserting through heap; see heap_path.h.
 */
#include "postgres.h"

#include "common/table.h"
#include "load/heap_path.h"
#include "load/pending_map_bits.h"
#include "room/place.h"
#include "settle/settle.h"
#include "settle/toast.h"
#include "warm/marks.h"

/* Heap would keep the marks of the row that this one is a copy of (W5). */
static inline void
drop_marks(TupleTableSlot *slot)
{
	HeapTuple tuple = slot_stored_tuple(slot);

	if (tuple == NULL || !warm_is_marked(tuple->t_data))
		return;
	ExecMaterializeSlot(slot);
	warm_clear_marks(slot_stored_tuple(slot)->t_data);
}

/* A bulk insert has a target of its own, and a load into a new file needs no room (M3). */
static inline void
choose_page(Relation table, TupleTableSlot *slot, int options, BulkInsertState bistate)
{
	if (options == 0 && bistate == NULL)
		room_place_new_row(table, slot);
}

/* Tell the settle worker of the pages that the row went to. */
static inline void
note_page(Relation table, TupleTableSlot *slot, int options)
{
	BlockNumber block = ItemPointerGetBlockNumber(&slot->tts_tid);
	HeapTuple row = slot_stored_tuple(slot);

	if ((options & TABLE_INSERT_FROZEN) != 0)
		return;
	settle_note_pages(table, block, block);
	if (row != NULL)
		settle_note_toast_of_row(table, row);
}

void
heap_path_insert(Relation table, TupleTableSlot *slot, CommandId command, int options,
				 BulkInsertState bistate)
{
	drop_marks(slot);
	choose_page(table, slot, options, bistate);
	heap_routine->tuple_insert(table, slot, command, options, bistate);
	note_page(table, slot, options);
}

void
heap_path_insert_speculative(Relation table, TupleTableSlot *slot, CommandId command,
							 int options, BulkInsertState bistate, uint32 token)
{
	drop_marks(slot);
	choose_page(table, slot, options, bistate);
	heap_routine->tuple_insert_speculative(table, slot, command, options, bistate,
										   token);
	note_page(table, slot, options);
}

/* The TOAST pages of all the rows end where the last row's do. */
static void
note_pages_of_batch(Relation table, TupleTableSlot **slots, int count)
{
	Size toast_bytes = 0;

	for (int i = 0; i < count; i++)
	{
		BlockNumber block = ItemPointerGetBlockNumber(&slots[i]->tts_tid);
		HeapTuple row = slot_stored_tuple(slots[i]);

		settle_note_pages(table, block, block);
		if (row != NULL && row_has_large_values(row))
			toast_bytes += toast_bytes_at_most(table, row);
	}
	if (toast_bytes > 0)
		settle_note_toast(table, toast_bytes);
}

/* For rows that are too few for the settle worker's records to be worthwhile. */
void
heap_path_insert_unsettled(Relation table, TupleTableSlot **slots, int count,
						   CommandId command, int options, BulkInsertState bistate)
{
	for (int i = 0; i < count; i++)
		drop_marks(slots[i]);
	heap_routine->multi_insert(table, slots, count, command, options, bistate);
}

static void
insert_many(Relation table, TupleTableSlot **slots, int count, CommandId command,
			int options, BulkInsertState bistate)
{
	heap_path_insert_unsettled(table, slots, count, command, options, bistate);
	if ((options & TABLE_INSERT_FROZEN) == 0)
		note_pages_of_batch(table, slots, count);
}

static void
expect_frozen_rows(Relation table, TupleTableSlot **slots, int count)
{
	pending_map_bits_expect_rows(table);
	for (int i = 0; i < count; i++)
	{
		bool is_copy;
		HeapTuple tuple = ExecFetchSlotHeapTuple(slots[i], true, &is_copy);

		pending_map_bits_expect_toast(table, tuple);
		if (is_copy)
			heap_freetuple(tuple);
	}
}

/*
 * Insert a load's rows through heap.  If they are frozen, their pages get their
 * visibility map bits afterwards (L5).
 */
void
heap_path_load(Relation table, TupleTableSlot **slots, int count, CommandId command,
			   int options, BulkInsertState bistate)
{
	if ((options & TABLE_INSERT_FROZEN) != 0)
		expect_frozen_rows(table, slots, count);
	if (count == 1)
		heap_path_insert(table, slots[0], command, options, bistate);
	else
		insert_many(table, slots, count, command, options, bistate);
}
