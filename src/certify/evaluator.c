/*
 * Computing index entries for vacuum.
 *
 * Heap's vacuum runs no index expression and fetches no TOAST.  Ours must, to tell a
 * row's own entry from a stale one, and either can fail.  If that ended the vacuum, one
 * broken function could keep the table from being frozen until wraparound.  So this
 * work runs in a subtransaction, and an error only leaves some chains suspect.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "certify/evaluator.h"
#include "common/asserts.h"
#include "compat/attempt.h"
#include "warm/columns.h"
#include "warm/vetting.h"

struct Evaluator
{
	Relation table;
	int index_count;
	Relation *indexes;
	IndexEval **evals;	  /* each is NULL until needed, and after an error */
	MemoryContext memory; /* of the evaluation states */
	bool any_computes;	  /* some index has an expression or a predicate */
	bool runs_user_code;
	bool may_read_toast;
	bool warned;
};

/*
 * Can computing an entry raise an error?  Vetted functions cannot, on a row that a
 * valid index already holds.
 */
static bool
may_fail(Relation index)
{
	return warm_index_computes(index) &&
		   (!index->rd_index->indisvalid || !warm_index_is_vetted(index));
}

/* Can computing an entry have to fetch a value from the TOAST table? */
static bool
may_read_toast(Relation table, Relation index)
{
	Bitmapset *columns = warm_index_columns(index);
	int member = -1;

	while ((member = bms_next_member(columns, member)) >= 0)
		if (MEMBER_COLUMN(member) <= 0 ||
			TupleDescAttr(RelationGetDescr(table), MEMBER_COLUMN(member) - 1)->attlen ==
				-1)
			return OidIsValid(table->rd_rel->reltoastrelid);
	return false;
}

/* It lives in the current memory context. */
Evaluator *
evaluator_create(Relation table, int most_indexes)
{
	Evaluator *evaluator = palloc0(sizeof(Evaluator));

	evaluator->table = table;
	evaluator->indexes = palloc(most_indexes * sizeof(Relation));
	evaluator->evals = palloc0(most_indexes * sizeof(IndexEval *));
	evaluator->memory = AllocSetContextCreate(
		CurrentMemoryContext, "thermos evaluation states", ALLOCSET_DEFAULT_SIZES);
	return evaluator;
}

/* Indexes take the positions 0, 1, 2 and so on, in the order of these calls. */
void
evaluator_add_index(Evaluator *evaluator, Relation index)
{
	evaluator->indexes[evaluator->index_count++] = index;
	evaluator->any_computes |= warm_index_computes(index);
	evaluator->runs_user_code |= may_fail(index);
	evaluator->may_read_toast |= may_read_toast(evaluator->table, index);
}

/*
 * Return an index's evaluation state, which lasts until a step fails.  Building it can
 * fail too, so call this only inside evaluator_try().
 */
IndexEval *
evaluator_get(Evaluator *evaluator, int position)
{
	Assert(position >= 0 && position < evaluator->index_count);
	if (evaluator->evals[position] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(evaluator->memory);

		evaluator->evals[position] = warm_eval_create(
			evaluator->table, evaluator->indexes[position], WARM_AS_OWNER);
		MemoryContextSwitchTo(caller);
	}
	return evaluator->evals[position];
}

/* Return it only if it exists, or else NULL.  This is safe under a buffer lock. */
IndexEval *
evaluator_get_if_ready(const Evaluator *evaluator, int position)
{
	Assert(position >= 0 && position < evaluator->index_count);
	return evaluator->evals[position];
}

static bool
has_toasted_values(Relation table)
{
	Relation toast = table_open(table->rd_rel->reltoastrelid, AccessShareLock);
	BlockNumber blocks = RelationGetNumberOfBlocks(toast);

	table_close(toast, AccessShareLock);
	return blocks > 0;
}

bool
evaluator_needs_subtransactions(const Evaluator *evaluator)
{
	return evaluator->runs_user_code ||
		   (evaluator->may_read_toast && has_toasted_values(evaluator->table));
}

/*
 * Must rows with TOASTed values be left alone?  So it is in parallel mode, which
 * allows no subtransaction.  Vacuum enters that only if the TOAST table is empty, so
 * such a row is newer than this vacuum and is no candidate.
 */
bool
evaluator_avoids_toast(const Evaluator *evaluator)
{
	return evaluator->may_read_toast && IsInParallelMode();
}

/*
 * Warn of the first error, and discard the evaluation states: an expression that was
 * interrupted may have left its own in any shape.
 */
static void
recover(Evaluator *evaluator, ErrorData *error)
{
	for (int i = 0; i < evaluator->index_count; i++)
		evaluator->evals[i] = NULL;
	MemoryContextReset(evaluator->memory);

	if (!evaluator->warned)
		ereport(
			WARNING,
			(errcode(error->sqlerrcode),
			 errmsg("could not compute an index entry for table \"%s\": %s",
					RelationGetRelationName(evaluator->table), error->message),
			 errdetail("Some stale index entries remain, and their rows' pages "
					   "cannot become all-visible."),
			 errhint("If this recurs, mend the index's functions or drop the index.")));
	evaluator->warned = true;
	FreeErrorData(error);
}

/*
 * Run a step that computes entries, and return whether it got through.  The caller
 * holds no buffer lock.
 *
 * A subtransaction is used only if the step can fail.  That includes fetching TOAST:
 * vacuum holds back no horizon, so a row can die and lose its values while it is
 * being read.
 */
bool
evaluator_try(Evaluator *evaluator, bool any_toasted, void (*step)(void *),
			  void *argument)
{
	ErrorData *error = NULL;

	Assert(no_buffer_is_locked());
	Assert(outside_critical_section());

	if ((evaluator->any_computes || (any_toasted && evaluator->may_read_toast)) &&
		!IsInParallelMode())
		error = attempt(step, argument);
	else
		step(argument);

	if (error == NULL)
		return true;
	recover(evaluator, error);
	return false;
}
