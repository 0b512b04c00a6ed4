/*
 * Keeping marks out of other tables.
 *
 * heap_insert keeps the spare bits of a row that it is given whole.  They do no
 * harm there today, but a later PostgreSQL may give them a meaning.  Copying each
 * marked row in every scan would slow all readers, so the marks come off at the
 * other end: where a plan hands its rows to a table.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lib/ilist.h"

#include "common/table.h"
#include "scan/strip_marks.h"
#include "warm/marks.h"

typedef struct MarkFilter
{
	dlist_node link;
	MemoryContextCallback unlink;
	PlanState *node;
	ExecProcNodeMtd next_row;
} MarkFilter;

static dlist_head filters = DLIST_STATIC_INIT(filters);

static MarkFilter *
filter_of(PlanState *node)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &filters)
	{
		MarkFilter *filter = dlist_container(MarkFilter, link, iterator.cur);

		if (filter->node == node)
			return filter;
	}
	elog(ERROR, "plan node has lost its filter of marks");
}

/* NULL if the slot holds only values, from which a new header would be made. */
static HeapTupleHeader
header_in(TupleTableSlot *slot)
{
	HeapTuple tuple = slot_stored_tuple(slot);

	return tuple != NULL ? tuple->t_data : NULL;
}

/* Replaces the node's ExecProcNode. */
static TupleTableSlot *
next_row_without_marks(PlanState *node)
{
	TupleTableSlot *slot = filter_of(node)->next_row(node);
	HeapTupleHeader header = TupIsNull(slot) ? NULL : header_in(slot);

	if (header != NULL && warm_is_marked(header))
	{
		/* Clear the marks in a copy, never on the page. */
		ExecMaterializeSlot(slot);
		warm_clear_marks(header_in(slot));
	}
	return slot;
}

static void
unlink_filter(void *filter)
{
	dlist_delete(&((MarkFilter *) filter)->link);
}

/* Takes the marks off the rows that this node returns. */
void
warm_strip_marks_from(PlanState *node)
{
	MemoryContext memory = node->state->es_query_cxt;
	MarkFilter *filter;

	/* A projection makes new rows. */
	if (node->ps_ProjInfo != NULL)
		return;

	filter = MemoryContextAllocZero(memory, sizeof(MarkFilter));
	filter->node = node;
	filter->next_row = node->ExecProcNodeReal;
	filter->unlink = (MemoryContextCallback){.func = unlink_filter, .arg = filter};
	MemoryContextRegisterResetCallback(memory, &filter->unlink);
	dlist_push_head(&filters, &filter->link);
	ExecSetExecProcNode(node, next_row_without_marks);
}
