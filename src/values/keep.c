/*
 * Keeping the large values that an update writes back unchanged (T1 to T3).
 *
 * heap_update leaves a value alone if the new version has it in the old one's stored form:
 * the same pointer, or the same compressed bytes.  So it is given a copy of the new version
 * with that form in place of each value that has not changed.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xlog.h"
#include "access/xlogrecord.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "common/asserts.h"
#include "common/stop_event.h"
#include "stats/counters.h"
#include "values/backoff.h"
#include "values/compare.h"
#include "values/keep.h"
#include "values/storage.h"
#include "warm/chain.h"
#include "warm/columns.h"
#include "warm/marks.h"

bool keep_large_values = true;

typedef struct Columns
{
	Datum values[MaxHeapAttributeNumber];
	bool isnull[MaxHeapAttributeNumber];
} Columns;

static inline struct varlena *
value_at(const Columns *columns, int n)
{
	return (struct varlena *) DatumGetPointer(columns->values[n]);
}

/*
 * May the given value be the stored one, written back?  This reads only headers and
 * pointers, and so is all that most changed values cost.
 */
static bool
may_be_written_back(Form_pg_attribute column, Datum stored, Datum given)
{
	struct varlena *old = (struct varlena *) DatumGetPointer(stored);
	struct varlena *new = (struct varlena *) DatumGetPointer(given);

	if (!VARATT_IS_EXTERNAL_ONDISK(old) && !VARATT_IS_COMPRESSED(old))
		return false;
	if (datumIsEqual(stored, given, false, -1) ||
		toast_raw_datum_size(stored) != toast_raw_datum_size(given))
		return false;
	return storage_lets_values_stay(column->attstorage) &&
		   storage_suits_method(column, old, new);
}

/*
 * Heap takes a key that is written back for a changed one, and locks the row against the
 * checks of foreign keys.  Other sessions could tell if we did not.
 */
static bool
is_key(Relation table, Form_pg_attribute column)
{
	Bitmapset *keys = RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_KEY);
	bool found = bms_is_member(COLUMN_MEMBER(column->attnum), keys);

	bms_free(keys);
	return found;
}

/*
 * Compare the two values, and say whether the stored one can stand for the given one.
 *
 * A given value that lies elsewhere is fetched first, as heap would fetch it to store it.
 * An indirect pointer shows only then how its value is compressed.
 */
static bool
is_written_back(Form_pg_attribute column, struct varlena *stored, struct varlena *given)
{
	struct varlena *fetched = detoast_external_attr(given);
	TransactionId writer;
	bool same = storage_suits_method(column, stored, fetched) &&
				values_are_same(stored, fetched, &writer);

	if (same && toast_get_compression_id(stored) == TOAST_INVALID_COMPRESSION_ID)
		same = !storage_would_compress(column, fetched, writer);
	if (fetched != given)
		pfree(fetched);
	return same;
}

/* List the columns whose values were written back, and return how many there are. */
static int
find_unchanged(Relation table, const Columns *old, const Columns *new, int16 *unchanged)
{
	int count = 0;

	for (int n = 0; n < RelationGetNumberOfAttributes(table); n++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), n);
		bool same;

		if (column->attlen != -1 || old->isnull[n] || new->isnull[n] ||
			!may_be_written_back(column, old->values[n], new->values[n]))
			continue;
		if (values_backoff_skips_column(table, n) || is_key(table, column))
			continue;

		STOP_EVENT("values-before-compare");
		same = is_written_back(column, value_at(old, n), value_at(new, n));
		values_backoff_note_column(table, n, same);
		if (same)
			unchanged[count++] = (int16) n;
	}
	return count;
}

/* The length of the tuple that these columns make, whose nulls are those of given. */
static Size
tuple_length(Relation table, HeapTuple given, Columns *columns)
{
	return given->t_data->t_hoff + heap_compute_data_size(RelationGetDescr(table),
														  columns->values,
														  columns->isnull);
}

/*
 * How much longer the row would be had heap stopped one step earlier with this value: left
 * it in the row if it is in the TOAST table, and otherwise left it as it was given.
 */
static int64
growth_without_last_step(Datum stored, Datum given)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(stored);
	Size size = VARATT_IS_EXTERNAL(value) ? toast_datum_size(stored) + VARHDRSZ :
											toast_raw_datum_size(given);

	return (int64) size - (int64) VARSIZE_ANY(value);
}

/*
 * The least WAL that heap would log to store this value again.
 *
 * That is its bytes, unless wal_compression is on: a chunk can be logged as part of a page's
 * image, which may shrink to almost nothing.  Three records for each chunk always remain, for
 * its insertion, its index entry and the old one's deletion.
 */
static Size
least_wal_to_store(Datum stored)
{
	Size bytes = toast_datum_size(stored);
	Size chunks = (bytes + TOAST_MAX_CHUNK_SIZE - 1) / TOAST_MAX_CHUNK_SIZE;

	if (!VARATT_IS_EXTERNAL(DatumGetPointer(stored)))
		return 0;
	return chunks * 3 * SizeOfXLogRecord +
		   (wal_compression == WAL_COMPRESSION_NONE ? bytes : 0);
}

/*
 * Put the unchanged values' stored forms into new, and count them in *kept.
 *
 * Heap compresses a value, or moves it out, only while the row is too long.  If the rest of
 * the row has shrunk, or toast_tuple_target was raised, it would not do so again (T2).
 */
static void
take_stored_forms(Relation table, HeapTuple given, const Columns *old, Columns *new,
				  const int16 *unchanged, int count, KeptValues *kept)
{
	int64 target = RelationGetToastTupleTarget(table, TOAST_TUPLE_TARGET);
	Datum *given_values = palloc(count * sizeof(Datum));
	int64 length;

	for (int i = 0; i < count; i++)
	{
		given_values[i] = new->values[unchanged[i]];
		new->values[unchanged[i]] = old->values[unchanged[i]];
	}

	length = (int64) tuple_length(table, given, new);
	for (int i = 0; i < count; i++)
	{
		Datum stored = old->values[unchanged[i]];
		int64 growth = growth_without_last_step(stored, given_values[i]);

		if (length + growth <= target)
		{
			new->values[unchanged[i]] = given_values[i];
			length += growth;
			continue;
		}
		kept->count++;
		kept->wal_saved += least_wal_to_store(stored);
	}
	pfree(given_values);
}

/*
 * Heap shortens a row to toast_tuple_target only if it finds it large.  It would have found
 * the given row so, but would leave this one as it is (T2).
 */
static bool
escapes_toaster(Relation table, HeapTuple version)
{
	return !row_has_large_values(version) &&
		   version->t_len >
			   (uint32) RelationGetToastTupleTarget(table, TOAST_TUPLE_TARGET);
}

/*
 * Is the row large only by its pointers into its own table's TOAST?  Then the statement has
 * most likely left those columns alone, and the old version is not worth a look.
 */
static bool
has_only_own_pointers(Relation table, HeapTuple given, const Columns *new)
{
	if (given->t_len > TOAST_TUPLE_THRESHOLD)
		return false;
	for (int n = 0; n < RelationGetNumberOfAttributes(table); n++)
		if (!new->isnull[n] &&
			TupleDescAttr(RelationGetDescr(table), n)->attlen == -1 &&
			VARATT_IS_EXTERNAL(value_at(new, n)) &&
			!value_points_into(new->values[n], table->rd_rel->reltoastrelid))
			return false;
	return true;
}

/* Sets kept->version, unless nothing can be kept.  old is on a page that is only pinned. */
static void
copy_with_old_values(Relation table, HeapTuple old, HeapTuple given, Columns *new,
					 KeptValues *kept)
{
	TupleDesc desc = RelationGetDescr(table);
	int16 unchanged[MaxHeapAttributeNumber];
	Columns old_columns;
	HeapTuple version;
	int count;

	heap_deform_tuple(old, desc, old_columns.values, old_columns.isnull);
	count = find_unchanged(table, &old_columns, new, unchanged);
	if (count == 0)
		return;

	take_stored_forms(table, given, &old_columns, new, unchanged, count, kept);
	/* The copy has the values that did change too, however large. */
	if (kept->count == 0 || tuple_length(table, given, new) > (Size) work_mem * 1024)
		return;

	version = heap_form_tuple(desc, new->values, new->isnull);
	version->t_tableOid = given->t_tableOid;
	if (escapes_toaster(table, version))
		heap_freetuple(version);
	else
		kept->version = version;
}

/*
 * Look for large values that the given new version shares with the one at old_tid.  If there
 * are any, return true, with a copy in *kept that is to be stored instead.  The caller then
 * calls values_finish.
 *
 * The row need not be locked.  A version's values never change, our pin keeps it in its place,
 * and if another transaction replaces it, heap_update will store nothing.
 */
bool
values_keep(Relation table, ItemPointer old_tid, HeapTuple given, KeptValues *kept)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(old_tid);
	HeapTupleData old = {0};
	Columns new;
	Buffer buffer;

	Assert(no_buffer_is_locked());
	Assert(row_has_large_values(given));

	/* Decoding would leave a kept value out of the new row (T3). */
	if (!keep_large_values || RelationIsLogicallyLogged(table))
		return false;
	if (values_backoff_skips_row(table))
		return false;
	heap_deform_tuple(given, RelationGetDescr(table), new.values, new.isnull);
	/* C code may update without a snapshot, but cannot then read TOAST. */
	if (has_only_own_pointers(table, given, &new) || !HaveRegisteredOrActiveSnapshot())
		return false;

	buffer = ReadBuffer(table, ItemPointerGetBlockNumber(old_tid));
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (warm_has_version_at(BufferGetPage(buffer), offset))
		warm_version_at(table, buffer, offset, &old);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	*kept = (KeptValues){0};
	if (old.t_data != NULL)
		copy_with_old_values(table, &old, given, &new, kept);
	ReleaseBuffer(buffer);
	values_backoff_note_row(table, kept->version != NULL);
	return kept->version != NULL;
}

/*
 * Free the copy, after heap_update has stored it or has declined to.  The given version gets
 * the header that heap would have given it, for RETURNING to find its system columns there.
 */
void
values_finish(Relation table, KeptValues *kept, HeapTuple given, bool was_updated)
{
	HeapTupleHeader from = kept->version->t_data;
	HeapTupleHeader to = given->t_data;

	warm_clear_marks(to);
	if (was_updated)
	{
		given->t_self = kept->version->t_self;
		to->t_choice = from->t_choice;
		to->t_infomask &= ~HEAP_XACT_MASK;
		to->t_infomask |= from->t_infomask & HEAP_XACT_MASK;
		to->t_infomask2 &= ~HEAP2_XACT_MASK;
		to->t_infomask2 |= from->t_infomask2 & HEAP2_XACT_MASK;

		counters_add(table, COUNT_LARGE_VALUES_KEPT, kept->count);
		if (RelationNeedsWAL(table))
			counters_add(table, COUNT_WAL_BYTES_SAVED, (int64) kept->wal_saved);
	}
	heap_freetuple(kept->version);
}
