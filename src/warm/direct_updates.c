/*
 * Passing marks on to the versions that C code writes with heap_update itself (D1).
 *
 * Extensions update their own tables with simple_heap_update or CatalogTupleUpdate, which
 * do not call the access method.  If such an update is HOT, its version joins the chain
 * with no mark, and a scan would return it through every stale entry.
 *
 * No hook sees that update, but PostgreSQL's statistics count it.  So a transaction that
 * has more updates counted than thermos made looks for their versions, and marks them
 * before it commits.  Until then no other transaction sees them, and the versions that
 * they replaced cannot be pruned, and still tell that the chain is suspect.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "catalog/pg_am_d.h"
#include "miscadmin.h"
#include "storage/smgr.h"
#include "utils/pgstat_internal.h"
#include "utils/syscache.h"

#include "common/asserts.h"
#include "common/state.h"
#include "common/table.h"
#include "compat/stats.h"
#include "warm/chain.h"
#include "warm/direct_updates.h"
#include "warm/marks.h"

#define RECENT_PAGES 64

/*
 * Where lookups have lately found rows, and so where an update is likely to be.  These are
 * only hints, checked when they are used, so all tables share them and nothing ends them.
 */
typedef struct RecentPage
{
	Oid table;
	BlockNumber block;
} RecentPage;

static RecentPage recent_pages[RECENT_PAGES];
static uint32 pages_noted = 0;

/*
 * This transaction's updates of the table that were not rolled back.  The count is too
 * high after a TRUNCATE in a subtransaction that is still open.
 */
static int64
updates_in_transaction(const PgStat_TableStatus *status)
{
	int64 count = 0;

	for (const PgStat_TableXactStatus *level = status->trans; level != NULL;
		 level = level->upper)
		count += level->tuples_updated;
	return count;
}

/* Thermos has just updated a row of the table: that update was not a direct one. */
void
direct_updates_discount(Relation table, bool was_hot)
{
	RelationState *state;
	int64 hot_updates;

	if (!pgstat_should_count_relation(table))
		return;
	state = relation_state(RelationGetRelid(table));
	hot_updates = compat_hot_updates(table->pgstat_info);
	if (!state->transaction.is_updated)
		state->transaction.has_direct_updates =
			updates_in_transaction(table->pgstat_info) != 1;
	else if (hot_updates != state->transaction.hot_updates + was_hot)
		state->transaction.has_direct_updates = true;
	state->transaction.is_updated = true;
	state->transaction.hot_updates = hot_updates;
}

static bool
counts_show_direct_updates(const PgStat_TableStatus *status)
{
	RelationState *state;

	if (status->trans == NULL)
		return false;
	state = relation_state_find(compat_counted_table(status));
	if (state == NULL || !state->transaction.is_updated)
		return updates_in_transaction(status) > 0;
	return state->transaction.has_direct_updates ||
		   compat_hot_updates(status) != state->transaction.hot_updates;
}

/* The rest of direct_updates_exist(), for a transaction that may have written the table. */
bool
direct_updates_are_counted(Relation table)
{
	return pgstat_should_count_relation(table) &&
		   counts_show_direct_updates(table->pgstat_info);
}

void
direct_updates_note_page(Relation table, BlockNumber block)
{
	recent_pages[pages_noted++ % RECENT_PAGES] =
		(RecentPage){RelationGetRelid(table), block};
}

/* Is the chain suspect, with a version that does not say so?  Under a share lock. */
static bool
lacks_marks(Page page, const WarmChain *chain)
{
	uint16 in_any = 0;
	uint16 in_all = WARM_MARKS;

	for (int i = 0; i < chain->length; i++)
	{
		uint16 suspicion =
			warm_suspicion(warm_header_at(page, chain->offsets[i])->t_infomask2);

		in_any |= suspicion;
		in_all &= suspicion;
	}
	return in_any != 0 && in_any != in_all;
}

/* How many of the chain's versions this transaction's updates wrote.  Under a share lock. */
static int
count_own_versions(Page page, const WarmChain *chain)
{
	int count = 0;

	for (int i = 0; i < chain->length; i++)
	{
		HeapTupleHeader version = warm_header_at(page, chain->offsets[i]);

		count +=
			(version->t_infomask & HEAP_UPDATED) != 0 &&
			!HeapTupleHeaderXminCommitted(version) &&
			TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(version));
	}
	return count;
}

/*
 * Mark the chain at root if this transaction has a version in it that lacks a mark.
 * Returns how many versions it has there.  The buffer is pinned and not locked.
 *
 * If there are any, we hold the row's lock, so nobody else changes its marks between
 * our look and the marking.
 */
static int
mark_own_chain(Relation table, Buffer buffer, OffsetNumber root)
{
	Page page = BufferGetPage(buffer);
	WarmChain chain;
	bool must_mark;
	int own;

	Assert(buffer_is_pinned_but_not_locked(buffer));

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	warm_chain_read(page, root, &chain);
	own = count_own_versions(page, &chain);
	must_mark = own > 0 && lacks_marks(page, &chain);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (must_mark)
		warm_mark_chain(table, buffer, root, WARM_SUSPECT);
	return own;
}

/* For a scan that is about to follow an entry.  The buffer is pinned and not locked. */
void
direct_updates_mark_chain(Relation table, Buffer buffer, OffsetNumber root)
{
	(void) mark_own_chain(table, buffer, root);
}

/* Returns how many versions this transaction's updates wrote on the page. */
static int
mark_page(Relation table, BlockNumber block, BufferAccessStrategy strategy)
{
	Buffer buffer =
		ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
	OffsetNumber last;
	int own = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	last = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	for (OffsetNumber root = FirstOffsetNumber; root <= last; root++)
		own += mark_own_chain(table, buffer, root);
	ReleaseBuffer(buffer);
	return own;
}

/* Mark the recent pages, latest first.  Did they have the wanted number of versions? */
static bool
recent_pages_have_all(Relation table, BlockNumber blocks, int64 wanted)
{
	BlockNumber seen[RECENT_PAGES];
	int seen_count = 0;

	for (uint32 age = 1; age <= RECENT_PAGES && wanted > 0; age++)
	{
		RecentPage page = recent_pages[(pages_noted - age) % RECENT_PAGES];
		bool skip = page.table != RelationGetRelid(table) || page.block >= blocks;

		for (int i = 0; i < seen_count && !skip; i++)
			skip = seen[i] == page.block;
		if (skip)
			continue;
		seen[seen_count++] = page.block;
		wanted -= mark_page(table, page.block, NULL);
	}
	return wanted <= 0;
}

/* Mark the pages that are not all-visible, until the wanted number of versions is met. */
static void
search_table(Relation table, BlockNumber blocks, int64 wanted)
{
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
	Buffer map = InvalidBuffer;

	for (BlockNumber block = 0; block < blocks && wanted > 0; block++)
	{
		int own;

		CHECK_FOR_INTERRUPTS();
		if (VM_ALL_VISIBLE(table, block, &map))
			continue;
		own = mark_page(table, block, strategy);
		if (own > 0)
			direct_updates_note_page(table, block);
		wanted -= own;
	}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	FreeAccessStrategy(strategy);
}

/*
 * Marks every version that needs it.  Each update wrote one version, so the search can
 * end when it has met as many as were counted.  No buffer lock may be held.
 */
void
direct_updates_mark_all(Relation table)
{
	BlockNumber blocks;
	int64 wanted;

	if (!direct_updates_exist(table))
		return;
	Assert(no_buffer_is_locked());
	wanted = updates_in_transaction(table->pgstat_info);
	blocks = RelationGetNumberOfBlocks(table);

	/* A version that did not fit on its row's page went here. */
	direct_updates_note_page(table, RelationGetTargetBlock(table));
	if (!recent_pages_have_all(table, blocks, wanted))
		search_table(table, blocks, wanted);
}

/* Spares opening the heap tables and catalogs that a transaction has updated. */
static bool
may_be_thermos_table(Oid table)
{
	HeapTuple row;
	bool may_be;

	if (table < FirstNormalObjectId)
		return false;
	row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	if (!HeapTupleIsValid(row))
		return false;
	may_be = ((Form_pg_class) GETSTRUCT(row))->relam != HEAP_TABLE_AM_OID;
	ReleaseSysCache(row);
	return may_be;
}

/* Takes the list of the tables that one level of the transaction has changed. */
static void
mark_tables(PgStat_TableXactStatus *changed)
{
	for (; changed != NULL; changed = changed->next)
	{
		Oid oid = compat_counted_table(changed->parent);
		Relation table;

		if (!counts_show_direct_updates(changed->parent) || !may_be_thermos_table(oid))
			continue;
		/* Code that treats a table as a catalog gives its lock up early. */
		table = try_relation_open(oid, AccessShareLock);
		if (table == NULL)
			continue;
		if (is_thermos_table(table))
			direct_updates_mark_all(table);
		relation_close(table, AccessShareLock);
	}
}

/* Before other processes can see the new versions: at the commit, or as workers start. */
void
direct_updates_mark_changed_tables(void)
{
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	for (const PgStat_SubXactStatus *level =
			 pgstat_get_xact_stack_level(GetCurrentTransactionNestLevel());
		 level != NULL; level = level->prev)
		mark_tables(level->first);
}
