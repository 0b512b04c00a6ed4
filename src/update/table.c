/*
 * What a writer keeps about a table and its indexes.
 *
 * This cannot live in rd_amcache, which an invalidation frees in the middle of
 * an update.  An update may safely finish with an outdated description: whoever
 * adds an index or drops one waits for the table's writers before relying on it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/xact.h"
#include "catalog/pg_am_d.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "btree/probe.h"
#include "compat/heap.h"
#include "update/table.h"
#include "warm/columns.h"
#include "warm/vetting.h"

typedef struct CacheEntry
{
	Oid relid;
	WarmTable *table;
} CacheEntry;

static HTAB *cache = NULL;
static WarmTable *last_used = NULL;

/*
 * Compiled expressions do not outlast an error, nor the rights that they were checked
 * against.  Unvetted ones may keep anything, so they end with their transaction too.
 */
static uint64 vetted_epoch = 1;
static uint64 unvetted_epoch = 1;

static void
forget(CacheEntry *entry)
{
	WarmTable *table = entry->table;

	hash_search(cache, &entry->relid, HASH_REMOVE, NULL);
	last_used = NULL;
	if (table->in_use)
		table->outdated = true;
	else
		MemoryContextDelete(table->memory);
}

static void
on_invalidation(Datum unused, Oid relid)
{
	HASH_SEQ_STATUS scan;
	CacheEntry *entry;

	if (cache == NULL)
		return;
	if (OidIsValid(relid))
	{
		entry = hash_search(cache, &relid, HASH_FIND, NULL);
		if (entry != NULL)
			forget(entry);
		return;
	}
	hash_seq_init(&scan, cache);
	while ((entry = hash_seq_search(&scan)) != NULL)
		forget(entry);
}

static void
outdate_expressions(void)
{
	vetted_epoch++;
	unvetted_epoch++;
}

static void
on_transaction(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_ABORT)
		outdate_expressions();
	else
		unvetted_epoch++;
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId child, SubTransactionId parent,
				  void *unused)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		outdate_expressions();
}

static void
on_change_of_rights(Datum unused, int catalog, uint32 hash)
{
	outdate_expressions();
}

void
warm_table_init(void)
{
	CacheRegisterRelcacheCallback(on_invalidation, (Datum) 0);
	CacheRegisterSyscacheCallback(PROCOID, on_change_of_rights, (Datum) 0);
	CacheRegisterSyscacheCallback(AUTHOID, on_change_of_rights, (Datum) 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, on_change_of_rights, (Datum) 0);
	CacheRegisterSyscacheCallback(DATABASEOID, on_change_of_rights, (Datum) 0);
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}

/*
 * Which rows get no entry?  A BRIN index seldom writes one.  An index that cannot search
 * for nulls, such as hash or HNSW, leaves them out, except for GIN.
 */
static void
describe_omitted_rows(WarmIndex *index, Relation relation)
{
	Oid method = relation->rd_rel->relam;

	index->may_omit_rows =
		!heap_attisnull(relation->rd_indextuple, Anum_pg_index_indpred, NULL) ||
		!relation->rd_index->indisready || method == BRIN_AM_OID;
	if (!relation->rd_indam->amsearchnulls && method != GIN_AM_OID)
	{
		/* An expression has no column number, and might be null. */
		index->omits_null_of = relation->rd_index->indkey.values[0];
		index->may_omit_rows |= index->omits_null_of == InvalidAttrNumber;
	}
}

static void
describe_index(WarmIndex *index, Relation relation, MemoryContext memory)
{
	WarmIndexRules rules =
		warm_index_rules(relation->rd_rel->relam, relation->rd_indextuple);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	index->columns = bms_copy(rules.columns);
	MemoryContextSwitchTo(caller);

	index->oid = RelationGetRelid(relation);
	index->computes = warm_index_computes(relation);
	index->vetted = rules.vetted;
	index->tolerance = rules.tolerance;
	describe_omitted_rows(index, relation);

	/* Only the metapage tells a btree that pg_upgrade brought from PostgreSQL 11. */
	if (index->tolerance == WARM_ANY_ENTRY && !btree_orders_by_tid(relation))
		index->tolerance = WARM_SAME_ENTRY;
	if (index->tolerance == WARM_ANY_ENTRY)
	{
		index->exact = btree_equal_means_identical(relation);
		index->deduplicates = btree_deduplicates(relation);
	}
}

static int
compare_indexes(const void *a, const void *b)
{
	const WarmIndex *x = a;
	const WarmIndex *y = b;

	if (x->tolerance != y->tolerance)
		return (int) x->tolerance - (int) y->tolerance;
	if (x->computes != y->computes)
		return x->computes - y->computes;
	return (x->oid > y->oid) - (x->oid < y->oid);
}

static void
describe_columns(WarmTable *table, const Bitmapset *columns)
{
	/* A copy of the descriptor is not reference-counted, so nothing needs releasing. */
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(table->relation));
	int member = -1;

	table->column_set = bms_copy(columns);
	table->columns = palloc(bms_num_members(columns) * sizeof(AttrNumber));
	while ((member = bms_next_member(columns, member)) >= 0)
		table->columns[table->column_count++] = (AttrNumber) MEMBER_COLUMN(member);
	table->old_values = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	table->new_values = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
}

static void
describe_table(WarmTable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(table->row_memory);
	List *oids = RelationGetIndexList(table->relation);
	Bitmapset *columns = NULL;
	ListCell *cell;

	table->indexes =
		MemoryContextAllocZero(table->memory, list_length(oids) * sizeof(WarmIndex));
	foreach(cell, oids)
	{
		Relation relation = index_open(lfirst_oid(cell), RowExclusiveLock);

		if (!compat_index_summarizes(relation))
		{
			WarmIndex *index = &table->indexes[table->index_count++];

			describe_index(index, relation, table->memory);
			columns = bms_add_members(columns, index->columns);
		}
		index_close(relation, RowExclusiveLock);
	}
	qsort(table->indexes, table->index_count, sizeof(WarmIndex), compare_indexes);

	MemoryContextSwitchTo(table->memory);
	describe_columns(table, columns);
	MemoryContextSwitchTo(caller);
}

/* Enters the table before describing it, so that no invalidation is missed. */
static WarmTable *
add_table(Relation relation)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "thermos table",
												 ALLOCSET_SMALL_SIZES);
	WarmTable *table = MemoryContextAllocZero(memory, sizeof(WarmTable));
	CacheEntry *entry;

	table->relation = relation;
	table->memory = memory;
	table->row_memory =
		AllocSetContextCreate(memory, "thermos row", ALLOCSET_DEFAULT_SIZES);
	table->in_use = true;

	entry = hash_search(cache, &RelationGetRelid(relation), HASH_ENTER, NULL);
	entry->table = table;
	MemoryContextSetParent(memory, CacheMemoryContext);

	PG_TRY();
	{
		describe_table(table);
	}
	PG_CATCH();
	{
		on_invalidation((Datum) 0, RelationGetRelid(relation));
		warm_table_release(table);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return table;
}

static WarmTable *
find_table(Relation relation)
{
	CacheEntry *entry;

	if (cache == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(CacheEntry)};

		cache = hash_create("thermos tables", 32, &control, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(cache, &RelationGetRelid(relation), HASH_FIND, NULL);
	if (entry == NULL)
		return NULL;
	if (entry->table->relation != relation)
	{
		forget(entry);
		return NULL;
	}
	return last_used = entry->table;
}

static void
drop_old_expressions(WarmTable *table, bool vetted)
{
	WarmCompiled *compiled = vetted ? &table->vetted : &table->unvetted;
	uint64 epoch = vetted ? vetted_epoch : unvetted_epoch;

	if (compiled->epoch == epoch && compiled->user == GetUserId())
		return;
	compiled->epoch = epoch;
	compiled->user = GetUserId();
	if (compiled->memory == NULL)
		return;

	for (int i = 0; i < table->index_count; i++)
		if (table->indexes[i].computes && table->indexes[i].vetted == vetted)
			table->indexes[i].eval = NULL;
	MemoryContextReset(compiled->memory);
}

/*
 * The caller must release the table, on error too.  Returns NULL to an update
 * that runs inside another of the same table.
 */
WarmTable *
warm_table_acquire(Relation relation)
{
	WarmTable *table = last_used;

	if (table == NULL || table->relation != relation)
		table = find_table(relation);
	if (table == NULL)
		table = add_table(relation);
	else if (table->in_use)
		return NULL;
	table->in_use = true;
	drop_old_expressions(table, true);
	drop_old_expressions(table, false);
	return table;
}

void
warm_table_release(WarmTable *table)
{
	table->in_use = false;
	if (table->outdated)
		MemoryContextDelete(table->memory);
	else
		MemoryContextReset(table->row_memory);
}

static MemoryContext
home_of_eval(WarmTable *table, const WarmIndex *index)
{
	WarmCompiled *compiled = index->vetted ? &table->vetted : &table->unvetted;

	if (!index->computes)
		return table->memory;
	if (compiled->memory == NULL)
		compiled->memory = AllocSetContextCreate(table->memory, "thermos expressions",
												 ALLOCSET_DEFAULT_SIZES);
	return compiled->memory;
}

/* The index must be open. */
IndexEval *
warm_table_eval(WarmTable *table, WarmIndex *index)
{
	if (index->eval == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(home_of_eval(table, index));

		index->eval =
			warm_eval_create(table->relation, index->relation, WARM_AS_CALLER);
		MemoryContextSwitchTo(caller);
	}
	return index->eval;
}
