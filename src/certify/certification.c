/*
 * Chain conversion: its life cycle, and what its passes have in common.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "utils/memutils.h"

#include "certify/state.h"
#include "compat/attempt.h"
#include "compat/block_stream.h"
#include "stale/clean_indexes.h"
#include "warm/columns.h"
#include "warm/vetting.h"

/* Vetted functions cannot fail on a row that a valid index already holds. */
static bool
may_fail(Relation index)
{
	return warm_index_computes(index) &&
		   (!index->rd_index->indisvalid || !warm_index_is_vetted(index));
}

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

/* Returns the index's position among those to be swept, or -1 if it need not be. */
static int
enlist(Certification *certification, Relation index)
{
	IndexCleanness cleanness;

	if (!warm_index_allows_stale(index))
		return -1;
	cleanness = clean_index_ask(index, certification->oldest_xmin);
	if (cleanness == INDEX_CLEAN)
		return -1;

	certification->swept[certification->swept_count] = (SweptIndex){
		.relation = index, .may_be_declared_clean = cleanness == INDEX_TRACKED};
	certification->any_computes |= warm_index_computes(index);
	certification->runs_user_code |= may_fail(index);
	certification->may_read_toast |= may_read_toast(certification->table, index);
	return certification->swept_count++;
}

Certification *
certification_begin(Relation table, Relation *indexes, int index_count,
					TransactionId oldest_xmin, BufferAccessStrategy strategy)
{
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "thermos conversion", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Certification *certification = palloc0(sizeof(Certification));

	certification->table = table;
	certification->oldest_xmin = oldest_xmin;
	/* Vacuum's own ring would lose a leaf's table pages between verdict and deletion. */
	certification->strategy = strategy != NULL ? block_stream_large_ring() : NULL;
	certification->memory = memory;
	certification->evals =
		AllocSetContextCreate(memory, "thermos makers", ALLOCSET_DEFAULT_SIZES);
	certification->noted_block = InvalidBlockNumber;
	certification->swept_position = palloc(index_count * sizeof(int));
	certification->swept = palloc0(index_count * sizeof(SweptIndex));

	for (int i = 0; i < index_count; i++)
		certification->swept_position[i] = enlist(certification, indexes[i]);
	suspects_init(&certification->suspects, certification->swept_count);

	MemoryContextSwitchTo(caller);
	return certification;
}

void
certification_end(Certification *certification, bool noted_every_suspect)
{
	Assert(certification->counts.suspects == 0);
	for (int i = 0; noted_every_suspect && i < certification->swept_count; i++)
		if (certification->swept[i].may_be_declared_clean)
			clean_index_declare_clean(certification->swept[i].relation);
	MemoryContextDelete(certification->memory);
}

void
certification_reset(Certification *certification)
{
	for (int i = 0; i < certification->swept_count; i++)
	{
		SweptIndex *index = &certification->swept[i];

		index->may_be_declared_clean &=
			index->swept || certification->counts.suspects == 0;
		index->swept = false;
	}
	suspects_reset(&certification->suspects);
	certification->counts.suspects = 0;
	certification->counts.candidates = 0;
	certification->counts.pages = 0;
	certification->noted_block = InvalidBlockNumber;
	certification->next_to_certify = 0;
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
certification_needs_subtransactions(const Certification *certification)
{
	return certification->runs_user_code ||
		   (certification->may_read_toast && has_toasted_values(certification->table));
}

/*
 * Parallel mode allows no subtransaction.  Any TOAST is then newer than this vacuum,
 * so its row is no candidate, and nothing is lost by leaving it alone.
 */
bool
certification_avoids_toast(const Certification *certification)
{
	return certification->may_read_toast && IsInParallelMode();
}

const CertificationCounts *
certification_counts(const Certification *certification)
{
	return &certification->counts;
}

Size
certification_bytes(const Certification *certification)
{
	if (certification->counts.suspects == 0)
		return 0;
	return MemoryContextMemAllocated(certification->suspects.memory, false);
}

IndexEval *
certification_eval(Certification *certification, int position)
{
	SweptIndex *index = &certification->swept[position];

	if (index->eval == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(certification->evals);

		index->eval =
			warm_eval_create(certification->table, index->relation, WARM_AS_OWNER);
		MemoryContextSwitchTo(caller);
	}
	return index->eval;
}

uint32
certification_hash(IndexEval *eval, const WarmEntry *entry)
{
	uint32 hash;

	if (!entry->present)
		return SUSPECT_NO_ENTRY;
	hash = warm_entry_hash(eval, entry);
	return Max(hash, SUSPECT_FIRST_HASH);
}

/* An expression that was interrupted may have left its state in any shape. */
static void
recover(Certification *certification, ErrorData *error)
{
	for (int i = 0; i < certification->swept_count; i++)
		certification->swept[i].eval = NULL;
	MemoryContextReset(certification->evals);

	if (!certification->warned)
		ereport(
			WARNING,
			(errcode(error->sqlerrcode),
			 errmsg("could not compute an index entry for table \"%s\": %s",
					RelationGetRelationName(certification->table), error->message),
			 errdetail("Some stale index entries remain, and their rows' pages "
					   "cannot become all-visible."),
			 errhint("If this recurs, mend the index's functions or drop the index.")));
	certification->warned = true;
	FreeErrorData(error);
}

/*
 * Runs a step that makes entries, and says whether it got through.
 *
 * Heap's vacuum runs no expression, so a broken one must not stop ours and lead
 * to wraparound.  And as vacuum holds back no horizon, a row can die and lose its
 * TOAST while it is being read.
 */
bool
certification_try(Certification *certification, bool any_toasted, void (*step)(void *),
				  void *argument)
{
	ErrorData *error = NULL;

	if ((certification->any_computes ||
		 (any_toasted && certification->may_read_toast)) &&
		!IsInParallelMode())
		error = attempt(step, argument);
	else
		step(argument);

	if (error == NULL)
		return true;
	recover(certification, error);
	return false;
}
