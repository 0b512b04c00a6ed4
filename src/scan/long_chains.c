/*
 * Walking a long chain once in an index scan; see long_chains.h.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/asserts.h"
#include "scan/long_chains.h"
#include "warm/chain.h"
#include "warm/marks.h"

/* A lookup of a few rows walks this many long chains, and remembers none. */
#define UNREMEMBERED_CHAINS 8

typedef struct WalkedEntry
{
	BlockNumber block; /* the hash key */
	char status;
	WalkedPage *page;
} WalkedEntry;

#define SH_PREFIX walked
#define SH_ELEMENT_TYPE WalkedEntry
#define SH_KEY_TYPE BlockNumber
#define SH_KEY block
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

void
long_chains_turn_to(LongChains *chains, BlockNumber block)
{
	WalkedEntry *entry = walked_lookup(chains->pages, block);

	chains->block = block;
	chains->current = entry != NULL ? entry->page : NULL;
}

/* Does a suspect chain of this length seem to start at root?  A mistake only costs time. */
static bool
seems_as_long_as(int length, Page page, OffsetNumber root)
{
	OffsetNumber offset = root;

	if (root <= PageGetMaxOffsetNumber(page) &&
		ItemIdIsRedirected(PageGetItemId(page, root)))
		offset = ItemIdGetRedirect(PageGetItemId(page, root));
	for (int i = 1; i < length; i++)
	{
		HeapTupleHeader version;

		if (!warm_has_version_at(page, offset))
			return false;
		version = warm_header_at(page, offset);
		if (!warm_is_suspect(version) || !HeapTupleHeaderIsHotUpdated(version))
			return false;
		offset = ItemPointerGetOffsetNumber(&version->t_ctid);
	}
	return true;
}

/*
 * Should the scan begin to remember this page's chains?  That costs about as much as two
 * tests of visibility, so chains of two versions repay it only if several are met together.
 */
static bool
is_worth_remembering(LongChains *chains, Page page, BlockNumber block,
					 OffsetNumber root)
{
	bool is_same_page = block == chains->last_met;

	chains->last_met = block;
	if (!seems_as_long_as(is_same_page ? 2 : 3, page, root))
		return false;
	if (chains->met == UNREMEMBERED_CHAINS)
		return true;
	chains->met++;
	return false;
}

/* Without WAL the LSN tells nothing, so the snapshot must see none of its own writes. */
static bool
would_notice_changes(Relation table, Snapshot snapshot)
{
	return snapshot->snapshot_type == SNAPSHOT_MVCC &&
		   (RelationNeedsWAL(table) || snapshot->curcid == FirstCommandId);
}

/* Make room for the page's answers.  Past work_mem, forget all the others. */
static void
add_page(LongChains *chains, BlockNumber block)
{
	bool found;

	/* Half, since the context's next block can be as large as all before it. */
	if (chains->memory != NULL &&
		MemoryContextMemAllocated(chains->memory, false) > (Size) work_mem * 1024 / 2)
		long_chains_free(chains);
	if (chains->memory == NULL)
	{
		chains->memory = AllocSetContextCreate(chains->parent, "thermos long chains",
											   ALLOCSET_DEFAULT_SIZES);
		chains->pages = walked_create(chains->memory, 16, NULL);
	}
	chains->block = block;
	chains->current = MemoryContextAlloc(chains->memory, sizeof(WalkedPage));
	walked_insert(chains->pages, block, &found)->page = chains->current;
}

/*
 * The scan has walked the chain at root.  It has held the buffer's lock since it asked
 * long_chains_recall(), which it does whenever there are pages.
 */
void
long_chains_note(LongChains *chains, Snapshot snapshot, Buffer buffer,
				 BlockNumber block, OffsetNumber root, OffsetNumber answer)
{
	Page page = BufferGetPage(buffer);

	Assert(buffer_is_locked(buffer));
	Assert(chains->pages == NULL || chains->block == block);

	if (!long_chains_are_current(chains, page))
	{
		if (!is_worth_remembering(chains, page, block, root) ||
			!would_notice_changes(chains->table, snapshot))
			return;
		if (chains->current == NULL)
			add_page(chains, block);
		*chains->current = (WalkedPage){.lsn = PageGetLSN(page)};
	}
	if (root <= MaxHeapTuplesPerPage)
		chains->current->answers[root] = answer;
}

void
long_chains_free(LongChains *chains)
{
	MemoryContextDelete(chains->memory);
	chains->memory = NULL;
	chains->pages = NULL;
	chains->current = NULL;
}
