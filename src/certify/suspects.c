/*
 * The suspect chains that one round of vacuum has noted.
 *
 * Every entry of every swept index is looked up here, so a page is found by
 * two array steps.  TidStore cannot serve: it holds no data for a TID.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "certify/suspects.h"

void
suspects_init(SuspectStore *store, int hash_count)
{
	memset(store, 0, sizeof(SuspectStore));
	store->suspect_size = offsetof(Suspect, hashes) + hash_count * sizeof(uint32);
	/* Small blocks and no rounding, so that the memory taken follows the need. */
	store->memory = GenerationContextCreate(CurrentMemoryContext, "thermos suspects", 0,
											(Size) 8 * 1024, (Size) 64 * 1024);
}

void
suspects_reset(SuspectStore *store)
{
	MemoryContextReset(store->memory);
	store->groups = NULL;
	store->group_count = 0;
}

static void
grow_directory(SuspectStore *store, uint32 needed)
{
	uint32 count = needed + needed / 4 + 16;
	SuspectPage ***groups =
		MemoryContextAllocZero(store->memory, count * sizeof(SuspectPage **));

	if (store->groups != NULL)
	{
		memcpy(groups, store->groups, store->group_count * sizeof(SuspectPage **));
		pfree(store->groups);
	}
	store->groups = groups;
	store->group_count = count;
}

/* Blocks come in ascending order.  The caller fills in the roots and suspects. */
SuspectPage *
suspects_add_page(SuspectStore *store, BlockNumber block, int count)
{
	SuspectPage *page = MemoryContextAllocZero(
		store->memory, suspects_header_size(count) + count * store->suspect_size);
	uint32 group;

	Assert(count > 0);
	if (store->groups == NULL)
		store->first_group = block / SUSPECT_GROUP;
	Assert(block / SUSPECT_GROUP >= store->first_group);
	group = block / SUSPECT_GROUP - store->first_group;
	if (store->groups == NULL || group >= store->group_count)
		grow_directory(store, group + 1);
	if (store->groups[group] == NULL)
		store->groups[group] = MemoryContextAllocZero(
			store->memory, SUSPECT_GROUP * sizeof(SuspectPage *));

	page->count = count;
	store->groups[group][block % SUSPECT_GROUP] = page;
	return page;
}

/* The first noted block at or after from, or InvalidBlockNumber. */
BlockNumber
suspects_next_block(const SuspectStore *store, BlockNumber from)
{
	uint64 first = (uint64) store->first_group * SUSPECT_GROUP;
	uint64 end = first + (uint64) store->group_count * SUSPECT_GROUP;

	for (uint64 block = Max(from, first); block < Min(end, InvalidBlockNumber); block++)
		if (suspects_page(store, (BlockNumber) block) != NULL)
			return (BlockNumber) block;
	return InvalidBlockNumber;
}

/* The value that Suspect.hashes holds for this entry. */
uint32
suspects_hash_entry(IndexEval *eval, const WarmEntry *entry)
{
	uint32 hash;

	if (!entry->present)
		return SUSPECT_NO_ENTRY;
	hash = warm_entry_hash(eval, entry);
	return Max(hash, SUSPECT_FIRST_HASH);
}
