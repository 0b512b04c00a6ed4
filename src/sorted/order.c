/*
 * The order of a btree's entries; see order.h.
 *
 * The comparisons are the ones that CREATE INDEX sorts with, so they agree with the tree.
 */
#include "postgres.h"

#include <math.h>

#include "access/transam.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"

#include "compat/btree.h"
#include "sorted/order.h"

#define SIGN_BIT (UINT64CONST(1) << 63)

/*
 * Is the comparison sure to succeed?  One that fails must do so at its own row, as on
 * heap.  A user's function may fail, and the functions of container types call such.
 */
bool
comparison_cannot_fail(Oid function)
{
	return OidIsValid(function) && function < FirstGenbkiObjectId &&
		   function != F_BTARRAYCMP && function != F_BTRECORDCMP &&
		   function != F_BTRECORDIMAGECMP && function != F_RANGE_CMP &&
		   function != F_MULTIRANGE_CMP && function != F_BTOIDVECTORCMP;
}

bool
key_order_cannot_fail(Relation index)
{
	for (int i = 1; i <= IndexRelationGetNumberOfKeyAttributes(index); i++)
		if (!comparison_cannot_fail(
				index_getprocid(index, (AttrNumber) i, BTORDER_PROC)))
			return false;
	return true;
}

static PrefixKind
choose_prefix(Oid comparison, SortSupport abbreviations)
{
	switch (comparison)
	{
		case F_BTBOOLCMP:
			return PREFIX_BOOL;
		case F_BTINT2CMP:
			return PREFIX_INT16;
		case F_BTINT4CMP:
		case F_DATE_CMP:
			return PREFIX_INT32;
		case F_BTINT8CMP:
		case F_TIME_CMP:
		case F_TIMESTAMP_CMP:
		case F_TIMESTAMPTZ_CMP:
			return PREFIX_INT64;
		case F_BTOIDCMP:
			return PREFIX_OID;
		case F_BTFLOAT4CMP:
			return PREFIX_FLOAT4;
		case F_BTFLOAT8CMP:
			return PREFIX_FLOAT8;
		default:
			break;
	}
	if (abbreviations->abbrev_converter == NULL)
		return PREFIX_NONE;
	if (abbreviations->comparator == ssup_datum_unsigned_cmp)
		return PREFIX_ABBREVIATED;
	return comparison == F_NUMERIC_CMP && SIZEOF_DATUM == 8 ? PREFIX_NUMERIC :
															  PREFIX_NONE;
}

/* The result is in the current memory context.  No buffer lock may be held. */
KeyOrder *
key_order_create(Relation index)
{
	int count = IndexRelationGetNumberOfKeyAttributes(index);
	KeyOrder *order = palloc(offsetof(KeyOrder, columns) + count * sizeof(ColumnOrder));

	order->descriptor = RelationGetDescr(index);
	order->column_count = count;
	for (int i = 0; i < count; i++)
	{
		ColumnOrder *column = &order->columns[i];
		bool descends = (index->rd_indoption[i] & INDOPTION_DESC) != 0;

		column->values = (SortSupportData){
			.ssup_cxt = CurrentMemoryContext,
			.ssup_collation = index->rd_indcollation[i],
			.ssup_nulls_first = (index->rd_indoption[i] & INDOPTION_NULLS_FIRST) != 0,
			.ssup_attno = (AttrNumber) (i + 1),
		};
		column->abbreviations = column->values;
		column->abbreviations.abbreviate = true;
		compat_btree_sort_support(index, descends, &column->values);
		compat_btree_sort_support(index, descends, &column->abbreviations);
		column->prefix_kind =
			choose_prefix(index_getprocid(index, (AttrNumber) (i + 1), BTORDER_PROC),
						  &column->abbreviations);
	}
	return order;
}

static inline uint64
prefix_of_signed(int64 value)
{
	return (uint64) value ^ SIGN_BIT;
}

/* PostgreSQL sorts every NaN last, and the two zeros together. */
static inline uint64
prefix_of_float(double value)
{
	uint64 bits;

	if (isnan(value))
		return PG_UINT64_MAX;
	if (value == 0)
		return SIGN_BIT;
	memcpy(&bits, &value, sizeof(bits));
	return (bits & SIGN_BIT) != 0 ? ~bits : bits | SIGN_BIT;
}

static inline uint64
ascending_prefix(ColumnOrder *column, Datum value)
{
	SortSupport abbreviations = &column->abbreviations;

	switch (column->prefix_kind)
	{
		case PREFIX_NONE:
			break;
		case PREFIX_FLOAT4:
			return prefix_of_float(DatumGetFloat4(value));
		case PREFIX_FLOAT8:
			return prefix_of_float(DatumGetFloat8(value));
		case PREFIX_ABBREVIATED:
			return abbreviations->abbrev_converter(value, abbreviations);
		case PREFIX_NUMERIC:
			/* These abbreviations are signed, and the larger number has the smaller. */
			return ~prefix_of_signed(
				(int64) abbreviations->abbrev_converter(value, abbreviations));
		case PREFIX_BOOL:
			return prefix_of_signed(DatumGetBool(value));
		case PREFIX_INT16:
			return prefix_of_signed(DatumGetInt16(value));
		case PREFIX_INT32:
			return prefix_of_signed(DatumGetInt32(value));
		case PREFIX_INT64:
			return prefix_of_signed(DatumGetInt64(value));
		case PREFIX_OID:
			return prefix_of_signed(DatumGetObjectId(value));
	}
	return SIGN_BIT;
}

/* Give each entry the prefix of its value in this column. */
void
key_order_set_prefixes(KeyOrder *order, int column, SortedEntry *entries, int count)
{
	ColumnOrder *own = &order->columns[column];
	uint64 of_null = own->values.ssup_nulls_first ? 0 : PG_UINT64_MAX;
	uint64 reversal = own->values.ssup_reverse ? PG_UINT64_MAX : 0;

	for (int i = 0; i < count; i++)
	{
		bool is_null;
		Datum value =
			index_getattr(entries[i].tuple, column + 1, order->descriptor, &is_null);

		entries[i].prefix = is_null ? of_null : ascending_prefix(own, value) ^ reversal;
		CHECK_FOR_INTERRUPTS();
	}
}
