/*
 * Telling the settle worker of the TOAST pages that a row has filled (T4).
 *
 * Heap does not say where it put a value's chunks.  But it remembers the page of the last,
 * for its next insert, and in a growing table the others are just before that.  A wrong guess
 * costs the worker a look at a few pages, since a note is only a hint (F4).
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/table.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"

#include "settle/settle.h"
#include "settle/toast.h"

#define BYTES_PER_PAGE (EXTERN_TUPLES_PER_PAGE * TOAST_MAX_CHUNK_SIZE)

/* For a row that is inserted.  Heap copies the values that it points to. */
Size
toast_bytes_at_most(Relation table, HeapTuple row)
{
	TupleDesc desc = RelationGetDescr(table);
	Datum values[MaxHeapAttributeNumber];
	bool isnull[MaxHeapAttributeNumber];
	Size bytes = row->t_len;

	if (!HeapTupleHasExternal(row))
		return bytes;
	heap_deform_tuple(row, desc, values, isnull);
	for (int n = 0; n < desc->natts; n++)
		if (TupleDescAttr(desc, n)->attlen == -1 && !isnull[n] &&
			VARATT_IS_EXTERNAL(DatumGetPointer(values[n])))
			bytes += toast_datum_size(values[n]);
	return bytes;
}

/* Heap has just put up to this many bytes into the table's TOAST table. */
void
settle_note_toast(Relation table, Size bytes)
{
	Oid toast_id = table->rd_rel->reltoastrelid;
	BlockNumber earlier = bytes / BYTES_PER_PAGE + 1;
	BlockNumber last;
	Relation toast;

	/* We hold this lock already, unless every value stayed in the row. */
	if (!OidIsValid(toast_id) || !settle_serves(table) ||
		!ConditionalLockRelationOid(toast_id, RowExclusiveLock))
		return;
	toast = table_open(toast_id, NoLock);
	last = RelationGetTargetBlock(toast);
	table_close(toast, RowExclusiveLock);

	if (last != InvalidBlockNumber)
		settle_note_toast_pages(table, last - Min(last, earlier), last);
}
