/*
 * Writing the ascending unique keys of a COPY batch together (S3).
 *
 * New keys of a unique index cannot wait.  But COPY has a whole batch in the table before it
 * inserts the first entry, and so we can write the keys a little early.  We write only keys
 * that have no equal in the index, live or dead.  From the first that has one, COPY inserts
 * them itself, and so waits or fails at the same row as on heap.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "common/asserts.h"
#include "sorted/leaf_write.h"
#include "sorted/unique_keys.h"
#include "warm/vetting.h"

/* A key up to this size is neither compressed nor refused, so forming it cannot fail. */
#define LONGEST_KEY 256

static bool
has_trigger_with_condition(Relation table)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
		if (table->trigdesc->triggers[i].tgqual != NULL)
			return true;
	return false;
}

static bool
is_written_in_c(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid language;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for function %u", function);
	language = ((Form_pg_proc) GETSTRUCT(row))->prolang;
	ReleaseSysCache(row);
	return language == INTERNALlanguageId || language == ClanguageId;
}

/* An operator class for arrays, records or ranges calls the functions of their elements. */
static bool
may_run_users_code(Relation index)
{
	if (!warm_index_is_vetted(index))
		return true;
	if (index->rd_rel->relam == BTREE_AM_OID)
		return !key_order_cannot_fail(index);

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		if (get_typtype(index->rd_opcintype[i]) == TYPTYPE_PSEUDO)
			return true;
		for (uint16 number = 1; number <= index->rd_indam->amsupport; number++)
		{
			Oid function = index_getprocid(index, (AttrNumber) (i + 1), number);

			if (OidIsValid(function) && !is_written_in_c(function))
				return true;
		}
	}
	return false;
}

/*
 * The index whose keys may be written early, or NULL.
 *
 * It must be the table's only constraint.  If we waited in another while holding the keys of
 * later rows, we could deadlock where heap does not.  And no user's code may run until the
 * batch has all its entries, since that could see the early keys, or write rows of its own.
 */
HeldIndex *
unique_keys_choose_index(Relation table, HeldTable *held)
{
	List *oids = RelationGetIndexList(table);
	bool is_possible = !has_trigger_with_condition(table);
	HeldIndex *chosen = NULL;
	int constraint_count = 0;
	ListCell *cell;

	foreach(cell, oids)
	{
		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

		if (may_run_users_code(index))
			is_possible = false;
		if (index->rd_index->indisunique || index->rd_index->indisexclusion)
		{
			constraint_count++;
			if (index->rd_index->indimmediate && !warm_index_computes(index))
				chosen = held_index_find(held, index);
		}
		index_close(index, RowExclusiveLock);
	}
	list_free(oids);
	return is_possible && constraint_count == 1 ? chosen : NULL;
}

/* NULL if the key is long, or has a NULL. */
static IndexTuple
form_short_entry(Relation index, TupleTableSlot *slot)
{
	TupleDesc descriptor = RelationGetDescr(index);
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
	IndexTuple tuple;

	for (int i = 0; i < descriptor->natts; i++)
	{
		values[i] = slot_getattr(slot, index->rd_index->indkey.values[i], &isnull[i]);
		if (isnull[i] || (TupleDescAttr(descriptor, i)->attlen == -1 &&
						  VARATT_IS_EXTERNAL(DatumGetPointer(values[i]))))
			return NULL;
	}
	if (heap_compute_data_size(descriptor, values, isnull) > LONGEST_KEY)
		return NULL;
	tuple = index_form_tuple(descriptor, values, isnull);
	tuple->t_tid = slot->tts_tid;
	return tuple;
}

/* The entries of the first rows, for as long as their keys ascend.  Returns how many. */
static int
form_ascending_entries(const LeafVisit *visit, TupleTableSlot **slots, int count,
					   SortedEntry *entries)
{
	for (int i = 0; i < count; i++)
	{
		entries[i].tuple = form_short_entry(visit->index, slots[i]);
		if (entries[i].tuple == NULL ||
			(i > 0 &&
			 compare_keys(visit->order, entries[i - 1].tuple, entries[i].tuple) >= 0))
			return i;
	}
	return count;
}

/*
 * How many of the entries belong on the leaf and have no equal in the index.  This is the first
 * leaf that could have the first key, and none to its right has a key below its high key.
 * nbtree's own check locks that same leaf, so nobody can add an equal key meanwhile.
 */
static int
count_new_keys(const LeafVisit *visit, const SortedEntry *entries, int count)
{
	Page page = BufferGetPage(visit->leaf);
	OffsetNumber offset = leaf_first_offset(page);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	IndexTuple high_key = high_key_of(page);

	Assert(buffer_is_locked_exclusively(visit->leaf));

	for (int i = 0; i < count; i++)
	{
		IndexTuple entry = entries[i].tuple;
		int sign = 1;

		if (high_key != NULL &&
			compare_columns(visit->order, entry, high_key, 0,
							BTreeTupleGetNAtts(high_key, visit->index)) >= 0)
			return i;
		while (offset <= last && (sign = compare_keys(visit->order, entry,
													  leaf_tuple_at(page, offset))) > 0)
			offset++;
		if (sign == 0)
			return i;
	}
	return count;
}

/*
 * Write the entries of the batch's first rows, as far as that is safe and quicker than nbtree,
 * and return how many.  The index is the one that unique_keys_choose_index() gave.
 */
int
unique_keys_write(Relation table, HeldIndex *index, TupleTableSlot **slots, int count)
{
	MemoryContext memory;
	MemoryContext caller;
	SortedEntry *entries;
	LeafVisit visit;
	int written = 0;

	if (count < MANY_ENTRIES || !store_is_empty(&index->store))
		return 0;
	memory = AllocSetContextCreate(CurrentMemoryContext, "thermos unique keys",
								   ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(memory);
	visit_prepare(&visit, table, index->relation, key_order_create(index->relation));
	entries = palloc(count * sizeof(SortedEntry));
	count = form_ascending_entries(&visit, slots, count, entries);

	while (count - written >= MANY_ENTRIES)
	{
		LeafOutcome outcome;

		CHECK_FOR_INTERRUPTS();
		visit.entries = entries + written;
		visit_descend(&visit, visit.entries[0].tuple, true);
		visit.count = count_new_keys(&visit, visit.entries, count - written);
		if (visit.count < MANY_ENTRIES)
		{
			_bt_relbuf(visit.index, visit.leaf);
			break;
		}
		outcome = visit_write(&visit);
		written += outcome.written;
		if (outcome.is_blocked)
			break;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return written;
}
