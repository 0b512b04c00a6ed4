/*
 * Chain conversion in the table: noting suspects, and certifying them.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/transam.h"

#include "certify/state.h"
#include "common/stop_event.h"
#include "stats/counters.h"
#include "warm/chain.h"
#include "warm/marks.h"

/*
 * Has everyone in xmax finished?  Then nobody can update the version without
 * changing its raw xmax, as a running locker could.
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

void
certification_note_page(Certification *certification, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	OffsetNumber roots[MaxHeapTuplesPerPage];
	SuspectPage *noted;
	int count = 0;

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
		if (HeapTupleHasExternal(&version) && certification_avoids_toast(certification))
			continue;
		for (int i = 0; i < certification->swept_count; i++)
		{
			IndexEval *eval = certification_eval(certification, i);
			WarmEntry entry;

			if (!warm_may_be_stale(eval, version.t_data))
			{
				suspect->hashes[i] = SUSPECT_ANY_ENTRY;
				continue;
			}
			warm_entry_of_version(eval, &version, &entry);
			suspect->hashes[i] = certification_hash(eval, &entry);
			warm_eval_reset(eval);
		}
	}
}

/*
 * With the hashes, a sweep reads the table only for entries that look stale.  An
 * entry whose hash stays unknown is simply checked against the table.
 */
void
certification_digest_page(Certification *certification)
{
	SuspectPage *noted;
	bool toasted = false;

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
	(void) certification_try(certification, toasted, hash_entries, certification);
	certification->noted_block = InvalidBlockNumber;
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

/* Any update since the first pass, even one that aborted, may have added entries. */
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

int
certification_certify_page(Certification *certification, Buffer buffer)
{
	SuspectPage *noted =
		suspects_page(&certification->suspects, BufferGetBlockNumber(buffer));
	OffsetNumber offsets[MaxHeapTuplesPerPage];
	int count = 0;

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
