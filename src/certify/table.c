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
note_chain(WarmConversion *conversion, Buffer buffer, OffsetNumber root,
		   Suspect *suspect)
{
	WarmChain chain;

	warm_chain_read(BufferGetPage(buffer), root, &chain);
	for (int i = 0; i < chain.length; i++)
	{
		HeapTupleData version;

		warm_version_at(conversion->table, buffer, chain.offsets[i], &version);
		if (warm_version_life(conversion->table, buffer, &version) != WARM_LIVE)
			continue;

		suspect->offset = chain.offsets[i];
		suspect->xmin = HeapTupleHeaderGetRawXmin(version.t_data);
		suspect->raw_xmax = HeapTupleHeaderGetRawXmax(version.t_data);
		suspect->xmax_is_multi = (version.t_data->t_infomask & HEAP_XMAX_IS_MULTI) != 0;
		/* If its xmax is over and it lives, any later version has aborted. */
		suspect->candidate = i == 0 &&
							 xmin_is_over(version.t_data, conversion->oldest_xmin) &&
							 xmax_is_over(version.t_data, conversion->oldest_xmin);
		break;
	}
	for (int i = 0; i < conversion->capable_count; i++)
		suspect->hashes[i] = SUSPECT_UNKNOWN_ENTRY;
	conversion->counts.candidates += suspect->candidate;
}

void
warm_conversion_note_page(WarmConversion *conversion, Buffer buffer)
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

	conversion->noted_block = BufferGetBlockNumber(buffer);
	noted = suspects_add_page(&conversion->suspects, conversion->noted_block, count);
	for (int i = 0; i < count; i++)
	{
		noted->roots[i] = roots[i];
		note_chain(conversion, buffer, roots[i],
				   suspects_nth(&conversion->suspects, noted, i));
	}
	memcpy(conversion->noted_page.data, page, BLCKSZ);
	conversion->counts.suspects += count;
	conversion->counts.pages++;
}

static bool
noted_version(WarmConversion *conversion, const Suspect *suspect, HeapTuple version)
{
	Page page = conversion->noted_page.data;

	if (suspect->offset == InvalidOffsetNumber)
		return false;
	version->t_data = warm_header_at(page, suspect->offset);
	version->t_len = ItemIdGetLength(PageGetItemId(page, suspect->offset));
	version->t_tableOid = RelationGetRelid(conversion->table);
	ItemPointerSet(&version->t_self, conversion->noted_block, suspect->offset);
	return true;
}

static void
hash_entries(void *argument)
{
	WarmConversion *conversion = argument;
	SuspectPage *noted = suspects_page(&conversion->suspects, conversion->noted_block);

	for (int n = 0; n < noted->count; n++)
	{
		Suspect *suspect = suspects_nth(&conversion->suspects, noted, n);
		HeapTupleData version;

		if (!noted_version(conversion, suspect, &version))
			continue;
		if (HeapTupleHasExternal(&version) && conversion_shuns_toast(conversion))
			continue;
		for (int i = 0; i < conversion->capable_count; i++)
		{
			WarmEntryMaker *maker = conversion_maker(conversion, i);
			WarmEntry entry;

			if (!warm_may_be_stale(maker, version.t_data))
			{
				suspect->hashes[i] = SUSPECT_ANY_ENTRY;
				continue;
			}
			warm_entry_of_version(maker, &version, &entry);
			suspect->hashes[i] = conversion_hash(maker, &entry);
			warm_maker_reset(maker);
		}
	}
}

/*
 * With the hashes, a sweep reads the table only for entries that look stale.  An
 * entry whose hash stays unknown is simply checked against the table.
 */
void
warm_conversion_digest_page(WarmConversion *conversion)
{
	SuspectPage *noted;
	bool toasted = false;

	if (!BlockNumberIsValid(conversion->noted_block))
		return;
	noted = suspects_page(&conversion->suspects, conversion->noted_block);
	for (int n = 0; n < noted->count; n++)
	{
		HeapTupleData version;

		if (noted_version(conversion, suspects_nth(&conversion->suspects, noted, n),
						  &version))
			toasted |= HeapTupleHasExternal(&version);
	}
	STOP_EVENT("vacuum-before-digest");
	(void) conversion_try(conversion, toasted, hash_entries, conversion);
	conversion->noted_block = InvalidBlockNumber;
}

BlockNumber
warm_conversion_next_block(WarmConversion *conversion)
{
	const SuspectStore *store = &conversion->suspects;
	BlockNumber block;

	while (BlockNumberIsValid(
		block = suspects_next_block(store, conversion->next_to_certify)))
	{
		SuspectPage *noted = suspects_page(store, block);

		conversion->next_to_certify = block + 1;
		for (int n = 0; n < noted->count; n++)
			if (suspects_nth(store, noted, n)->candidate)
				return block;
	}
	conversion->next_to_certify = InvalidBlockNumber;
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
warm_conversion_certify_page(WarmConversion *conversion, Buffer buffer)
{
	SuspectPage *noted =
		suspects_page(&conversion->suspects, BufferGetBlockNumber(buffer));
	OffsetNumber offsets[MaxHeapTuplesPerPage];
	int count = 0;

	if (noted == NULL)
		return 0;
	for (int i = 0; i < conversion->capable_count; i++)
		if (!conversion->capable[i].swept)
			return 0;

	for (int n = 0; n < noted->count; n++)
	{
		Suspect *suspect = suspects_nth(&conversion->suspects, noted, n);

		if (suspect->candidate && is_unchanged(BufferGetPage(buffer), suspect))
			offsets[count++] = suspect->offset;
		suspect->candidate = false;
	}
	warm_set_marks(conversion->table, buffer, offsets, count, WARM_CERTIFIED);
	conversion->counts.certified += count;
	counters_add(conversion->table, COUNT_CHAINS_CERTIFIED, count);
	return count;
}
