/*
 * Loads whose caller needs each row's TID on return: above all, COPY.
 */
#include "postgres.h"

#include "access/hio.h"
#include "commands/copyfrom_internal.h"
#include "storage/bufmgr.h"

#include "load/born_frozen.h"
#include "load/heap_path.h"
#include "load/immediate_load.h"
#include "load/page_builder.h"

/* Enough for what COPY gathers between calls. */
#define QUEUE_PAGES 16

/*
 * The COPY that called the access method, or NULL.  A statement that runs
 * inside a COPY, as in a trigger, has an error context of its own on top.
 */
CopyFromState
calling_copy(void)
{
	if (error_context_stack == NULL ||
		error_context_stack->callback != CopyFromErrorCallback)
		return NULL;
	return error_context_stack->arg;
}

static void
give_tid_to_slot(const QueuedRow *row, ItemPointer tid, void *listener)
{
	TupleTableSlot ***next_slot = listener;

	(**next_slot)->tts_tid = *tid;
	(*next_slot)++;
}

/*
 * Write the rows with a page builder, and return how many.  Where it may reuse space,
 * it stops at the first row that needs toasting.
 */
static int
build_pages(Relation table, TupleTableSlot **slots, int count, CommandId command,
			int options, BulkInsertState bistate)
{
	TupleTableSlot **next_slot = slots;
	PageBuilder builder;

	page_builder_init(&builder, table, command, options,
					  bistate != NULL ? bistate->strategy : NULL,
					  Min(count, QUEUE_PAGES));
	page_builder_listen(&builder, give_tid_to_slot, (void *) &next_slot);
	for (int i = 0; i < count; i++)
	{
		slots[i]->tts_tableOid = RelationGetRelid(table);
		if (page_builder_add(&builder, slots[i]))
			continue;
		if (builder.reuse_space)
			break;
		page_builder_add_toasted(&builder, slots[i]);
	}
	page_builder_finish(&builder);
	return (int) (next_slot - slots);
}

/* Are these the last rows of a COPY, the first of their file, and too few to freeze (L4)? */
static bool
is_small_load(Relation table, TupleTableSlot **slots, int count, int options)
{
	CopyFromState copy = calling_copy();
	Size bytes = 0;

	if (copy == NULL || !copy->raw_reached_eof ||
		(options & TABLE_INSERT_FROZEN) != 0 || !born_frozen_is_allowed(table))
		return false;
	for (int i = 0; i < count && bytes < LEAST_BYTES_TO_FREEZE; i++)
	{
		slot_getallattrs(slots[i]);
		bytes += SizeOfMultiInsertTuple +
				 heap_compute_data_size(slots[i]->tts_tupleDescriptor,
										slots[i]->tts_values, slots[i]->tts_isnull);
	}
	return bytes < LEAST_BYTES_TO_FREEZE && RelationGetNumberOfBlocks(table) == 0;
}

void
immediate_load_insert(Relation table, TupleTableSlot **slots, int count,
					  CommandId command, int options, BulkInsertState bistate)
{
	int written = 0;

	if (is_small_load(table, slots, count, options))
	{
		heap_path_insert_unsettled(table, slots, count, command, options, bistate);
		return;
	}

	/* Other callers, such as extensions, may go on to read the pages themselves. */
	if (calling_copy() != NULL || (options & TABLE_INSERT_FROZEN) != 0)
		options = born_frozen_prepare(table, options);

	/*
	 * A lone row gains only if it is frozen: heap would clear its page's all-visible
	 * flag.
	 */
	if ((count > 1 || (options & TABLE_INSERT_FROZEN) != 0) &&
		page_builder_can_write(table, options))
		written = build_pages(table, slots, count, command, options, bistate);
	if (written < count)
		heap_path_load(table, slots + written, count - written, command, options,
					   bistate);
}
