/*
 * Certifying chains: making sure that no index has a stale entry for them (W13).
 *
 * The first pass notes each suspect chain, and makes it a candidate if all its
 * writers have finished.  The second sweeps the indexes, and drops any candidate that
 * may be left with an entry other than its own.  The third certifies those that
 * nobody has updated meanwhile.  ../vacuum/README.md explains why that is enough.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/transam.h"
#include "utils/memutils.h"

#include "certify/certification.h"
#include "certify/index.h"
#include "common/asserts.h"
#include "common/stop_event.h"
#include "compat/block_stream.h"
#include "stale/clean_indexes.h"
#include "stats/counters.h"
#include "warm/chain.h"
#include "warm/columns.h"
#include "warm/marks.h"

/* An index that allows stale entries, and is not known to be clean. */
typedef struct SweptIndex
{
	Relation relation;
	bool swept;					/* in this round */
	bool may_be_declared_clean; /* it is tracked, and no round has spoken against it */
} SweptIndex;

struct Certification
{
	Relation table;
	TransactionId oldest_xmin;
	BufferAccessStrategy strategy;
	MemoryContext memory;
	Evaluator *evaluator;

	int *swept_position; /* for each of the table's indexes, or -1 */
	SweptIndex *swept;
	int swept_count;

	SuspectStore suspects;
	CertificationCounts counts;

	/* A copy of the page that is noted and not yet digested. */
	BlockNumber noted_block;
	PGAlignedBlock noted_page;

	BlockNumber next_to_certify;
};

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
	evaluator_add_index(certification->evaluator, index);
	return certification->swept_count++;
}

Certification *
certification_begin(Relation table, Relation *indexes, int index_count,
					TransactionId oldest_xmin, BufferAccessStrategy strategy)
{
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "thermos certification", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Certification *certification = palloc0(sizeof(Certification));

	certification->table = table;
	certification->oldest_xmin = oldest_xmin;
	/* Vacuum's own ring would lose a leaf's table pages between test and deletion. */
	certification->strategy = strategy != NULL ? block_stream_large_ring() : NULL;
	certification->memory = memory;
	certification->evaluator = evaluator_create(table, index_count);
	certification->noted_block = InvalidBlockNumber;
	certification->swept_position = palloc(index_count * sizeof(int));
	certification->swept = palloc0(index_count * sizeof(SweptIndex));

	for (int i = 0; i < index_count; i++)
		certification->swept_position[i] = enlist(certification, indexes[i]);
	suspects_init(&certification->suspects, certification->swept_count);

	MemoryContextSwitchTo(caller);
	return certification;
}

/*
 * Free everything, after the last round has been reset.  If vacuum has noted every
 * suspect in the table, the indexes in which it left no stale entry are declared
 * clean.
 */
void
certification_end(Certification *certification, bool noted_every_suspect)
{
	Assert(certification->counts.suspects == 0);
	for (int i = 0; noted_every_suspect && i < certification->swept_count; i++)
		if (certification->swept[i].may_be_declared_clean)
			clean_index_declare_clean(certification->swept[i].relation);
	MemoryContextDelete(certification->memory);
}

/*
 * Forget the round's suspects.  An index that was not swept for them cannot be
 * declared clean.
 */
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

bool
certification_needs_subtransactions(const Certification *certification)
{
	return evaluator_needs_subtransactions(certification->evaluator);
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

/*
 * Has everyone in xmax finished?  A locker that is still running could update the
 * version and leave its raw xmax as it is.  Once all have finished, any update
 * changes it.
 */
static bool
xmax_is_over(HeapTupleHeader version, TransactionId oldest_xmin)
{
	TransactionId xmax = HeapTupleHeaderGetRawXmax(version);
	MultiXactMember *members;
	bool over = true;
	int count;

	if (!TransactionIdIsValid(xmax) || HEAP_LOCKED_UPGRADED(version->t_infomask))
		return true;
	if ((version->t_infomask & HEAP_XMAX_IS_MULTI) == 0)
		return TransactionIdPrecedes(xmax, oldest_xmin);

	count = GetMultiXactIdMembers(xmax, &members, false,
								  HEAP_XMAX_IS_LOCKED_ONLY(version->t_infomask));
	for (int i = 0; i < count; i++)
		over &= TransactionIdPrecedes(members[i].xid, oldest_xmin);
	if (count > 0)
		pfree(members);
	return over;
}

static bool
xmin_is_over(HeapTupleHeader version, TransactionId oldest_xmin)
{
	return TransactionIdPrecedes(HeapTupleHeaderGetXmin(version), oldest_xmin);
}

/* Record the chain's live version, if it has one, and whether it is a candidate. */
static void
note_chain(Certification *certification, Buffer buffer, OffsetNumber root,
		   Suspect *suspect)
{
	WarmChain chain;

	warm_chain_read(BufferGetPage(buffer), root, &chain);
	for (int i = 0; i < chain.length; i++)
	{
		HeapTupleData version;

		warm_version_at(certification->table, buffer, chain.offsets[i], &version);
		if (warm_version_life(certification->table, buffer, &version) != WARM_LIVE)
			continue;

		suspect->offset = chain.offsets[i];
		suspect->xmin = HeapTupleHeaderGetRawXmin(version.t_data);
		suspect->raw_xmax = HeapTupleHeaderGetRawXmax(version.t_data);
		suspect->xmax_is_multi = (version.t_data->t_infomask & HEAP_XMAX_IS_MULTI) != 0;
		/* If its xmax is over and it lives, any later version has aborted. */
		suspect->candidate = i == 0 &&
							 xmin_is_over(version.t_data, certification->oldest_xmin) &&
							 xmax_is_over(version.t_data, certification->oldest_xmin);
		break;
	}
	for (int i = 0; i < certification->swept_count; i++)
		suspect->hashes[i] = SUSPECT_UNKNOWN_ENTRY;
	certification->counts.candidates += suspect->candidate;
}

/*
 * Note the suspect chains of a page, and copy it for certification_digest_page().
 * The caller holds at least a share lock.
 */
void
certification_note_page(Certification *certification, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber roots[MaxHeapTuplesPerPage];
	SuspectPage *noted;
	int count = 0;

	Assert(buffer_is_locked(buffer));
	Assert(!BlockNumberIsValid(certification->noted_block));

	for (OffsetNumber root = FirstOffsetNumber; root <= last; root++)
	{
		WarmChain chain;

		warm_chain_read(page, root, &chain);
		if (warm_chain_has_bit(page, &chain, WARM_SUSPECT))
			roots[count++] = root;
	}
	if (count == 0)
		return;

	certification->noted_block = BufferGetBlockNumber(buffer);
	noted =
		suspects_add_page(&certification->suspects, certification->noted_block, count);
	for (int i = 0; i < count; i++)
	{
		noted->roots[i] = roots[i];
		note_chain(certification, buffer, roots[i],
				   suspects_nth(&certification->suspects, noted, i));
	}
	memcpy(certification->noted_page.data, page, BLCKSZ);
	certification->counts.suspects += count;
	certification->counts.pages++;
}

/* Find a suspect's live version in the copied page.  False if it has none. */
static bool
noted_version(Certification *certification, const Suspect *suspect, HeapTuple version)
{
	Page page = certification->noted_page.data;

	if (suspect->offset == InvalidOffsetNumber)
		return false;
	version->t_data = warm_header_at(page, suspect->offset);
	version->t_len = ItemIdGetLength(PageGetItemId(page, suspect->offset));
	version->t_tableOid = RelationGetRelid(certification->table);
	ItemPointerSet(&version->t_self, certification->noted_block, suspect->offset);
	return true;
}

/* A step for evaluator_try(): hash each noted version's entry in each swept index. */
static void
hash_entries(void *argument)
{
	Certification *certification = argument;
	SuspectPage *noted =
		suspects_page(&certification->suspects, certification->noted_block);

	for (int n = 0; n < noted->count; n++)
	{
		Suspect *suspect = suspects_nth(&certification->suspects, noted, n);
		HeapTupleData version;

		if (!noted_version(certification, suspect, &version))
			continue;
		if (HeapTupleHasExternal(&version) &&
			evaluator_avoids_toast(certification->evaluator))
			continue;
		for (int i = 0; i < certification->swept_count; i++)
		{
			IndexEval *eval = evaluator_get(certification->evaluator, i);
			WarmEntry entry;

			if (!warm_may_be_stale(eval, version.t_data))
			{
				suspect->hashes[i] = SUSPECT_ANY_ENTRY;
				continue;
			}
			warm_entry_of_version(eval, &version, &entry);
			suspect->hashes[i] = suspects_hash_entry(eval, &entry);
			warm_eval_reset(eval);
		}
	}
}

/*
 * Hash the entries of the chains just noted.  That can run expressions and fetch
 * TOAST, so it works on the copy, and the caller holds no buffer lock.
 *
 * With the hashes, a sweep reads the table only for entries that look stale.  An
 * entry whose hash stays unknown is simply tested against the table.
 */
void
certification_digest_page(Certification *certification)
{
	SuspectPage *noted;
	bool toasted = false;

	Assert(no_buffer_is_locked());

	if (!BlockNumberIsValid(certification->noted_block))
		return;
	noted = suspects_page(&certification->suspects, certification->noted_block);
	for (int n = 0; n < noted->count; n++)
	{
		HeapTupleData version;

		if (noted_version(certification,
						  suspects_nth(&certification->suspects, noted, n), &version))
			toasted |= HeapTupleHasExternal(&version);
	}
	STOP_EVENT("vacuum-before-digest");
	(void) evaluator_try(certification->evaluator, toasted, hash_entries,
						 certification);
	certification->noted_block = InvalidBlockNumber;
}

bool
certification_sweeps(const Certification *certification, int index)
{
	return certification->counts.suspects > 0 &&
		   certification->swept_position[index] >= 0;
}

/* The OIDs of the indexes that allow stale entries, and are not known to be clean. */
List *
certification_unclean_indexes(const Certification *certification)
{
	List *indexes = NIL;

	for (int i = 0; i < certification->swept_count; i++)
		indexes =
			lappend_oid(indexes, RelationGetRelid(certification->swept[i].relation));
	return indexes;
}

IndexBulkDeleteResult *
certification_sweep(Certification *certification, int index, IndexVacuumInfo *info,
					IndexBulkDeleteCallback is_dead, void *is_dead_state, Size memory)
{
	StaleRemoval removal = {.table = certification->table,
							.strategy = certification->strategy,
							.suspects = &certification->suspects,
							.evaluator = certification->evaluator,
							.position = certification->swept_position[index],
							.memory = memory};
	IndexBulkDeleteResult *stats;

	Assert(!BlockNumberIsValid(certification->noted_block));
	Assert(certification_sweeps(certification, index));
	stats = index_remove_stale(&removal, info, is_dead, is_dead_state);
	certification->swept[removal.position].swept = true;
	if (removal.may_have_left_stale)
		certification->swept[removal.position].may_be_declared_clean = false;
	certification->counts.stale_removed += removal.removed;
	return stats;
}

BlockNumber
certification_next_block(Certification *certification)
{
	const SuspectStore *store = &certification->suspects;
	BlockNumber block;

	while (BlockNumberIsValid(
		block = suspects_next_block(store, certification->next_to_certify)))
	{
		SuspectPage *noted = suspects_page(store, block);

		certification->next_to_certify = block + 1;
		for (int n = 0; n < noted->count; n++)
			if (suspects_nth(store, noted, n)->candidate)
				return block;
	}
	certification->next_to_certify = InvalidBlockNumber;
	return InvalidBlockNumber;
}

/*
 * Is the version as the first pass saw it?  Any update since, even one that aborted,
 * may have added entries behind the sweep, and has changed its raw xmax.
 */
static bool
is_unchanged(Page page, const Suspect *suspect)
{
	HeapTupleHeader version;

	if (!warm_has_version_at(page, suspect->offset))
		return false;
	version = warm_header_at(page, suspect->offset);
	return HeapTupleHeaderGetRawXmin(version) == suspect->xmin &&
		   HeapTupleHeaderGetRawXmax(version) == suspect->raw_xmax &&
		   ((version->t_infomask & HEAP_XMAX_IS_MULTI) != 0) == suspect->xmax_is_multi;
}

/*
 * Certify the page's candidates that are unchanged, and return their number.  The
 * caller holds the buffer's exclusive lock, and has not frozen the page since it was
 * noted.
 */
int
certification_certify_page(Certification *certification, Buffer buffer)
{
	SuspectPage *noted =
		suspects_page(&certification->suspects, BufferGetBlockNumber(buffer));
	OffsetNumber offsets[MaxHeapTuplesPerPage];
	int count = 0;

	Assert(buffer_is_locked_exclusively(buffer));

	if (noted == NULL)
		return 0;
	for (int i = 0; i < certification->swept_count; i++)
		if (!certification->swept[i].swept)
			return 0;

	for (int n = 0; n < noted->count; n++)
	{
		Suspect *suspect = suspects_nth(&certification->suspects, noted, n);

		if (suspect->candidate && is_unchanged(BufferGetPage(buffer), suspect))
			offsets[count++] = suspect->offset;
		suspect->candidate = false;
	}
	warm_set_marks(certification->table, buffer, offsets, count, WARM_CERTIFIED);
	certification->counts.certified += count;
	counters_add(certification->table, COUNT_CHAINS_CERTIFIED, count);
	return count;
}
