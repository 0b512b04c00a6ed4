/*
 * This process's counts, which go to shared memory when its transaction ends.
 * As with PostgreSQL's n_tup_upd, work counts even if it is rolled back.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "common/asserts.h"
#include "common/state.h"
#include "stats/counters.h"
#include "stats/slots.h"

/* A table's counts that are not yet published.  Its RelationState points here. */
typedef struct Tally
{
	Oid table;
	dlist_node pending_link;
	uint32
		used_counters; /* a bit for each, as most transactions use only two or three */
	int64 counts[THERMOS_COUNTERS];
	FrozenAhead frozen_ahead;
	VacuumPass vacuum;
} Tally;

StaticAssertDecl(THERMOS_COUNTERS <= 32, "each counter needs a bit in used_counters");

static dlist_head pending = DLIST_STATIC_INIT(pending);

/* Kept from the last transaction, so that one of a single row need not allocate. */
static Tally *spare = NULL;

static Tally *
begin_tally(Oid table)
{
	Tally *tally;

	slots_attach_preloaded();
	tally = spare != NULL ? spare : MemoryContextAlloc(TopMemoryContext, sizeof(Tally));
	spare = NULL;
	*tally = (Tally){.table = table};
	dlist_push_tail(&pending, &tally->pending_link);
	return tally;
}

static inline Tally *
tally_of(Relation table)
{
	/* A rewrite fills a transient table on behalf of the real one. */
	Oid counted = OidIsValid(table->rd_rel->relrewrite) ? table->rd_rel->relrewrite :
														  RelationGetRelid(table);
	RelationState *state = relation_state(counted);

	Assert(outside_critical_section());

	if (state->tally == NULL)
		state->tally = begin_tally(counted);
	return state->tally;
}

static inline void
add_to_tally(Tally *tally, ThermosCounter counter, int64 amount)
{
	tally->used_counters |= 1U << counter;
	tally->counts[counter] += amount;
}

void
counters_add(Relation table, ThermosCounter counter, int64 amount)
{
	if (pgstat_track_counts)
		add_to_tally(tally_of(table), counter, amount);
}

void
counters_add_frozen_ahead(Relation table, const FrozenAhead *pages)
{
	if (pgstat_track_counts)
		frozen_ahead_add(&tally_of(table)->frozen_ahead, pages);
}

void
counters_add_vacuum(Relation table, const VacuumPass *vacuum)
{
	if (pgstat_track_counts)
		tally_of(table)->vacuum = *vacuum;
}

static void
publish_freezing(Tally *tally, Slot *slot)
{
	SpinLockAcquire(&slot->frozen_ahead_lock);
	if (tally->frozen_ahead.pages > 0)
		frozen_ahead_add(&slot->frozen_ahead, &tally->frozen_ahead);
	if (!XLogRecPtrIsInvalid(tally->vacuum.redo))
		add_to_tally(tally, COUNT_WAL_BYTES_SAVED,
					 frozen_ahead_redeem(&slot->frozen_ahead, &tally->vacuum));
	SpinLockRelease(&slot->frozen_ahead_lock);
}

/* Without a slot, the counts are dropped. */
static void
publish(Tally *tally, Slot *slot)
{
	if (slot != NULL)
	{
		if (tally->frozen_ahead.pages > 0 || !XLogRecPtrIsInvalid(tally->vacuum.redo))
			publish_freezing(tally, slot);
		for (uint32 left = tally->used_counters; left != 0; left &= left - 1)
		{
			int counter = pg_rightmost_one_pos32(left);

			pg_atomic_fetch_add_u64(&slot->counts[counter], tally->counts[counter]);
		}
	}
	relation_state(tally->table)->tally = NULL;
	dlist_delete(&tally->pending_link);
	if (spare != NULL)
		pfree(spare);
	spare = tally;
}

/*
 * Claiming a slot in shared memory can fail, which is not allowed once the transaction has
 * committed or aborted.  Without may_claim, counts that need a new slot stay pending until
 * a later transaction commits.
 */
void
counters_publish_pending(bool may_claim)
{
	dlist_mutable_iter iterator;

	if (may_claim && !dlist_is_empty(&pending))
		slots_attach_dynamic();
	dlist_foreach_modify(iterator, &pending)
	{
		Tally *tally = dlist_container(Tally, pending_link, iterator.cur);
		Slot *slot = may_claim ? slots_claim(tally->table) : slots_find(tally->table);

		if (may_claim || slot != NULL)
			publish(tally, slot);
		if (slot != NULL)
			slots_release(slot);
	}
}

void
counters_publish(void)
{
	slots_attach_preloaded();
	slots_attach_dynamic();
	counters_publish_pending(true);
}
