/*
 * Loads whose caller needs each row's TID on return: above all, COPY.
 */
#include "postgres.h"

#include "access/hio.h"
#include "commands/copyfrom_internal.h"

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

void
immediate_load_insert(Relation table, TupleTableSlot **slots, int count,
					  CommandId command, int options, BulkInsertState bistate)
{
	int written = 0;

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
