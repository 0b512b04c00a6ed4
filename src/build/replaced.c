/*
 * What an index build must do for a version that has been replaced in its chain (W11).
 *
 * Heap gives such a version no entry.  Instead it hides the new index from older
 * snapshots, and so from everybody while an older transaction lives.  That is not
 * enough here, for two reasons.  Thermos keeps many updates in their chains for which
 * heap would begin a new chain and index both versions; after those, a new index must
 * serve at once, as heap's would.  And a rebuilt index is hidden from nobody, so it
 * must get back the entries that WARM updates gave it.
 *
 * The version may be older than the index, and the index's expressions may fail for it.
 * Heap would not have run them, so such an error only means that the version gets no
 * entry.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/index.h"
#include "optimizer/clauses.h"
#include "utils/memutils.h"

#include "build/replaced.h"
#include "common/asserts.h"
#include "compat/attempt.h"
#include "compat/heap.h"
#include "warm/chain.h"
#include "warm/columns.h"
#include "warm/entry_size.h"
#include "warm/marks.h"
#include "warm/pause.h"
#include "warm/vetting.h"

/* How a version's entry compares with those of the later versions in its chain. */
typedef enum Likeness
{
	LIKE_THE_NEXT,
	LIKE_A_LATER_ONE,
	LIKE_NONE,
	CANNOT_BE_INDEXED /* it fails, is too long, or equals a later one in other bytes */
} Likeness;

struct ReplacedVersions
{
	BuildScan *rows;
	Relation index;
	TransactionId oldest_xmin;
	bool index_is_in_use; /* it is being rebuilt, or a range is being summarized */

	/* Worked out when the first replaced version is met. */
	MemoryContext memory;
	MemoryContext eval_memory;
	MemoryContext row_memory;
	IndexEval *eval; /* made again after an error */
	Bitmapset *own_columns;
	Bitmapset *other_columns; /* those for whose change heap begins a new chain */
	bool can_fail;
	bool takes_stale_entries;
	bool may_mark_chains;

	/* For the scan's current version. */
	WarmChain later; /* without dead versions */
	bool chain_is_suspect;
	bool chain_has_toast;
	Likeness likeness;
};

/* Can the index's expressions or predicate raise an error for some row? */
bool
replaced_versions_can_fail(Relation index)
{
	return warm_index_definition(index, Anum_pg_index_indexprs) != NULL ||
		   contain_leaked_vars(warm_index_definition(index, Anum_pg_index_indpred));
}

ReplacedVersions *
replaced_versions_begin(BuildScan *rows, Relation index, TransactionId oldest_xmin,
						bool beside_writers)
{
	ReplacedVersions *replaced = palloc0(sizeof(ReplacedVersions));

	replaced->rows = rows;
	replaced->index = index;
	replaced->oldest_xmin = oldest_xmin;
	replaced->index_is_in_use =
		beside_writers || ReindexIsProcessingIndex(RelationGetRelid(index));
	return replaced;
}

void
replaced_versions_end(ReplacedVersions *replaced)
{
	if (replaced->memory != NULL)
		MemoryContextDelete(replaced->memory);
	pfree(replaced);
}

/*
 * Find the columns that the table's other indexes read, and whether any index forbids
 * marking chains.  We do not lock them, since heap's build would not wait for them.
 */
static void
consult_all_indexes(ReplacedVersions *replaced)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(replaced->rows->table))
	{
		Relation other = RelationIdGetRelation(lfirst_oid(cell));

		if (other == NULL)
			continue;
		if (other != replaced->index && !compat_index_summarizes(other))
			replaced->other_columns =
				bms_join(replaced->other_columns, warm_index_columns(other));
		/* Its scans would compute a suspect's entry, perhaps unlike the writer. */
		if (warm_index_allows_stale(other) && warm_index_follows_settings(other))
			replaced->may_mark_chains = false;
		RelationClose(other);
	}
}

/* Work out what holds for every replaced version in this build. */
static void
describe_index(ReplacedVersions *replaced)
{
	Relation table = replaced->rows->table;
	Relation index = replaced->index;
	MemoryContext caller;

	replaced->memory = AllocSetContextCreate(GetMemoryChunkContext(replaced),
											 "thermos build", ALLOCSET_SMALL_SIZES);
	replaced->eval_memory = AllocSetContextCreate(
		replaced->memory, "thermos build expressions", ALLOCSET_DEFAULT_SIZES);
	replaced->row_memory = AllocSetContextCreate(replaced->memory, "thermos build row",
												 ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(replaced->memory);
	replaced->own_columns = warm_index_columns(index);
	replaced->can_fail = replaced_versions_can_fail(index);

	/* amcheck runs this scan too, for a finished index, and expects what it is given. */
	replaced->takes_stale_entries =
		warm_index_allows_stale(index) && RelationGetNumberOfBlocks(index) == 0;
	replaced->may_mark_chains = replaced->takes_stale_entries && warm_updates &&
								warm_index_is_vetted(index) && !warm_is_paused(table);
	consult_all_indexes(replaced);
	MemoryContextSwitchTo(caller);
}

static void
make_eval(ReplacedVersions *replaced)
{
	MemoryContext caller = MemoryContextSwitchTo(replaced->eval_memory);

	replaced->eval =
		warm_eval_create(replaced->rows->table, replaced->index, WARM_AS_CALLER);
	MemoryContextSwitchTo(caller);
}

/*
 * List the versions after the current one that are not dead.
 *
 * Returns false if the very next one is dead.  Whoever sees that it is gone also sees
 * that the current one is, so that needs no entry.
 */
static bool
list_later_versions(ReplacedVersions *replaced, OffsetNumber root)
{
	BuildScan *rows = replaced->rows;
	Buffer buffer = rows->scan->rs_cbuf;
	WarmChain *later = &replaced->later;
	bool passed = false;
	WarmChain chain;

	later->length = 0;
	replaced->chain_is_suspect = replaced->chain_has_toast = false;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	warm_chain_read(BufferGetPage(buffer), root, &chain);
	for (int i = 0; i < chain.length; i++)
	{
		HeapTupleData version;

		warm_version_at(rows->table, buffer, chain.offsets[i], &version);
		replaced->chain_is_suspect |= warm_may_be_stale(replaced->eval, version.t_data);
		replaced->chain_has_toast |= HeapTupleHasExternal(&version);
		if (!passed)
			passed = version.t_data == rows->version->t_data;
		else if (HeapTupleSatisfiesVacuum(&version, replaced->oldest_xmin, buffer) !=
				 HEAPTUPLE_DEAD)
			later->offsets[later->length++] = chain.offsets[i];
		else if (later->length == 0)
			break;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return later->length > 0;
}

static void
read_later_version(const ReplacedVersions *replaced, int i, HeapTuple version)
{
	warm_version_at(replaced->rows->table, replaced->rows->scan->rs_cbuf,
					replaced->later.offsets[i], version);
}

/*
 * Set the likeness of the current version.  Computes entries, and so may raise an
 * error.
 */
static void
compare_entries(void *argument)
{
	ReplacedVersions *replaced = argument;
	Relation index = replaced->index;
	WarmEntry own;

	warm_entry_of_version(replaced->eval, replaced->rows->version, &own);
	for (int i = 0; i < replaced->later.length; i++)
	{
		HeapTupleData version;
		WarmEntry other;
		WarmMatch match;

		read_later_version(replaced, i, &version);
		warm_entry_of_version(replaced->eval, &version, &other);
		match = warm_entry_compare(replaced->eval, index, &own, &other);
		if (match == WARM_DIFFERENT)
			continue;
		replaced->likeness = match == WARM_EQUAL ? CANNOT_BE_INDEXED :
							 i == 0				 ? LIKE_THE_NEXT :
												   LIKE_A_LATER_ONE;
		return;
	}
	replaced->likeness =
		!warm_index_allows_stale(index) || warm_entry_fits_btree(index, &own) ?
			LIKE_NONE :
			CANNOT_BE_INDEXED;
}

/*
 * Do the row's values explain this error?  If not, it might not have been raised when
 * the version was written.  The version may then have had an entry that a snapshot
 * needs, so the build must fail.
 */
static bool
is_caused_by_row(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_SYSTEM_ERROR:
			return false;
		default:
			return true;
	}
}

/* Run compare_entries, in a subtransaction if it can fail. */
static Likeness
likeness_of_version(ReplacedVersions *replaced)
{
	MemoryContext caller = MemoryContextSwitchTo(replaced->row_memory);
	ErrorData *error = NULL;

	/* A replaced version can lose its TOAST once the last snapshot that saw it ends. */
	if ((replaced->can_fail || replaced->chain_has_toast) && can_attempt())
		error = attempt(compare_entries, replaced);
	else
		compare_entries(replaced);

	if (error == NULL)
		warm_eval_reset(replaced->eval);
	else
	{
		if (!is_caused_by_row(error))
			ReThrowError(error);
		replaced->likeness = CANNOT_BE_INDEXED;
		replaced->eval = NULL;
		MemoryContextReset(replaced->eval_memory);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(replaced->row_memory);
	return replaced->likeness;
}

/*
 * replaced_version_need for a BRIN index.  A summary can cover any number of values for
 * a chain, and scans recheck every row, so no mark is needed.
 */
static ReplacedNeed
need_in_summary(ReplacedVersions *replaced, bool heap_would_index)
{
	HeapTuple version = replaced->rows->version;

	/* The index for which heap would have begun a new chain may be gone. */
	if (replaced->index_is_in_use &&
		warm_entry_is_plain(replaced->eval, replaced->index, version))
		return REPLACED_NEEDS_ENTRY;
	if (!heap_would_index && !warm_is_suspect(version->t_data))
		return REPLACED_NEEDS_HIDING;

	/* All that matters is whether its own entry can be computed. */
	replaced->later.length = 0;
	return likeness_of_version(replaced) == CANNOT_BE_INDEXED ? REPLACED_NEEDS_HIDING :
																REPLACED_NEEDS_ENTRY;
}

/*
 * What does the scan's current version, which has been replaced, need?  May mark its
 * chain.  No buffer lock may be held.
 */
ReplacedNeed
replaced_version_need(ReplacedVersions *replaced)
{
	BuildScan *rows = replaced->rows;
	TupleDesc desc = RelationGetDescr(rows->table);
	OffsetNumber root = build_scan_root(rows).ip_posid;
	HeapTupleData next;
	bool heap_would_index;
	bool may_have_had_entry;
	Likeness likeness;

	Assert(TransactionIdIsValid(replaced->oldest_xmin));
	Assert(no_buffer_is_locked());

	/* One version is enough to hide a new index from all older snapshots. */
	if (rows->info->ii_BrokenHotChain && !replaced->index_is_in_use)
		return REPLACED_NEEDS_HIDING;
	if (replaced->memory == NULL)
		describe_index(replaced);
	if (replaced->eval == NULL)
		make_eval(replaced);

	if (!list_later_versions(replaced, root))
		return REPLACED_NEEDS_NOTHING;
	read_later_version(replaced, 0, &next);
	if (warm_same_columns(desc, rows->version, &next, replaced->own_columns))
		return REPLACED_NEEDS_NOTHING;

	heap_would_index =
		!warm_same_columns(desc, rows->version, &next, replaced->other_columns);
	if (compat_index_summarizes(replaced->index))
		return need_in_summary(replaced, heap_would_index);

	may_have_had_entry = replaced->index_is_in_use && replaced->takes_stale_entries &&
						 replaced->chain_is_suspect;
	if (!may_have_had_entry &&
		(!heap_would_index || (replaced->can_fail && !can_attempt())))
		return REPLACED_NEEDS_HIDING;

	likeness = likeness_of_version(replaced);
	if (likeness == LIKE_THE_NEXT)
		return REPLACED_NEEDS_NOTHING;
	if (likeness == CANNOT_BE_INDEXED ||
		!(may_have_had_entry || replaced->may_mark_chains))
		return REPLACED_NEEDS_HIDING;

	/* The later versions' entries are stale for this one, even if it has none. */
	warm_mark_chain(rows->table, rows->scan->rs_cbuf, root, WARM_SUSPECT);
	return likeness == LIKE_NONE ? REPLACED_NEEDS_ENTRY : REPLACED_NEEDS_NOTHING;
}
