/*
 * The suspect chains that one round of vacuum has noted, found by root.
 */
#ifndef THERMOS_CERTIFY_SUSPECTS_H
#define THERMOS_CERTIFY_SUSPECTS_H

#include "storage/itemptr.h"

#include "warm/entry.h"

/* Stand-ins for a hash.  A real hash is moved off these values. */
#define SUSPECT_NO_ENTRY 0
#define SUSPECT_UNKNOWN_ENTRY 1
#define SUSPECT_ANY_ENTRY 2 /* the chain has no stale entry in this index */
#define SUSPECT_FIRST_HASH 3

typedef struct Suspect
{
	/* The chain's live version, as the first pass saw it. */
	TransactionId xmin;
	TransactionId raw_xmax;
	OffsetNumber offset;
	bool xmax_is_multi : 1;

	bool candidate : 1; /* nothing yet speaks against certifying it */
	uint32 seen_in;		/* 1 + the last index in which its own entry was seen */
	uint32 hashes[FLEXIBLE_ARRAY_MEMBER]; /* of its entry in each swept index */
} Suspect;

typedef struct SuspectPage
{
	int count;
	OffsetNumber roots[FLEXIBLE_ARRAY_MEMBER]; /* ascending; the suspects follow */
} SuspectPage;

typedef struct SuspectStore
{
	MemoryContext memory;
	Size suspect_size;
	uint32 first_group;
	uint32 group_count;
	SuspectPage ***groups; /* each of SUSPECT_GROUP blocks, or NULL */
} SuspectStore;

#define SUSPECT_GROUP 128

static inline SuspectPage *
suspects_page(const SuspectStore *store, BlockNumber block)
{
	uint32 group = block / SUSPECT_GROUP - store->first_group;

	if (group >= store->group_count || store->groups[group] == NULL)
		return NULL;
	return store->groups[group][block % SUSPECT_GROUP];
}

static inline Size
suspects_header_size(int count)
{
	return INTALIGN(offsetof(SuspectPage, roots) + count * sizeof(OffsetNumber));
}

static inline Suspect *
suspects_nth(const SuspectStore *store, SuspectPage *page, int n)
{
	return (Suspect *) ((char *) page + suspects_header_size(page->count) +
						n * store->suspect_size);
}

static inline Suspect *
suspects_find(const SuspectStore *store, ItemPointer root)
{
	SuspectPage *page = suspects_page(store, ItemPointerGetBlockNumber(root));
	OffsetNumber offset = ItemPointerGetOffsetNumber(root);
	int first = 0;

	if (page == NULL)
		return NULL;
	for (int span = page->count; span > 1; span -= span / 2)
		if (page->roots[first + span / 2] <= offset)
			first += span / 2;
	return page->roots[first] == offset ? suspects_nth(store, page, first) : NULL;
}

extern void suspects_init(SuspectStore *store, int hash_count);
extern void suspects_reset(SuspectStore *store);
extern SuspectPage *suspects_add_page(SuspectStore *store, BlockNumber block,
									  int count);
extern BlockNumber suspects_next_block(const SuspectStore *store, BlockNumber from);
extern uint32 suspects_hash_entry(IndexEval *eval, const WarmEntry *entry);

#endif
