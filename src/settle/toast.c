/*
 * Telling the settle worker of the TOAST pages that a row has filled (T4).
 *
 * Heap does not say where it put a value's chunks.  But it remembers the page of the last,
 * for its next insert, and the others are often just before that.  The last chunk is short,
 * though, and may have filled a gap on an earlier page, so the pages at the table's end are
 * noted too.  A wrong guess costs the worker a look at a few pages: a note is only a hint (F4).
 */
#include "postgres.h"

#include "access/detoast.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"

#include "compat/toast.h"
#include "settle/settle.h"
#include "settle/toast.h"

#define BYTES_PER_PAGE (EXTERN_TUPLES_PER_PAGE * TOAST_MAX_CHUNK_SIZE)

/* The row's length, and that of the values it points to outside the given TOAST table. */
static Size
bytes_outside(Oid toast_id, TupleDesc desc, HeapTuple row)
{
	Datum values[MaxHeapAttributeNumber];
	bool isnull[MaxHeapAttributeNumber];
	Size bytes = row->t_len;

	if (!HeapTupleHasExternal(row))
		return bytes;
	heap_deform_tuple(row, desc, values, isnull);
	for (int n = 0; n < desc->natts; n++)
		if (TupleDescAttr(desc, n)->attlen == -1 && !isnull[n] &&
			VARATT_IS_EXTERNAL(DatumGetPointer(values[n])) &&
			!value_points_into(values[n], toast_id))
			bytes += compat_stored_size_at_most(values[n]);
	return bytes;
}

/* For a row that is inserted.  Heap copies all the values that it points to. */
Size
toast_bytes_at_most(Relation table, HeapTuple row)
{
	return bytes_outside(InvalidOid, RelationGetDescr(table), row);
}

static bool
may_have_pages_to_note(Relation table)
{
	return OidIsValid(table->rd_rel->reltoastrelid) && settle_serves(table) &&
		   compat_toast_is_being_written(table->rd_rel->reltoastrelid);
}

static void
note_pages_up_to(Relation table, BlockNumber last, Size bytes)
{
	BlockNumber earlier = bytes / BYTES_PER_PAGE + 1;

	settle_note_toast_pages(table, last - Min(last, earlier), last);
}

static void
note_newest_pages(Relation table, Size bytes)
{
	Relation toast = RelationIdGetRelation(table->rd_rel->reltoastrelid);
	BlockNumber target = RelationGetTargetBlock(toast);
	/* The size as this backend last saw it, which takes no system call. */
	BlockNumber size = RelationGetSmgr(toast)->smgr_cached_nblocks[MAIN_FORKNUM];

	Assert(CheckRelationLockedByMe(toast, RowExclusiveLock, false));
	RelationClose(toast);

	if (target == InvalidBlockNumber)
		return;
	note_pages_up_to(table, target, bytes);
	if (size != InvalidBlockNumber && size > target + 1)
		note_pages_up_to(table, size - 1, bytes);
}

/* Heap has just put up to this many bytes into the table's TOAST table. */
void
settle_note_toast(Relation table, Size bytes)
{
	if (may_have_pages_to_note(table))
		note_newest_pages(table, bytes);
}

/*
 * Heap has just stored this new version of a row.  A pointer into the table's own TOAST is
 * nearly always the old version's, for which nothing was written.
 */
void
settle_note_toast_of_update(Relation table, HeapTuple version)
{
	Size bytes;

	if (!may_have_pages_to_note(table))
		return;
	bytes =
		bytes_outside(table->rd_rel->reltoastrelid, RelationGetDescr(table), version);
	if (bytes > TOAST_TUPLE_THRESHOLD)
		note_newest_pages(table, bytes);
}
