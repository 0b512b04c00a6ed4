/*
 * What a writer keeps about a table and its indexes.
 *
 * It hangs on the table's RelationState.  It cannot live in rd_amcache, which an
 * invalidation frees in the middle of an update.  An update may safely finish with an
 * outdated description: whoever adds an index or drops one waits for the table's writers
 * before relying on the change.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_am_d.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "btree/probe.h"
#include "common/asserts.h"
#include "compat/heap.h"
#include "update/table.h"
#include "warm/columns.h"
#include "warm/vetting.h"

/*
 * A workspace takes more memory than the rest of a description, and more than heap needs
 * for a table, but is quick to make again.  So a session keeps only this many.
 */
#define WORKSPACES 64

/* The tables that got one last.  Some may have been invalidated since. */
static Oid workspace_owners[WORKSPACES];
static uint32 workspaces_made = 0;

/* Counts changes to functions, roles and the database, which belong to no one table. */
static uint64 changes_of_rights = 0;

static void
on_change_of_rights(Datum unused, int catalog, uint32 hash)
{
	changes_of_rights++;
}

void
warm_table_init(void)
{
	CacheRegisterSyscacheCallback(PROCOID, on_change_of_rights, (Datum) 0);
	CacheRegisterSyscacheCallback(AUTHOID, on_change_of_rights, (Datum) 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, on_change_of_rights, (Datum) 0);
	CacheRegisterSyscacheCallback(DATABASEOID, on_change_of_rights, (Datum) 0);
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

/*
 * Note the tests for null that an unvetted predicate begins with.  They are taken from
 * its definition, with no function inlined, so they hold for the index's whole life.
 */
static void
describe_leading_null_tests(WarmIndex *index, Relation relation, MemoryContext memory)
{
	Node *predicate = warm_index_definition(relation, Anum_pg_index_indpred);
	List *clauses = make_ands_implicit((Expr *) predicate);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	ListCell *cell;

	foreach(cell, clauses)
	{
		NullTest *test = lfirst(cell);
		Bitmapset **columns;

		if (!IsA(test, NullTest) || test->argisrow || !IsA(test->arg, Var) ||
			((Var *) test->arg)->varattno <= 0)
			break;
		columns = test->nulltesttype == IS_NULL ? &index->requires_null :
												  &index->requires_value;
		*columns = bms_add_member(*columns, ((Var *) test->arg)->varattno);
	}
	MemoryContextSwitchTo(caller);
}

static void
describe_index(WarmIndex *index, Relation relation, MemoryContext memory)
{
	WarmIndexRules rules =
		warm_index_rules(relation->rd_rel->relam, relation->rd_indextuple);
	Bitmapset *detoasted = warm_index_allows_stale(relation) ?
							   warm_detoasted_columns(relation->rd_indextuple) :
							   NULL;
	MemoryContext caller = MemoryContextSwitchTo(memory);

	index->columns = bms_copy(rules.columns);
	index->detoasted_columns = bms_copy(detoasted);
	MemoryContextSwitchTo(caller);

	index->oid = RelationGetRelid(relation);
	index->computes = warm_index_computes(relation);
	index->vetted = rules.vetted;
	index->tolerance = rules.tolerance;
	describe_omitted_rows(index, relation);
	if (!index->vetted)
		describe_leading_null_tests(index, relation, memory);

	/* Only the metapage tells a btree that pg_upgrade brought from PostgreSQL 11. */
	if (index->tolerance == WARM_ANY_ENTRY && !btree_orders_by_tid(relation))
		index->tolerance = WARM_SAME_ENTRY;
	if (index->tolerance == WARM_ANY_ENTRY)
	{
		index->exact = btree_equal_means_identical(relation);
		index->deduplicates = btree_deduplicates(relation);
	}
}

/* Put first the indexes that are most likely to refuse, and then the cheapest to ask. */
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
	int member = -1;

	table->column_set = bms_copy(columns);
	table->columns = palloc(bms_num_members(columns) * sizeof(AttrNumber));
	while ((member = bms_next_member(columns, member)) >= 0)
		table->columns[table->column_count++] = (AttrNumber) MEMBER_COLUMN(member);
}

/* Does nothing if the table has no workspace, or an update is using it. */
static void
take_workspace_from(Oid relid)
{
	RelationState *state = relation_state_find(relid);
	WarmTable *table = state != NULL ? state->cached.writer : NULL;

	if (table == NULL || table->workspace == NULL || state->writer_in_use)
		return;
	MemoryContextDelete(table->workspace);
	table->workspace = table->row_memory = NULL;
	table->vetted.memory = table->unvetted.memory = NULL;
	table->old_values = table->new_values = NULL;
	for (int i = 0; i < table->index_count; i++)
		table->indexes[i].eval = NULL;
}

/* After an error the table still has none, and what was made goes with the caller's memory. */
static void
add_workspace(WarmTable *table)
{
	Oid *owner = &workspace_owners[workspaces_made++ % WORKSPACES];
	MemoryContext workspace;
	MemoryContext caller;
	TupleDesc desc;

	take_workspace_from(*owner);
	*owner = RelationGetRelid(table->relation);

	workspace = AllocSetContextCreate(CurrentMemoryContext, "thermos workspace",
									  ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(workspace);
	table->row_memory =
		AllocSetContextCreate(workspace, "thermos row", ALLOCSET_DEFAULT_SIZES);

	/* A copy of the descriptor is not reference-counted, so nothing needs releasing. */
	desc = CreateTupleDescCopyConstr(RelationGetDescr(table->relation));
	table->old_values = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	table->new_values = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	MemoryContextSwitchTo(caller);

	MemoryContextSetParent(workspace, table->memory);
	table->workspace = workspace;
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
			table->has_expressions |= index->computes;
			columns = bms_add_members(columns, index->columns);
		}
		index_close(relation, RowExclusiveLock);
	}
	qsort(table->indexes, table->index_count, sizeof(WarmIndex), compare_indexes);

	MemoryContextSwitchTo(table->memory);
	describe_columns(table, columns);
	MemoryContextSwitchTo(caller);
}

/*
 * Describing the table reads catalogs.  The description is attached to the record first,
 * so that an invalidation which arrives meanwhile detaches it again.
 */
static WarmTable *
add_table(RelationState *state, Relation relation)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "thermos table",
												 ALLOCSET_SMALL_SIZES);
	WarmTable *table = MemoryContextAllocZero(memory, sizeof(WarmTable));

	table->relation = relation;
	table->state = state;
	table->memory = memory;
	add_workspace(table);

	state->cached.writer = table;
	state->cached.writer_memory = memory;
	state->writer_in_use = true;
	MemoryContextSetParent(memory, CacheMemoryContext);

	PG_TRY();
	{
		describe_table(table);
	}
	PG_CATCH();
	{
		relation_state_forget_cached(state);
		warm_table_release(table);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return table;
}

/*
 * An error can leave a compiled expression half evaluated, and compiling one checks the
 * user's rights.  So it is dropped after any abort, and when the user or any rights change.
 * An unvetted function may cache anything, so those are dropped with their transaction too.
 */
static void
drop_old_expressions(WarmTable *table, bool vetted)
{
	WarmCompiled *compiled = vetted ? &table->vetted : &table->unvetted;
	uint64 epoch = event_counts.aborts + changes_of_rights +
				   (vetted ? 0 : event_counts.transactions);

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
	RelationState *state = relation_state(RelationGetRelid(relation));
	WarmTable *table = state->cached.writer;

	Assert(no_buffer_is_locked());

	if (state->writer_in_use)
		return NULL;
	if (table == NULL || table->relation != relation)
	{
		if (table != NULL)
			relation_state_forget_cached(state);
		table = add_table(state, relation);
	}
	else if (unlikely(table->workspace == NULL))
		add_workspace(table);
	state->writer_in_use = true;
	if (table->has_expressions)
	{
		drop_old_expressions(table, true);
		drop_old_expressions(table, false);
	}
	return table;
}

/*
 * Close the indexes that an update's plan opened.  After an error the abort does that, and we
 * only forget them.
 */
void
warm_table_close_indexes(WarmTable *table, bool failed)
{
	for (int i = 0; i < table->index_count; i++)
	{
		WarmIndex *index = &table->indexes[i];
		Relation relation = index->relation;

		if (relation == NULL)
			continue;
		index->relation = NULL;
		if (index->eval != NULL)
			warm_eval_reset(index->eval);
		if (!failed)
			index_close(relation, RowExclusiveLock);
	}
}

void
warm_table_release(WarmTable *table)
{
	Assert(table->state->writer_in_use);
	table->state->writer_in_use = false;

	/* An invalidation during the update detached the description, and left it to us. */
	if (table->state->cached.writer != table)
		MemoryContextDelete(table->memory);
	else
		MemoryContextReset(table->row_memory);
}

/* The memory for an index's evaluation state, which decides when that is dropped. */
static MemoryContext
home_of_eval(WarmTable *table, const WarmIndex *index)
{
	WarmCompiled *compiled = index->vetted ? &table->vetted : &table->unvetted;

	if (!index->computes)
		return table->workspace;
	if (compiled->memory == NULL)
		compiled->memory = AllocSetContextCreate(
			table->workspace, "thermos expressions", ALLOCSET_DEFAULT_SIZES);
	return compiled->memory;
}

/* The index's evaluation state, made on first use.  The caller has opened the index. */
IndexEval *
warm_table_eval(WarmTable *table, WarmIndex *index)
{
	Assert(table->state->writer_in_use);
	Assert(index->relation != NULL);

	if (index->eval == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(home_of_eval(table, index));

		index->eval =
			warm_eval_create(table->relation, index->relation, WARM_AS_CALLER);
		MemoryContextSwitchTo(caller);
	}
	return index->eval;
}
