/*
 * The shared counts.
 *
 * A preloaded library keeps them in the server's own shared memory.  Otherwise
 * the first process to load it makes a dynamic segment, which lasts until the
 * server stops.
 *
 * A process looks for a table's slot once and remembers the number, so a plain
 * array of keys serves, and adding to a slot takes no lock.  No hook is sure to
 * see a DROP, so a slot is freed once PostgreSQL's own statistics, which do see
 * it, no longer know the table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/dsm.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "compat/shared_area.h"
#include "stats/slots.h"

#define FREE_KEY 0
#define SWEEP_INTERVAL_MS (60 * 1000)
#define DEFAULT_CAPACITY 10000

typedef struct SlotArray
{
	LWLock claim_lock; /* held to give a slot a key; freeing one needs no lock */
	int capacity;
	pg_atomic_uint32 high_water; /* no slot from here on was ever used */
	pg_atomic_uint64 swept_at;	 /* a TimestampTz */
	pg_atomic_uint32 sweep_left_room;
	pg_atomic_uint64 keys[FLEXIBLE_ARRAY_MEMBER]; /* the slots follow */
} SlotArray;

static int max_tables = DEFAULT_CAPACITY;
static SlotArray *array = NULL; /* stays NULL if there is no memory for it */

static uint64
key_of(Oid table)
{
	return ((uint64) MyDatabaseId << 32) | table;
}

static Slot *
slot_at(SlotArray *slots, int number)
{
	return (Slot *) &slots->keys[slots->capacity] + number;
}

static Size
array_size(void)
{
	return offsetof(SlotArray, keys) +
		   max_tables * (sizeof(pg_atomic_uint64) + sizeof(Slot));
}

static void
format_array(SlotArray *slots)
{
	LWLockInitialize(&slots->claim_lock, LWLockNewTrancheId());
	slots->capacity = max_tables;
	pg_atomic_init_u32(&slots->high_water, 0);
	pg_atomic_init_u64(&slots->swept_at, GetCurrentTimestamp());
	pg_atomic_init_u32(&slots->sweep_left_room, true);

	for (int number = 0; number < max_tables; number++)
	{
		Slot *slot = slot_at(slots, number);

		pg_atomic_init_u64(&slots->keys[number], FREE_KEY);
		pg_atomic_init_u64(&slot->since, 0);
		for (int counter = 0; counter < THERMOS_COUNTERS; counter++)
			pg_atomic_init_u64(&slot->counts[counter], 0);
	}
}

static void
use_array(SlotArray *slots)
{
	array = slots;
	LWLockRegisterTranche(array->claim_lock.tranche, "ThermosStatistics");
}

static void
attach_preloaded(void *memory, bool is_new)
{
	if (is_new)
		format_array(memory);
	use_array(memory);
}

/* The handle is small enough for the memory that the server keeps spare. */
static void
attach_dynamic(void)
{
	dsm_segment *segment;
	dsm_handle *handle;
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	handle = ShmemInitStruct("thermos statistics handle", sizeof(dsm_handle), &found);
	if (!found)
		*handle = DSM_HANDLE_INVALID;

	if (*handle == DSM_HANDLE_INVALID)
	{
		segment = dsm_create(array_size(), 0);
		format_array(dsm_segment_address(segment));
		dsm_pin_segment(segment);
		*handle = dsm_segment_handle(segment);
	}
	else
		segment = dsm_attach(*handle);
	LWLockRelease(AddinShmemInitLock);

	if (segment == NULL)
		return;
	dsm_pin_mapping(segment);
	use_array(dsm_segment_address(segment));
}

/*
 * A full /dev/shm must cost the statistics, not the tables.  All that such a
 * failure leaves behind is the lock, whose release expects interrupts held.
 */
static void
try_attach_dynamic(void)
{
	MemoryContext context = CurrentMemoryContext;
	uint32 holdoff = InterruptHoldoffCount;

	PG_TRY();
	{
		attach_dynamic();
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_INSUFFICIENT_RESOURCES)
			PG_RE_THROW();

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		InterruptHoldoffCount = holdoff + 1;
		LWLockRelease(AddinShmemInitLock);

		ereport(LOG, (errcode(error->sqlerrcode),
					  errmsg("thermos keeps no statistics for this session: %s",
							 error->message),
					  errhint("Add thermos to shared_preload_libraries.")));
		FreeErrorData(error);
	}
	PG_END_TRY();
}

void
slots_init(void)
{
	static SharedArea area = {
		.name = "ThermosStatistics", .size = array_size, .attach = attach_preloaded};

	if (!shared_area_request(&area))
	{
		try_attach_dynamic();
		return;
	}

	DefineCustomIntVariable(
		"thermos.stats_max_tables",
		"Number of tables, in all databases, that pg_stat_thermos can count for.", NULL,
		&max_tables, DEFAULT_CAPACITY, 1, 1000000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
}

static int
find_key(uint64 key, int limit)
{
	for (int number = 0; number < limit; number++)
		if (pg_atomic_read_u64(&array->keys[number]) == key)
			return number;
	return NO_SLOT;
}

static int
used_slots(void)
{
	return array == NULL ? 0 : (int) pg_atomic_read_u32(&array->high_water);
}

int
slots_find(Oid table)
{
	return find_key(key_of(table), used_slots());
}

/* NULL if the slot is not, or is no longer, that table's. */
Slot *
slots_get(int number, Oid table)
{
	if (number == NO_SLOT || pg_atomic_read_u64(&array->keys[number]) != key_of(table))
		return NULL;
	pg_read_barrier();
	return slot_at(array, number);
}

static void
clear_slot(int number)
{
	Slot *slot = slot_at(array, number);

	for (int counter = 0; counter < THERMOS_COUNTERS; counter++)
		pg_atomic_write_u64(&slot->counts[counter], 0);
	pg_atomic_write_u64(&slot->since, GetCurrentTimestamp());
}

/* InvalidOid stands for every table of this database. */
void
slots_reset(Oid table)
{
	for (int number = 0; number < used_slots(); number++)
	{
		uint64 key = pg_atomic_read_u64(&array->keys[number]);

		if (OidIsValid(table) ? key == key_of(table) : key >> 32 == MyDatabaseId)
			clear_slot(number);
	}
}

static bool
is_full(void)
{
	return find_key(FREE_KEY, array->capacity) == NO_SLOT;
}

static void
free_slots_of_dropped_tables(void)
{
	pg_atomic_write_u64(&array->swept_at, GetCurrentTimestamp());
	for (int number = 0; number < used_slots(); number++)
	{
		uint64 key = pg_atomic_read_u64(&array->keys[number]);

		if (key != FREE_KEY &&
			!pgstat_have_entry(PGSTAT_KIND_RELATION, (Oid) (key >> 32), (Oid) key))
			(void) pg_atomic_compare_exchange_u64(&array->keys[number], &key, FREE_KEY);
	}
	pg_atomic_write_u32(&array->sweep_left_room, !is_full());
}

/*
 * Sweeps now and then in any case, so that a table does not inherit the counts
 * of one that had its OID.  An array full of live tables is swept no oftener.
 */
bool
slots_have_room(void)
{
	if (array == NULL)
		return false;

	if (TimestampDifferenceExceeds((TimestampTz) pg_atomic_read_u64(&array->swept_at),
								   GetCurrentTimestamp(), SWEEP_INTERVAL_MS) ||
		(pg_atomic_read_u32(&array->sweep_left_room) && is_full()))
		free_slots_of_dropped_tables();

	return !is_full();
}

/* The table's slot, old or new; NO_SLOT if there is no room. */
int
slots_claim(Oid table)
{
	int number = slots_find(table);

	if (number != NO_SLOT || !slots_have_room())
		return number;

	LWLockAcquire(&array->claim_lock, LW_EXCLUSIVE);
	number = slots_find(table);
	if (number == NO_SLOT && (number = find_key(FREE_KEY, array->capacity)) != NO_SLOT)
	{
		clear_slot(number);
		pg_write_barrier();
		pg_atomic_write_u64(&array->keys[number], key_of(table));
		pg_atomic_write_u32(&array->high_water, Max(used_slots(), number + 1));
	}
	LWLockRelease(&array->claim_lock);
	return number;
}
