/*
 * This process's counts, which go to shared memory when its transaction ends.
 * As with PostgreSQL's n_tup_upd, work counts even if it is rolled back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "pgstat.h"
#include "utils/hsearch.h"

#include "stats/counters.h"
#include "stats/slots.h"

/* Bounds the memory of a session that makes temporary tables without end. */
#define MAX_IDLE_TALLIES 4096

typedef struct Tally
{
	Oid table; /* the hash key */
	bool is_pending;
	dlist_node pending_link;
	int64 counts[THERMOS_COUNTERS];
} Tally;

static HTAB *tallies = NULL;
static dlist_head pending = DLIST_STATIC_INIT(pending);
static Tally *latest = NULL; /* if set, it is pending */

static Tally *
pending_tally(Oid table)
{
	Tally *tally;
	bool found;

	if (tallies == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Tally)};

		slots_attach_preloaded();
		tallies = hash_create("thermos counts", 16, &control, HASH_ELEM | HASH_BLOBS);
	}

	tally = hash_search(tallies, &table, HASH_ENTER, &found);
	if (!found)
		*tally = (Tally){.table = table};
	if (!tally->is_pending)
		dlist_push_tail(&pending, &tally->pending_link);
	tally->is_pending = true;
	return tally;
}

void
counters_add(Relation table, ThermosCounter counter, int64 amount)
{
	/* A rewrite fills a transient table on behalf of the real one. */
	Oid counted = OidIsValid(table->rd_rel->relrewrite) ? table->rd_rel->relrewrite :
														  RelationGetRelid(table);

	if (!pgstat_track_counts)
		return;
	if (latest == NULL || latest->table != counted)
		latest = pending_tally(counted);
	latest->counts[counter] += amount;
}

/* Without a slot, the counts are dropped. */
static void
publish(Tally *tally, Slot *slot)
{
	for (int counter = 0; counter < THERMOS_COUNTERS; counter++)
	{
		if (slot != NULL && tally->counts[counter] != 0)
			pg_atomic_fetch_add_u64(&slot->counts[counter], tally->counts[counter]);
		tally->counts[counter] = 0;
	}
	tally->is_pending = false;
	dlist_delete(&tally->pending_link);
}

/*
 * Claiming a slot can fail, which an abort must not.  Counts that need one then
 * wait for the next transaction.
 */
static void
publish_pending(bool may_claim)
{
	dlist_mutable_iter iterator;

	if (may_claim)
		slots_attach_dynamic();
	latest = NULL;
	dlist_foreach_modify(iterator, &pending)
	{
		Tally *tally = dlist_container(Tally, pending_link, iterator.cur);
		Slot *slot = may_claim ? slots_claim(tally->table) : slots_find(tally->table);

		if (may_claim || slot != NULL)
			publish(tally, slot);
		if (slot != NULL)
			slots_release(slot);
	}

	if (dlist_is_empty(&pending) && hash_get_num_entries(tallies) > MAX_IDLE_TALLIES)
	{
		hash_destroy(tallies);
		tallies = NULL;
	}
}

void
counters_publish(void)
{
	slots_attach_preloaded();
	slots_attach_dynamic();
	if (!dlist_is_empty(&pending))
		publish_pending(true);
}

static void
at_transaction_end(XactEvent event, void *argument)
{
	if (dlist_is_empty(&pending))
		return;

	publish_pending(event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE ||
					event == XACT_EVENT_PARALLEL_PRE_COMMIT);
}

void
counters_init(void)
{
	slots_init();
	RegisterXactCallback(at_transaction_end, NULL);
}
