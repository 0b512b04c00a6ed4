/*
 * What entry an index has for a version, and whether two entries match.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "catalog/pg_am_d.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/asserts.h"
#include "warm/columns.h"
#include "warm/entry.h"
#include "warm/index_rules.h"
#include "warm/marks.h"
#include "warm/rights.h"
#include "warm/vetting.h"

typedef struct EntryColumn
{
	AttrNumber attnum; /* in the table, or 0 for an expression */
	int16 length;
	bool by_value;
	bool follows_settings;
	ExprState *expression;
} EntryColumn;

struct IndexEval
{
	Relation table;
	bool knows_inputs; /* found on first use, as that walks the expressions */
	Bitmapset *inputs; /* the table columns that the index reads */
	MemoryContext home;
	MemoryContext scratch; /* made on first use; a plain integer key needs none */
	bool all_by_value;

	bool computes; /* it has an expression or a predicate */
	bool vetted;
	bool follows_settings;
	bool predicate_follows_settings;
	Relation unprepared; /* the index, until its expressions are first needed */
	ExprContext *evaluator;
	ExprState *predicate;
	WarmRights rights;

	int column_count;
	EntryColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

bool
warm_index_allows_stale(Relation index)
{
	return warm_obstacle_of_kind(index->rd_rel->relam, index->rd_index) ==
		   WARM_OBSTACLE_NONE;
}

static MemoryContext
scratch_of(IndexEval *eval)
{
	if (eval->scratch == NULL)
		eval->scratch = AllocSetContextCreate(eval->home, "thermos entries",
											  ALLOCSET_DEFAULT_SIZES);
	return eval->scratch;
}

static bool
runs_owners_code(const IndexEval *eval)
{
	return eval->rights == WARM_AS_OWNER && !eval->vetted;
}

/*
 * Get the index's expressions and predicate, ready to compile.
 *
 * The relcache's copy has SQL functions inlined under the search_path of whoever asked
 * for it first.  That user could so choose what runs with the owner's rights.  Code
 * that will run as the owner is therefore planned afresh from the catalog.
 */
static void
read_definition(const IndexEval *eval, Relation index, List **expressions,
				List **predicate)
{
	Expr *condition;

	if (!runs_owners_code(eval))
	{
		*expressions = RelationGetIndexExpressions(index);
		*predicate = RelationGetIndexPredicate(index);
		return;
	}
	*expressions = (List *) expression_planner(
		(Expr *) warm_index_definition(index, Anum_pg_index_indexprs));
	condition = (Expr *) warm_index_definition(index, Anum_pg_index_indpred);
	*predicate = make_ands_implicit(expression_planner(condition));
}

/*
 * Compile the expressions and the predicate.  PostgreSQL checks the EXECUTE privilege
 * now, and not when they run.
 */
static void
prepare_expressions(IndexEval *eval)
{
	MemoryContext caller = MemoryContextSwitchTo(eval->home);
	Relation index = eval->unprepared;
	List *expressions;
	List *predicate;
	int next = 0;
	SavedRights saved;

	if (eval->rights == WARM_AS_OWNER)
		warm_become_owner(eval->table->rd_rel->relowner, !eval->vetted, &saved);
	read_definition(eval, index, &expressions, &predicate);
	eval->predicate = ExecInitQual(predicate, NULL);
	for (int i = 0; i < eval->column_count; i++)
	{
		EntryColumn *column = &eval->columns[i];
		Expr *expression;

		if (column->attnum != InvalidAttrNumber)
			continue;
		expression = list_nth(expressions, next++);
		column->expression = ExecInitExpr(expression, NULL);
		if (index->rd_rel->relam != BTREE_AM_OID)
			get_typlenbyval(exprType((Node *) expression), &column->length,
							&column->by_value);
	}
	if (eval->rights == WARM_AS_OWNER)
		warm_restore_rights(&saved);

	/* A copy of the descriptor is not reference-counted, so nothing needs releasing. */
	eval->evaluator = CreateStandaloneExprContext();
	eval->evaluator->ecxt_scantuple = MakeSingleTupleTableSlot(
		CreateTupleDescCopyConstr(RelationGetDescr(eval->table)), &TTSOpsHeapTuple);
	if (eval->scratch != NULL)
		MemoryContextSetParent(eval->scratch, eval->evaluator->ecxt_per_tuple_memory);
	eval->scratch = eval->evaluator->ecxt_per_tuple_memory;
	eval->unprepared = NULL;
	MemoryContextSwitchTo(caller);
}

static void
find_what_follows_settings(IndexEval *eval, Relation index)
{
	List *expressions = (List *) warm_index_definition(index, Anum_pg_index_indexprs);
	int next = 0;

	eval->predicate_follows_settings = warm_expression_follows_settings(
		warm_index_definition(index, Anum_pg_index_indpred));
	for (int i = 0; i < eval->column_count; i++)
		if (eval->columns[i].attnum == InvalidAttrNumber)
			eval->columns[i].follows_settings =
				warm_expression_follows_settings(list_nth(expressions, next++));
}

IndexEval *
warm_eval_create(Relation table, Relation index, WarmRights rights)
{
	int count = IndexRelationGetNumberOfAttributes(index);
	IndexEval *eval =
		palloc0(offsetof(IndexEval, columns) + count * sizeof(EntryColumn));

	eval->table = table;
	eval->home = CurrentMemoryContext;
	eval->rights = rights;
	eval->column_count = count;
	for (int i = 0; i < count; i++)
		eval->columns[i].attnum = index->rd_index->indkey.values[i];

	eval->computes = warm_index_computes(index);
	eval->vetted = warm_index_is_vetted(index);
	eval->follows_settings = warm_index_follows_settings(index);
	if (eval->follows_settings)
		find_what_follows_settings(eval, index);
	eval->unprepared = eval->computes ? index : NULL;

	/*
	 * A btree's entries are compared as it stores them (name as cstring).  Other
	 * indexes may store anything, so theirs are the values that they are given.
	 */
	eval->all_by_value = true;
	for (int i = 0; i < count; i++)
	{
		EntryColumn *column = &eval->columns[i];
		Form_pg_attribute type = NULL;

		if (index->rd_rel->relam == BTREE_AM_OID)
			type = TupleDescAttr(RelationGetDescr(index), i);
		else if (column->attnum != InvalidAttrNumber)
			type = TupleDescAttr(RelationGetDescr(table), column->attnum - 1);
		if (type != NULL)
		{
			column->length = type->attlen;
			column->by_value = type->attbyval;
		}
		eval->all_by_value &= column->by_value;
	}

	/* A writer keeps this state after it has closed the index, so compile now. */
	if (eval->computes && rights == WARM_AS_CALLER)
		prepare_expressions(eval);
	return eval;
}

void
warm_eval_reset(IndexEval *eval)
{
	if (eval->scratch != NULL)
		MemoryContextReset(eval->scratch);
}

/*
 * Give a by-value datum the form that it has when read from a page.  An expression may
 * leave other upper bits, and entries are compared as whole datums.
 */
static Datum
as_stored(const EntryColumn *column, Datum value)
{
	Datum stored = 0;

	if (!column->by_value)
		return value;
	store_att_byval(&stored, value, column->length);
	return fetch_att(&stored, true, column->length);
}

/* Evaluate the predicate and then, if it holds, the keys. */
static void
compute_entry(IndexEval *eval, HeapTuple version, WarmEntry *entry)
{
	ExprContext *evaluator = eval->evaluator;
	TupleTableSlot *slot = evaluator->ecxt_scantuple;
	bool as_owner = runs_owners_code(eval);
	SavedRights saved;

	Assert(no_buffer_is_locked());
	Assert(outside_critical_section());

	if (as_owner)
		warm_become_owner(eval->table->rd_rel->relowner, true, &saved);

	ExecStoreHeapTuple(version, slot, false);
	/* The keys may be undefined for a row that the predicate leaves out. */
	entry->present = ExecQual(eval->predicate, evaluator);
	for (int i = 0; entry->present && i < eval->column_count; i++)
	{
		EntryColumn *column = &eval->columns[i];
		Datum value = column->expression == NULL ?
						  slot_getattr(slot, column->attnum, &entry->isnull[i]) :
						  ExecEvalExprSwitchContext(column->expression, evaluator,
													&entry->isnull[i]);

		entry->values[i] = as_stored(column, value);
	}

	if (as_owner)
		warm_restore_rights(&saved);
}

void
warm_entry_of_version(IndexEval *eval, HeapTuple version, WarmEntry *entry)
{
	TupleDesc desc = RelationGetDescr(eval->table);

	if (eval->computes)
	{
		if (eval->unprepared != NULL)
			prepare_expressions(eval);
		compute_entry(eval, version, entry);
		return;
	}
	entry->present = true;
	for (int i = 0; i < eval->column_count; i++)
		entry->values[i] =
			heap_getattr(version, eval->columns[i].attnum, desc, &entry->isnull[i]);
}

void
warm_entry_of_index_tuple(Relation index, IndexTuple tuple, WarmEntry *entry)
{
	TupleDesc desc = RelationGetDescr(index);

	Assert(index->rd_rel->relam == BTREE_AM_OID);

	entry->present = true;
	if (desc->natts == 1)
		entry->values[0] = index_getattr(tuple, 1, desc, &entry->isnull[0]);
	else
		index_deform_tuple(tuple, desc, entry->values, entry->isnull);
}

static inline bool
same_bytes(const EntryColumn *column, Datum a, Datum b)
{
	return column->by_value ? a == b : datum_image_eq(a, b, false, column->length);
}

/* Does the btree's operator class find these two values of a column equal? */
static bool
same_key(IndexEval *eval, Relation index, int column, Datum a, Datum b)
{
	FmgrInfo *order = index_getprocinfo(index, (AttrNumber) (column + 1), BTORDER_PROC);
	MemoryContext caller = CurrentMemoryContext;
	int32 sign;

	/* As in nbtree, a comparison is trusted not to leak on by-value types. */
	if (!eval->all_by_value)
		MemoryContextSwitchTo(scratch_of(eval));
	sign =
		DatumGetInt32(FunctionCall2Coll(order, index->rd_indcollation[column], a, b));
	MemoryContextSwitchTo(caller);
	return sign == 0;
}

WarmMatch
warm_entry_compare(IndexEval *eval, Relation index, const WarmEntry *a,
				   const WarmEntry *b)
{
	WarmMatch match = WARM_IDENTICAL;

	if (!a->present || !b->present)
		return a->present == b->present ? WARM_IDENTICAL : WARM_DIFFERENT;

	for (int i = 0; i < eval->column_count; i++)
	{
		bool any_null = a->isnull[i] || b->isnull[i];

		if (any_null ? a->isnull[i] == b->isnull[i] :
					   same_bytes(&eval->columns[i], a->values[i], b->values[i]))
			continue;
		if (index->rd_rel->relam != BTREE_AM_OID)
			return WARM_DIFFERENT;
		if (i < IndexRelationGetNumberOfKeyAttributes(index) &&
			(any_null || !same_key(eval, index, i, a->values[i], b->values[i])))
			return WARM_DIFFERENT;
		match = WARM_EQUAL;
	}
	return match;
}

bool
warm_entry_follows_settings(const IndexEval *eval)
{
	return eval->follows_settings;
}

bool
warm_column_follows_settings(const IndexEval *eval, int column)
{
	Assert(column >= 0 && column < eval->column_count);

	return eval->columns[column].follows_settings;
}

bool
warm_entry_surely_differs(IndexEval *eval, Relation index, HeapTuple version,
						  const WarmEntry *own, const WarmEntry *held)
{
	WarmEntry likeliest = *held;

	Assert(eval->follows_settings);
	Assert(held->present);

	if (!own->present && !eval->predicate_follows_settings)
		return true;

	/*
	 * Take from the version each column that no setting affects, and suppose that the
	 * others are as held has them.  Outside the predicate an expression may fail, so
	 * there only plain columns are known.
	 */
	for (int i = 0; i < eval->column_count; i++)
	{
		const EntryColumn *column = &eval->columns[i];

		if (own->present && !column->follows_settings)
		{
			likeliest.values[i] = own->values[i];
			likeliest.isnull[i] = own->isnull[i];
		}
		else if (column->attnum != InvalidAttrNumber)
			likeliest.values[i] =
				heap_getattr(version, column->attnum, RelationGetDescr(eval->table),
							 &likeliest.isnull[i]);
	}
	return warm_entry_compare(eval, index, &likeliest, held) == WARM_DIFFERENT;
}

bool
warm_column_is_varlena(const IndexEval *eval, int column)
{
	Assert(column >= 0 && column < eval->column_count);

	return eval->columns[column].length == -1;
}

uint32
warm_entry_hash(IndexEval *eval, const WarmEntry *entry)
{
	uint32 hash = 0;

	Assert(entry->present);
	for (int i = 0; i < eval->column_count; i++)
	{
		const EntryColumn *column = &eval->columns[i];
		uint64 bits = (uint64) entry->values[i];

		if (entry->isnull[i])
			hash = hash_combine(hash, 1);
		else if (column->by_value)
			hash =
				hash_combine(hash, murmurhash32((uint32) bits +
												murmurhash32((uint32) (bits >> 32))));
		else
			hash = hash_combine(
				hash, datum_image_hash(entry->values[i], false, column->length));
	}
	return hash;
}

bool
warm_may_be_stale(const IndexEval *eval, const HeapTupleHeaderData *version)
{
	return warm_is_suspect_in(version, eval->vetted);
}

static const Bitmapset *
inputs_of(IndexEval *eval, Relation index)
{
	if (!eval->knows_inputs)
	{
		MemoryContext caller = MemoryContextSwitchTo(eval->home);

		eval->inputs = warm_index_inputs(index);
		eval->knows_inputs = true;
		MemoryContextSwitchTo(caller);
	}
	return eval->inputs;
}

bool
warm_entry_is_plain(IndexEval *eval, Relation index, HeapTuple version)
{
	return !eval->computes &&
		   !(HeapTupleHasExternal(version) &&
			 warm_any_column_toasted(RelationGetDescr(eval->table), version,
									 inputs_of(eval, index)));
}

bool
warm_same_inputs(IndexEval *eval, Relation index, HeapTuple a, HeapTuple b)
{
	return warm_same_columns(RelationGetDescr(eval->table), a, b,
							 inputs_of(eval, index));
}
