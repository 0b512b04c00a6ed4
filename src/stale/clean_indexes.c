/*
 * The shared record of clean indexes; see clean_indexes.h.
 *
 * A writer sets its index's flag, and takes no lock.  Vacuum clears the flag.  A
 * writer that set it, or found it set, may still be running then, and will not set it
 * again.  So vacuum notes the next transaction id, and the index counts as tracked
 * only when all older transactions have ended.
 *
 * Indexes that hash to one slot share its flag.  A vacuum that clears it therefore
 * takes the slot over, and what was known of the other index is forgotten.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/syscache.h"

#include "common/shared_area.h"
#include "stale/clean_indexes.h"

#define SLOTS 16384

/* A copy of a database can be given a dropped one's OID, and so its indexes' names. */
typedef struct IndexIdentity
{
	Oid database;
	TransactionId database_xmin;
	Oid index;
	Oid file;
} IndexIdentity;

typedef struct Slot
{
	pg_atomic_uint32 has_changed;

	/* Under the lock. */
	bool is_clean;
	IndexIdentity owner;
	FullTransactionId tracked_from;
} Slot;

static Slot *slots = NULL;

static Size
slots_size(void)
{
	return SLOTS * sizeof(Slot);
}

static void
attach_slots(void *memory, bool is_new)
{
	slots = memory;
	for (int i = 0; is_new && i < SLOTS; i++)
		pg_atomic_init_u32(&slots[i].has_changed, false);
}

static SharedArea area = {
	.name = "ThermosCleanIndexes", .size = slots_size, .attach = attach_slots};

void
clean_indexes_init(void)
{
	(void) shared_area_request(&area);
}

/*
 * The entries are in the file, and ALTER COLUMN TYPE can lend that to another index
 * until it rolls back.  A table's files mostly have neighbouring numbers.
 */
static Slot *
slot_of(Relation index)
{
	return &slots[(murmurhash32(MyDatabaseId) + index->rd_rel->relfilenode) % SLOTS];
}

/* Reading first keeps the cache line shared among the writers. */
void
clean_index_note_change(Relation index)
{
	Assert(TransactionIdIsValid(GetTopTransactionIdIfAny()));

	if (slots != NULL && !pg_atomic_read_u32(&slot_of(index)->has_changed))
		(void) pg_atomic_exchange_u32(&slot_of(index)->has_changed, true);
}

static IndexIdentity
identity_of(Relation index)
{
	HeapTuple database = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	IndexIdentity identity = {.database = MyDatabaseId,
							  .index = RelationGetRelid(index),
							  .file = index->rd_rel->relfilenode};

	if (!HeapTupleIsValid(database))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	identity.database_xmin = HeapTupleHeaderGetRawXmin(database->t_data);
	ReleaseSysCache(database);
	return identity;
}

static bool
is_owner(const Slot *slot, const IndexIdentity *identity)
{
	return memcmp(&slot->owner, identity, sizeof(IndexIdentity)) == 0;
}

/*
 * Have all transactions older than before ended?  A slot can wait for longer than 32
 * bits can count, so this compares ages in 64.
 */
static bool
all_have_ended(FullTransactionId before, TransactionId oldest_xmin)
{
	FullTransactionId next = ReadNextFullTransactionId();
	uint32 horizon_age = XidFromFullTransactionId(next) - oldest_xmin;

	return U64FromFullTransactionId(next) - U64FromFullTransactionId(before) >=
		   horizon_age;
}

IndexCleanness
clean_index_ask(Relation index, TransactionId oldest_xmin)
{
	IndexCleanness cleanness = INDEX_UNTRACKED;
	IndexIdentity identity;
	Slot *slot;

	if (slots == NULL)
		return cleanness;
	identity = identity_of(index);
	slot = slot_of(index);

	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	if (pg_atomic_exchange_u32(&slot->has_changed, false) || !is_owner(slot, &identity))
	{
		slot->is_clean = false;
		slot->owner = identity;
		slot->tracked_from = ReadNextFullTransactionId();
	}
	if (slot->is_clean)
		cleanness = INDEX_CLEAN;
	else if (all_have_ended(slot->tracked_from, oldest_xmin))
		cleanness = INDEX_TRACKED;
	LWLockRelease(area.lock);
	return cleanness;
}

/* A flag raised meanwhile stays so, for the next vacuum to find. */
void
clean_index_declare_clean(Relation index)
{
	IndexIdentity identity = identity_of(index);
	Slot *slot = slot_of(index);

	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	if (is_owner(slot, &identity))
		slot->is_clean = true;
	LWLockRelease(area.lock);
}
