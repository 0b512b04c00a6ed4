/*
 * Testing "key op ANY (array)" for many keys.
 *
 * The executor walks the whole array for each row, unless it is a constant that can
 * be hashed.  A scan finds about a row for each element, so that is quadratic.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_proc_d.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "scan/key_array.h"

/* Up to this length, sorting saves nothing. */
#define SHORT_ARRAY 8

struct KeyArray
{
	Datum *elements; /* none is null */
	int count;
	bool sorted;
	FmgrInfo compare; /* a btree's three-way comparison if sorted, else the operator */
	Oid collation;
};

static void
keep_elements(KeyArray *array, const Datum *values, const bool *nulls, int count)
{
	array->elements = palloc(count * sizeof(Datum));
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			array->elements[array->count++] = values[i];
}

/* Collect the elements that the index was searched for, without the nulls. */
static void
read_elements(KeyArray *array, BitmapIndexScanState *source, ScanKey key)
{
	ArrayType *whole;
	Datum *values;
	bool *nulls;
	int count;
	int16 length;
	bool by_value;
	char alignment;

	/* An index that takes no arrays was given one element at a time. */
	for (int i = 0; i < source->biss_NumArrayKeys; i++)
	{
		IndexArrayKeyInfo *expanded = &source->biss_ArrayKeys[i];

		if (expanded->scan_key != key)
			continue;
		keep_elements(array, expanded->elem_values, expanded->elem_nulls,
					  expanded->num_elems);
		return;
	}
	if ((key->sk_flags & SK_ISNULL) != 0)
		return;
	whole = DatumGetArrayTypeP(key->sk_argument);
	get_typlenbyvalalign(ARR_ELEMTYPE(whole), &length, &by_value, &alignment);
	deconstruct_array(whole, ARR_ELEMTYPE(whole), length, by_value, alignment, &values,
					  &nulls, &count);
	keep_elements(array, values, nulls, count);
}

/* A btree operator family that has the clause's operator, or InvalidOid. */
static Oid
ordering_family(Relation index, ScanKey key, ScalarArrayOpExpr *clause)
{
	List *families;

	if (index->rd_rel->relam == BTREE_AM_OID)
		return index->rd_opfamily[key->sk_attno - 1];
	if (!op_mergejoinable(clause->opno, exprType(linitial(clause->args))))
		return InvalidOid;
	families = get_mergejoin_opfamilies(clause->opno);
	return families != NIL ? linitial_oid(families) : InvalidOid;
}

static inline Datum
compare(KeyArray *array, Datum left, Datum right)
{
	return FunctionCall2Coll(&array->compare, array->collation, left, right);
}

static int
order_elements(const void *left, const void *right, void *array)
{
	CHECK_FOR_INTERRUPTS();
	return DatumGetInt32(compare(array, *(const Datum *) left, *(const Datum *) right));
}

/* Sorts the array for an equality.  An inequality needs only its loosest bound. */
static void
arrange(KeyArray *array, Oid family, Oid opno)
{
	int strategy;
	Oid key_type;
	Oid element_type;
	Oid between_elements;
	Oid with_key;

	get_op_opfamily_properties(opno, family, false, &strategy, &key_type,
							   &element_type);
	between_elements =
		get_opfamily_proc(family, element_type, element_type, BTORDER_PROC);
	with_key = get_opfamily_proc(family, key_type, element_type, BTORDER_PROC);
	if (!OidIsValid(between_elements) || !OidIsValid(with_key))
		return;

	fmgr_info(between_elements, &array->compare);
	qsort_arg(array->elements, array->count, sizeof(Datum), order_elements, array);
	if (strategy == BTEqualStrategyNumber)
	{
		fmgr_info(with_key, &array->compare);
		array->sorted = true;
		return;
	}
	if (strategy == BTLessStrategyNumber || strategy == BTLessEqualStrategyNumber)
		array->elements += array->count - 1;
	array->count = 1;
}

/*
 * Prepare the array of a clause, whose scan key in source is key.  The result is valid
 * until source is rescanned.
 */
KeyArray *
key_array_create(BitmapIndexScanState *source, ScanKey key, ScalarArrayOpExpr *clause)
{
	KeyArray *array = palloc0(sizeof(KeyArray));
	Oid family = InvalidOid;

	array->collation = clause->inputcollid;
	read_elements(array, source, key);
	/*
	 * Sort only for an immutable operator.  Compared with timestamptz, local times
	 * around a change of clocks are not in the order in which they sort.
	 */
	if (array->count > SHORT_ARRAY &&
		func_volatile(clause->opfuncid) == PROVOLATILE_IMMUTABLE)
		family = ordering_family(source->biss_RelationDesc, key, clause);
	if (OidIsValid(family))
		arrange(array, family, clause->opno);
	if (!array->sorted)
	{
		fmgr_info(clause->opfuncid, &array->compare);
		fmgr_info_set_expr((Node *) clause, &array->compare);
	}
	return array;
}

static bool
search_sorted(KeyArray *array, Datum value)
{
	int low = 0;
	int high = array->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		int order = DatumGetInt32(compare(array, value, array->elements[middle]));

		if (order == 0)
			return true;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return false;
}

/* Does the operator hold for value, which is not null, and any element? */
bool
key_array_matches(KeyArray *array, Datum value)
{
	if (array->sorted)
		return search_sorted(array, value);
	for (int i = 0; i < array->count; i++)
		if (DatumGetBool(compare(array, value, array->elements[i])))
			return true;
	return false;
}
