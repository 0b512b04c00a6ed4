/*
 * Whether heap would store a value again in the form that it has now (T2).
 *
 * ALTER TABLE ... SET STORAGE and SET COMPRESSION change no stored value.  Users apply them
 * by writing the values back, and so such an update must not keep the old form.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/toast_internals.h"
#include "utils/syscache.h"

#include "values/storage.h"

/* The method that heap would try on an uncompressed value, or none. */
static ToastCompressionId
method_of_column(Form_pg_attribute column)
{
	int method = CompressionMethodIsValid(column->attcompression) ?
					 column->attcompression :
					 default_toast_compression;

	if (column->attstorage == TYPSTORAGE_EXTENDED && method == TOAST_PGLZ_COMPRESSION)
		return TOAST_PGLZ_COMPRESSION_ID;
	if (column->attstorage == TYPSTORAGE_EXTENDED && method == TOAST_LZ4_COMPRESSION)
		return TOAST_LZ4_COMPRESSION_ID;
	return TOAST_INVALID_COMPRESSION_ID;
}

/*
 * Could heap give the given value the stored one's compression?  This reads only headers
 * and pointers.  If stored is not compressed, ask storage_would_compress too.
 */
bool
storage_suits_method(Form_pg_attribute column, struct varlena *stored,
					 struct varlena *given)
{
	ToastCompressionId stored_method = toast_get_compression_id(stored);
	ToastCompressionId given_method = toast_get_compression_id(given);

	/* Heap stores a value that comes compressed as it is, whatever the column says. */
	if (given_method != TOAST_INVALID_COMPRESSION_ID)
		return stored_method == given_method;
	return stored_method == TOAST_INVALID_COMPRESSION_ID ||
		   stored_method == method_of_column(column);
}

/*
 * Is it certain that the column was as it is now when this transaction wrote to it?
 *
 * It is if its row in pg_attribute has never been updated, unless pg_upgrade made that row
 * for data that is older.
 */
static bool
column_is_unaltered_since(Form_pg_attribute column, TransactionId writer)
{
	HeapTuple row = SearchSysCacheAttNum(column->attrelid, column->attnum);
	bool is_unaltered;

	if (!HeapTupleIsValid(row))
		return false;
	is_unaltered =
		(row->t_data->t_infomask & HEAP_UPDATED) == 0 &&
		!TransactionIdPrecedes(writer, HeapTupleHeaderGetRawXmin(row->t_data));
	ReleaseSysCache(row);
	return is_unaltered;
}

/*
 * The transaction writer stored this value uncompressed.  Would heap compress it now?
 *
 * Only trying tells.  But pglz is slow, and need not be tried again on a value that the
 * column has always asked to have compressed: it has failed on these bytes before, or LZ4
 * has, if that was the default then.  LZ4 asks for far less gain, so the rare value that only
 * pglz compresses is not worth a try on every update.
 */
bool
storage_would_compress(Form_pg_attribute column, struct varlena *given,
					   TransactionId writer)
{
	ToastCompressionId method = method_of_column(column);
	Pointer compressed;

	Assert(!VARATT_IS_EXTERNAL(given) && !VARATT_IS_COMPRESSED(given));

	if (method == TOAST_INVALID_COMPRESSION_ID)
		return false;
	if (method == TOAST_PGLZ_COMPRESSION_ID &&
		column_is_unaltered_since(column, writer))
		return false;

	compressed = DatumGetPointer(
		toast_compress_datum(PointerGetDatum(given), column->attcompression));
	if (compressed == NULL)
		return false;
	pfree(compressed);
	return true;
}
