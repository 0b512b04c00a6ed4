/*
 * Foreseeing that a row's index entries will go in; see entry_forecast.h.
 *
 * A btree on plain columns refuses an entry only if it is too large or a duplicate.
 * A key is no duplicate if it sorts after every key in the index and in the queue,
 * as the values of a sequence or a sorted source do.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/nbtree.h"
#include "access/transam.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_type_d.h"
#include "utils/datum.h"

#include "common/asserts.h"
#include "compat/load.h"
#include "load/entry_forecast.h"

/* Well below what a btree can hold, which is a third of a page. */
#define SAFE_KEY_SIZE (BLCKSZ / 4)

typedef struct IndexForecast
{
	Relation index;
	bool may_be_large;

	/* For a unique index: the last key in its order, if it has any. */
	bool has_keys;
	bool last_is_unknown; /* without has_keys: the index may not be empty */
	Datum last[INDEX_MAX_KEYS];
} IndexForecast;

struct EntryForecast
{
	int count;
	IndexForecast indexes[FLEXIBLE_ARRAY_MEMBER];
};

static bool
has_column_by_reference(Relation index)
{
	for (int i = 0; i < IndexRelationGetNumberOfAttributes(index); i++)
		if (!TupleDescAttr(RelationGetDescr(index), i)->attbyval)
			return true;
	return false;
}

/* A user's comparison may fail, and so may that of an array's or a record's members. */
static bool
compares_without_error(Relation index)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		if (index->rd_opfamily[i] >= FirstNormalObjectId ||
			index->rd_opcintype[i] == RECORDOID ||
			index->rd_opcintype[i] == ANYARRAYOID)
			return false;
	return true;
}

/* Can we tell from a row's values alone whether this index will take it? */
static bool
is_foreseeable(Relation index, const IndexInfo *info)
{
	Oid method = index->rd_rel->relam;

	if (info->ii_Expressions != NIL || info->ii_Predicate != NIL ||
		info->ii_ExclusionOps != NULL || !compares_without_error(index))
		return false;
	return method == BTREE_AM_OID ||
		   ((method == BRIN_AM_OID || method == HASH_AM_OID) &&
			!has_column_by_reference(index));
}

/* The executor has opened the indexes.  It adds nothing to one that is not ready. */
bool
entry_forecast_is_possible(const ResultRelInfo *target)
{
	for (int i = 0; i < target->ri_NumIndices; i++)
		if (target->ri_IndexRelationInfo[i]->ii_ReadyForInserts &&
			!is_foreseeable(target->ri_IndexRelationDescs[i],
							target->ri_IndexRelationInfo[i]))
			return false;
	return true;
}

static void
set_last_key(IndexForecast *forecast, const Datum *values)
{
	Relation index = forecast->index;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(index), i);

		if (forecast->has_keys && !column->attbyval)
			pfree(DatumGetPointer(forecast->last[i]));
		forecast->last[i] = datumCopy(values[i], column->attbyval, column->attlen);
	}
	forecast->has_keys = true;
}

static bool
key_has_null(Relation index, const bool *is_null)
{
	return memchr(is_null, true, IndexRelationGetNumberOfKeyAttributes(index)) != NULL;
}

static bool
has_entries(Page page)
{
	return PageGetMaxOffsetNumber(page) >= P_FIRSTDATAKEY(BTPageGetOpaque(page));
}

/*
 * Move to the leaf on the left.  Vacuum never removes the rightmost leaf, so that can
 * be empty, with the last key before it.
 *
 * Takes and returns a share-locked leaf.  Returns InvalidBuffer, with nothing locked,
 * if the left one has split or gone meanwhile.
 */
static Buffer
step_left(Relation index, Buffer leaf)
{
	BlockNumber block = BufferGetBlockNumber(leaf);
	BTPageOpaque links = BTPageGetOpaque(BufferGetPage(leaf));
	Buffer left;

	Assert(buffer_is_locked(leaf));

	left = _bt_relandgetbuf(index, leaf, links->btpo_prev, BT_READ);
	links = BTPageGetOpaque(BufferGetPage(left));
	if (!P_IGNORE(links) && links->btpo_next == block)
		return left;
	_bt_relbuf(index, left);
	return InvalidBuffer;
}

/*
 * Read a unique index's last key.  A key that another session adds from now on may
 * collide with a queued row.  Which of the two came first is then a race, on heap too.
 */
static void
find_last_key(IndexForecast *forecast)
{
	Relation index = forecast->index;
	Buffer leaf = compat_btree_last_leaf(index);
	Datum values[INDEX_MAX_KEYS];
	bool is_null[INDEX_MAX_KEYS];
	Page page;

	if (!BufferIsValid(leaf))
		return;
	page = BufferGetPage(leaf);
	if (!has_entries(page) && !P_LEFTMOST(BTPageGetOpaque(page)))
		leaf = step_left(index, leaf);
	forecast->last_is_unknown = true;
	if (!BufferIsValid(leaf))
		return;

	page = BufferGetPage(leaf);
	if (!has_entries(page))
		forecast->last_is_unknown = !P_LEFTMOST(BTPageGetOpaque(page));
	else
	{
		ItemId last = PageGetItemId(page, PageGetMaxOffsetNumber(page));

		index_deform_tuple((IndexTuple) PageGetItem(page, last),
						   RelationGetDescr(index), values, is_null);
		if (!key_has_null(index, is_null))
			set_last_key(forecast, values);
	}
	_bt_relbuf(index, leaf);
}

/*
 * Call with no row queued, so that the indexes hold every key.  This function and
 * entry_forecast_accepts() allocate in the current memory context.
 */
EntryForecast *
entry_forecast_begin(const ResultRelInfo *target)
{
	EntryForecast *forecast = palloc0(offsetof(EntryForecast, indexes) +
									  target->ri_NumIndices * sizeof(IndexForecast));

	Assert(entry_forecast_is_possible(target));

	for (int i = 0; i < target->ri_NumIndices; i++)
	{
		Relation index = target->ri_IndexRelationDescs[i];
		IndexForecast *next = &forecast->indexes[forecast->count];

		/* Its build may not have written the first page yet, and bypasses the buffers. */
		if (!target->ri_IndexRelationInfo[i]->ii_ReadyForInserts)
			continue;
		if (!index->rd_index->indisunique && !has_column_by_reference(index))
			continue;
		next->index = index;
		next->may_be_large = has_column_by_reference(index);
		if (index->rd_index->indisunique)
			find_last_key(next);
		forecast->count++;
	}
	return forecast;
}

static bool
sorts_last(const IndexForecast *forecast, const Datum *values)
{
	Relation index = forecast->index;

	if (!forecast->has_keys)
		return !forecast->last_is_unknown;
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		int32 order = DatumGetInt32(FunctionCall2Coll(
			index_getprocinfo(index, (AttrNumber) (i + 1), BTORDER_PROC),
			index->rd_indcollation[i], values[i], forecast->last[i]));

		if (order != 0)
			return (order > 0) != ((index->rd_indoption[i] & INDOPTION_DESC) != 0);
	}
	return false;
}

static bool
index_accepts(IndexForecast *forecast, TupleTableSlot *row)
{
	Relation index = forecast->index;
	Datum values[INDEX_MAX_KEYS] = {0};
	bool is_null[INDEX_MAX_KEYS];

	for (int i = 0; i < IndexRelationGetNumberOfAttributes(index); i++)
		values[i] = slot_getattr(row, index->rd_index->indkey.values[i], &is_null[i]);

	if (forecast->may_be_large &&
		heap_compute_data_size(RelationGetDescr(index), values, is_null) >
			SAFE_KEY_SIZE)
		return false;
	if (!index->rd_index->indisunique)
		return true;
	if (key_has_null(index, is_null))
		return !index->rd_index->indnullsnotdistinct;
	if (!sorts_last(forecast, values))
		return false;
	set_last_key(forecast, values);
	return true;
}

/*
 * Is every index sure to take the row?  If so it counts as queued.  After the first
 * false, the forecast must not be used again.
 */
bool
entry_forecast_accepts(EntryForecast *forecast, TupleTableSlot *row)
{
	for (int i = 0; i < forecast->count; i++)
		if (!index_accepts(&forecast->indexes[i], row))
			return false;
	return true;
}
