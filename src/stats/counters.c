/*
 * This process's counts, which go to shared memory when its transaction ends.
 * As with PostgreSQL's n_tup_upd, work counts even if it is rolled back.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "pgstat.h"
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
	int64 counts[THERMOS_COUNTERS];
} Tally;

static dlist_head pending = DLIST_STATIC_INIT(pending);

static Tally *
begin_tally(Oid table)
{
	Tally *tally;

	slots_attach_preloaded();
	tally = MemoryContextAllocZero(TopMemoryContext, sizeof(Tally));
	tally->table = table;
	dlist_push_tail(&pending, &tally->pending_link);
	return tally;
}

void
counters_add(Relation table, ThermosCounter counter, int64 amount)
{
	/* A rewrite fills a transient table on behalf of the real one. */
	Oid counted = OidIsValid(table->rd_rel->relrewrite) ? table->rd_rel->relrewrite :
														  RelationGetRelid(table);
	RelationState *state;

	Assert(outside_critical_section());

	if (!pgstat_track_counts)
		return;
	state = relation_state(counted);
	if (state->tally == NULL)
		state->tally = begin_tally(counted);
	state->tally->counts[counter] += amount;
}

/* Without a slot, the counts are dropped. */
static void
publish(Tally *tally, Slot *slot)
{
	for (int counter = 0; counter < THERMOS_COUNTERS; counter++)
		if (slot != NULL && tally->counts[counter] != 0)
			pg_atomic_fetch_add_u64(&slot->counts[counter], tally->counts[counter]);
	relation_state(tally->table)->tally = NULL;
	dlist_delete(&tally->pending_link);
	pfree(tally);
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
