/*
 * Whether an index would accept an entry; see entry_size.h.
 *
 * These functions may fetch TOAST, so no buffer lock may be held.  They leave what they
 * allocate in the current memory context.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/toast_internals.h"
#include "catalog/pg_am_d.h"
#include "utils/datum.h"

#include "common/asserts.h"
#include "compat/btree.h"
#include "compat/toast.h"
#include "warm/entry_size.h"

/* The header of an index tuple that has nulls. */
#define LONGEST_HEADER IndexInfoFindDataOffset(INDEX_NULL_MASK)

/* An upper bound on the index tuple's size.  Reads no TOAST and compresses nothing. */
static Size
size_at_most(TupleDesc desc, const WarmEntry *entry)
{
	Size size = LONGEST_HEADER;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (entry->isnull[i])
			continue;
		if (column->attlen == -1)
			size += MAXALIGN(VARHDRSZ + compat_stored_size_at_most(entry->values[i]));
		else
			size += MAXALIGN(
				datumGetSize(entry->values[i], column->attbyval, column->attlen));
	}
	return size;
}

/* A variable-length value as index_form_tuple would store it in this column. */
static Datum
as_indexed(Form_pg_attribute column, Datum value)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);
	Datum compressed = PointerGetDatum(NULL);

	if (VARATT_IS_EXTERNAL(stored))
		stored = detoast_external_attr(stored);
	if (column->attstorage != TYPSTORAGE_PLAIN &&
		column->attstorage != TYPSTORAGE_EXTERNAL && !VARATT_IS_EXTENDED(stored) &&
		VARSIZE(stored) > TOAST_INDEX_TARGET)
		compressed =
			toast_compress_datum(PointerGetDatum(stored), column->attcompression);
	return DatumGetPointer(compressed) != NULL ? compressed : PointerGetDatum(stored);
}

/*
 * Is the entry short enough for this btree?  Forming the tuple would tell too, but
 * raises an error if it is far too long.
 */
bool
warm_entry_fits_btree(Relation index, const WarmEntry *entry)
{
	TupleDesc desc = RelationGetDescr(index);
	unsigned short flags = 0;
	WarmEntry stored;

	Assert(index->rd_rel->relam == BTREE_AM_OID);
	Assert(no_buffer_is_locked());

	if (!entry->present || size_at_most(desc, entry) <= compat_btree_longest_item())
		return true;

	stored = *entry;
	for (int i = 0; i < desc->natts; i++)
	{
		if (stored.isnull[i])
			flags = INDEX_NULL_MASK;
		else if (TupleDescAttr(desc, i)->attlen == -1)
			stored.values[i] = as_indexed(TupleDescAttr(desc, i), stored.values[i]);
	}
	return IndexInfoFindDataOffset(flags) +
			   heap_compute_data_size(desc, stored.values, stored.isnull) <=
		   compat_btree_longest_item();
}

static bool
is_compressed(Datum value)
{
	return toast_get_compression_id((struct varlena *) DatumGetPointer(value)) !=
		   TOAST_INVALID_COMPRESSION_ID;
}

/*
 * The index has accepted one entry.  Would it surely accept another that is identical
 * to it, but whose values may be compressed otherwise?
 */
bool
warm_entry_is_as_acceptable(IndexEval *eval, Relation index, const WarmEntry *accepted,
							const WarmEntry *entry)
{
	Oid kind = index->rd_rel->relam;

	Assert(no_buffer_is_locked());
	Assert(accepted->present == entry->present);

	if (kind == BTREE_AM_OID)
		return warm_entry_fits_btree(index, entry);
	/* These store only what they derive from the decompressed value. */
	if (kind == GIN_AM_OID || kind == HASH_AM_OID || !entry->present)
		return true;

	for (int i = 0; i < IndexRelationGetNumberOfAttributes(index); i++)
	{
		Datum before = accepted->values[i];
		Datum after = entry->values[i];

		if (!entry->isnull[i] && warm_column_is_varlena(eval, i) &&
			(is_compressed(before) || is_compressed(after)) &&
			!datumIsEqual(before, after, false, -1))
			return false;
	}
	return true;
}
