/*
 * Probes of what the server fills in as it works on a page; see layout_probe.h.
 *
 * There may be no buffers yet.  But a temporary table's are private to the process, and
 * reached through a few variables, so the probes point those at a page of their own.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/itup.h"
#include "storage/buf_internals.h"
#include "utils/memutils.h"

#include "compat/layout_probe.h"

#define FIRST_LOCAL_BUFFER (-1)
#define DEAD_ITEMS 2

typedef struct LocalBuffers
{
	int count;
	BufferDesc *descriptors;
	Block *pages;
	int32 *pins;
} LocalBuffers;

static void
use_local_buffers(const LocalBuffers *buffers)
{
	NLocBuffer = buffers->count;
	LocalBufferDescriptors = buffers->descriptors;
	LocalBufferBlockPointers = buffers->pages;
	LocalRefCount = buffers->pins;
}

/* Each is an index tuple whose TID has the block TELLTALE. */
static Block
page_of_dead_items(void)
{
	Page page = palloc(BLCKSZ);
	IndexTupleData tuple = {.t_info = sizeof(IndexTupleData)};

	PageInit(page, BLCKSZ, 0);
	ItemPointerSet(&tuple.t_tid, TELLTALE, FirstOffsetNumber);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= DEAD_ITEMS; offset++)
	{
		(void) PageAddItem(page, (Item) &tuple, sizeof(tuple), offset, false, false);
		ItemIdMarkDead(PageGetItemId(page, offset));
	}
	return page;
}

/* The probe must neither lock its buffer nor change the page. */
static bool
agrees_on_page(bool (*agrees)(Buffer))
{
	Block page = page_of_dead_items();
	int32 pins = 1;
	const LocalBuffers stand_ins = {1, STAND_IN(BufferDesc), &page, &pins};
	const LocalBuffers real = {NLocBuffer, LocalBufferDescriptors,
							   LocalBufferBlockPointers, LocalRefCount};
	volatile bool result = false;

	use_local_buffers(&stand_ins);
	PG_TRY();
	{
		result = agrees(FIRST_LOCAL_BUFFER);
	}
	PG_FINALLY();
	{
		use_local_buffers(&real);
	}
	PG_END_TRY();
	return result;
}

/* The first allocation in the context where the server makes its arrays. */
static uintptr_t arrays_after;

static bool
is_new_array(void *pointer)
{
	return arrays_after < (uintptr_t) pointer &&
		   (uintptr_t) pointer < (uintptr_t) palloc(1);
}

/* Stands in for the table's callback, and answers TELLTALE if all is in place. */
static TransactionId
inspect_deletion(Relation table, TM_IndexDeleteOp *deletion)
{
	const int last = DEAD_ITEMS - 1;

	if (deletion->ndeltids == DEAD_ITEMS && is_new_array(deletion->deltids) &&
		is_new_array(deletion->status) && deletion->deltids[last].id == last &&
		ItemPointerGetBlockNumberNoCheck(&deletion->deltids[last].tid) == TELLTALE &&
		deletion->status[last].idxoffnum == DEAD_ITEMS &&
		deletion->status[last].knowndeletable)
		return TELLTALE;
	return InvalidTransactionId;
}

static bool
deletion_agrees_on(Buffer leaf)
{
	OffsetNumber offsets[DEAD_ITEMS] = {1, 2};
	Relation table = layout_stand_in_relation();
	TableAmRoutine *routine = STAND_IN(TableAmRoutine);
	MemoryContext caller = MemoryContextSwitchTo(GenerationContextCreate(
		CurrentMemoryContext, "thermos probe", ALLOCSET_DEFAULT_SIZES));
	TransactionId answer;

	routine->index_delete_tuples = inspect_deletion;
	table->rd_tableam = routine;
	arrays_after = (uintptr_t) palloc(1);
	answer =
		index_compute_xid_horizon_for_tuples(table, table, leaf, offsets, DEAD_ITEMS);
	MemoryContextSwitchTo(caller);
	return answer == TELLTALE;
}

static bool
deletion_agrees(void)
{
	return agrees_on_page(deletion_agrees_on);
}

#if PG_VERSION_NUM >= 170000
/* Thermos allocates this, and deadoffsets ends it.  Dead items leave nothing to prune. */
static bool
prune_result_agrees_on(Buffer buffer)
{
	PruneFreezeResult *result = BLANK_STAND_IN(PruneFreezeResult);
	OffsetNumber offset;

	heap_page_prune_and_freeze(layout_stand_in_relation(), buffer, NULL, 0, NULL,
							   result, PRUNE_ON_ACCESS, &offset, NULL, NULL);
	return result->ndeleted == 0 && result->lpdead_items == DEAD_ITEMS &&
		   !IS_BLANK(result->deadoffsets[DEAD_ITEMS - 1]) &&
		   IS_BLANK(result->deadoffsets[DEAD_ITEMS]) && IS_BLANK_AFTER(result);
}

static bool
prune_result_agrees(void)
{
	return agrees_on_page(prune_result_agrees_on);
}
#endif

const LayoutProbe layout_page_probes[] = {
	{"TM_IndexDeleteOp", deletion_agrees},
#if PG_VERSION_NUM >= 170000
	{"PruneFreezeResult", prune_result_agrees},
#endif
	{NULL, NULL},
};
