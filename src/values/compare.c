/*
 * Whether a stored value has the bytes of one in memory (T1).
 *
 * A compressed value is not decompressed.  Both of PostgreSQL's formats are a series of
 * literals, which are bytes of the value, and repeats, which say that the next bytes are
 * those that came some distance earlier.  Each is a statement about the value, and can be
 * tested on the one in memory: if all hold, decompressing would give just that.  This needs
 * no memory, stops at the first difference, and raises no error for damaged data.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/toast_internals.h"

#include "values/compare.h"
#include "values/stored.h"

/* The uncompressed value in memory, whose bytes before position have been matched. */
typedef struct Plain
{
	const uint8 *bytes;
	int64 size;
	int64 position;
} Plain;

static inline bool
match_literals(StoredReader *reader, Plain *plain, int64 count)
{
	if (count > plain->size - plain->position ||
		!stored_skip_same(reader, plain->bytes + plain->position, count))
		return false;
	plain->position += count;
	return true;
}

/* A repeat may overlap what it repeats, which is no different to test. */
static inline bool
match_repeat(Plain *plain, int distance, int64 count)
{
	const uint8 *next = plain->bytes + plain->position;

	if (distance == 0 || distance > plain->position ||
		count > plain->size - plain->position)
		return false;
	plain->position += count;
	return memcmp(next, next - distance, count) == 0;
}

/*
 * A repeat of pglz has 12 bits of distance, the high four in its first byte, and there too
 * four bits for a count from 3.  If those are all set, a third byte adds to the count.
 */
static inline bool
match_pglz_repeat(StoredReader *reader, Plain *plain)
{
	int first = stored_read_byte(reader);
	int second = first < 0 ? -1 : stored_read_byte(reader);
	int more = second >= 0 && (first & 0x0F) == 0x0F ? stored_read_byte(reader) : 0;

	return second >= 0 && more >= 0 &&
		   match_repeat(plain, (first >> 4) * 256 + second, 3 + (first & 0x0F) + more);
}

/* In pglz, one byte tells for each of the next eight items, low bit first, if it repeats. */
static bool
match_pglz(StoredReader *reader, Plain *plain)
{
	while (plain->position < plain->size)
	{
		int repeats = stored_read_byte(reader);

		if (repeats < 0)
			return false;
		for (int item = 0; item < 8 && plain->position < plain->size; item++)
		{
			if ((repeats >> item) & 1)
			{
				if (!match_pglz_repeat(reader, plain))
					return false;
			}
			else if (stored_read_byte(reader) != plain->bytes[plain->position++])
				return false;
		}
	}
	return true;
}

/*
 * A count of LZ4 begins as four bits.  If those are all set, bytes are added to it, up to
 * the first that is not 255.  Returns -1 if the data ends before that.
 */
static inline int64
read_lz4_count(StoredReader *reader, int bits)
{
	int64 count = bits;
	int more = bits == 0x0F ? 255 : 0;

	while (more == 255)
	{
		more = stored_read_byte(reader);
		count += more;
	}
	return more < 0 ? -1 : count;
}

/*
 * In LZ4, literals and repeats take turns, and literals come last.  One byte begins the
 * counts of both.  A repeat has two bytes of distance, low byte first, and counts from 4.
 */
static bool
match_lz4(StoredReader *reader, Plain *plain)
{
	for (;;)
	{
		int counts = stored_read_byte(reader);
		int64 count = counts < 0 ? -1 : read_lz4_count(reader, counts >> 4);
		int low;
		int high;

		if (count < 0 || !match_literals(reader, plain, count))
			return false;
		if (plain->position == plain->size)
			return true;

		low = stored_read_byte(reader);
		high = low < 0 ? -1 : stored_read_byte(reader);
		count = high < 0 ? -1 : read_lz4_count(reader, counts & 0x0F);
		if (count < 0 || !match_repeat(plain, high * 256 + low, 4 + count))
			return false;
	}
}

/* Compressed data begins with a word that has the value's size and the method. */
static bool
match_compressed(StoredReader *reader, ToastCompressionId method, Plain *plain)
{
	uint32 word = (uint32) plain->size | (uint32) method << VARLENA_EXTSIZE_BITS;

	if (!stored_skip_same(reader, &word, sizeof(word)))
		return false;
	if (method == TOAST_PGLZ_COMPRESSION_ID)
		return match_pglz(reader, plain);
	return method == TOAST_LZ4_COMPRESSION_ID && match_lz4(reader, plain);
}

/*
 * stored is in a row, or points into its TOAST table.  given is no pointer, and has the same
 * size when both are decompressed.  If given is compressed, stored must be so by the same
 * method, and the compressed bytes are compared.
 *
 * *writer becomes the transaction that wrote the chunks, if any were read.
 */
bool
values_are_same(const struct varlena *stored, const struct varlena *given,
				TransactionId *writer)
{
	ToastCompressionId method = toast_get_compression_id((struct varlena *) stored);
	Plain plain = {(const uint8 *) VARDATA_ANY(given), VARSIZE_ANY_EXHDR(given), 0};
	StoredReader reader;
	bool same;

	Assert(!VARATT_IS_EXTERNAL(given));
	Assert(toast_raw_datum_size(PointerGetDatum(stored)) ==
		   toast_raw_datum_size(PointerGetDatum(given)));
	Assert(!VARATT_IS_COMPRESSED(given) || TOAST_COMPRESS_METHOD(given) == method);

	stored_begin(&reader, stored);
	if (method == TOAST_INVALID_COMPRESSION_ID || VARATT_IS_COMPRESSED(given))
		same = match_literals(&reader, &plain, plain.size);
	else
		same = match_compressed(&reader, method, &plain);
	same = same && stored_is_whole(&reader);
	*writer = reader.writer;
	stored_end(&reader);
	return same;
}
