/*
 * The shared counts, in a dshash table.
 *
 * A preloaded library keeps the table in the server's own shared memory.  Otherwise the
 * first process that needs it makes a dynamic segment, which lasts until the server stops.
 * Either way all its memory is reserved at the start, so that a full /dev/shm cannot fail
 * the commit that adds a slot.
 *
 * No hook is sure to see a DROP, so a slot is freed once PostgreSQL's own statistics,
 * which do see it, no longer know the table.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/shared_area.h"
#include "compat/attempt.h"
#include "compat/stats.h"
#include "room/figures.h"
#include "stats/saved_slots.h"
#include "stats/slots.h"

#define SWEEP_INTERVAL_MS (60 * 1000)

/*
 * The allocator takes 64 kB for each size of object, and rounds each slot up.  The array
 * of buckets exists twice while it grows.
 */
#define FIXED_OVERHEAD ((Size) 768 * 1024)
#define OVERHEAD_PER_SLOT 200

/* The allocator's area follows this. */
typedef struct SlotsHeader
{
	int tranche;
	dshash_table_handle handle;
	uint32 capacity;
	pg_atomic_uint32 used;
	pg_atomic_uint64 swept_at; /* a TimestampTz */
	pg_atomic_uint32 sweep_left_room;
	RoomFigures room; /* a guest, which needs shared memory without preloading too */
} SlotsHeader;

int slots_capacity = SLOTS_DEFAULT_CAPACITY;
static SlotsHeader *header = NULL;
static dshash_table *slots = NULL; /* stays NULL if there is no memory for it */

static void *
area_after(SlotsHeader *shared)
{
	return (char *) shared + MAXALIGN(sizeof(SlotsHeader));
}

static Size
area_size(void)
{
	return FIXED_OVERHEAD + slots_capacity * (sizeof(Slot) + OVERHEAD_PER_SLOT);
}

static Size
shared_size(void)
{
	return MAXALIGN(sizeof(SlotsHeader)) + area_size();
}

static void
create_table(SlotsHeader *shared)
{
	int tranche = LWLockNewTrancheId();
	dshash_parameters parameters =
		compat_dshash_parameters(sizeof(SlotKey), sizeof(Slot), tranche);
	dsa_area *area =
		dsa_create_in_place(area_after(shared), area_size(), tranche, NULL);
	dshash_table *table;

	dsa_pin(area);
	dsa_set_size_limit(area, area_size());
	table = dshash_create(area, &parameters, NULL);

	memset(&shared->room, 0, sizeof(shared->room));
	shared->tranche = tranche;
	shared->handle = dshash_get_hash_table_handle(table);
	shared->capacity = slots_capacity;
	pg_atomic_init_u32(&shared->used, 0);
	pg_atomic_init_u64(&shared->swept_at, GetCurrentTimestamp());
	pg_atomic_init_u32(&shared->sweep_left_room, true);

	dshash_detach(table);
	dsa_detach(area);
}

/*
 * For the process that starts and stops the server.  It detaches again, so that its
 * children inherit nothing.
 */
static void
with_table(void (*work)(dshash_table *table, SavedSlots *saved), SavedSlots *saved)
{
	dshash_parameters parameters =
		compat_dshash_parameters(sizeof(SlotKey), sizeof(Slot), header->tranche);
	dsa_area *area = dsa_attach_in_place(area_after(header), NULL);
	dshash_table *table = dshash_attach(area, &parameters, header->handle, NULL);

	Assert(!IsUnderPostmaster);

	work(table, saved);
	dshash_detach(table);
	dsa_detach(area);
}

static void
save_slots(dshash_table *table, SavedSlots *saved)
{
	dshash_seq_status scan;
	Slot *slot;

	dshash_seq_init(&scan, table, false);
	while ((slot = dshash_seq_next(&scan)) != NULL)
		saved_slots_write(saved, slot);
	dshash_seq_term(&scan);
	saved_slots_finish(saved);
}

/* The capacity may have been lowered since they were saved. */
static void
restore_slots(dshash_table *table, SavedSlots *saved)
{
	Slot copy;
	bool found;

	while (saved_slots_read(saved, &copy))
		if (pg_atomic_read_u32(&header->used) < header->capacity)
		{
			Slot *slot = dshash_find_or_insert(table, &copy.key, &found);

			*slot = copy;
			dshash_release_lock(table, slot);
			pg_atomic_fetch_add_u32(&header->used, 1);
		}
}

static void
at_server_stop(int code, Datum unused)
{
	SavedSlots saved;

	if (saved_slots_create(&saved, sizeof(Slot)))
		with_table(save_slots, &saved);
}

static void
keep_across_restarts(void)
{
	SavedSlots saved;

	if (saved_slots_open(&saved, sizeof(Slot)))
		with_table(restore_slots, &saved);
	on_shmem_exit(at_server_stop, 0);
}

/* The segment is NULL if the table is in the server's own shared memory. */
static void
attach_table(SlotsHeader *shared, dsm_segment *segment)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	dshash_parameters parameters =
		compat_dshash_parameters(sizeof(SlotKey), sizeof(Slot), shared->tranche);
	dsa_area *area = dsa_attach_in_place(area_after(shared), segment);

	if (segment == NULL)
		on_shmem_exit(dsa_on_shmem_exit_release_in_place,
					  PointerGetDatum(area_after(shared)));
	dsa_pin_mapping(area);
	LWLockRegisterTranche(shared->tranche, "ThermosStatistics");
	slots = dshash_attach(area, &parameters, shared->handle, NULL);
	header = shared;
	room_figures_attach(&shared->room);
	MemoryContextSwitchTo(caller);
}

static void
at_server_start(void *memory, bool is_new)
{
	header = memory;
	if (is_new)
	{
		create_table(header);
		keep_across_restarts();
	}
	room_figures_attach(&header->room);
}

void
slots_attach_preloaded(void)
{
	if (slots == NULL && header != NULL)
		attach_table(header, NULL);
}

/*
 * Create or attach the dynamic segment.  Its handle is kept in the little shared memory
 * that the server has spare, as there is a registry of named segments only from 17 on.
 */
static void
attach_segment(void *unused)
{
	dsm_segment *segment;
	dsm_handle *handle;
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	handle = ShmemInitStruct("thermos statistics table", sizeof(dsm_handle), &found);
	if (!found)
		*handle = DSM_HANDLE_INVALID;

	if (*handle == DSM_HANDLE_INVALID)
	{
		segment = dsm_create(shared_size(), 0);
		create_table(dsm_segment_address(segment));
		dsm_pin_segment(segment);
		*handle = dsm_segment_handle(segment);
	}
	else
		segment = dsm_attach(*handle);
	LWLockRelease(AddinShmemInitLock);

	if (segment == NULL)
		return;
	attach_table(dsm_segment_address(segment), segment);
	dsm_pin_mapping(segment);
}

/* A full /dev/shm must cost the statistics, not the tables. */
void
slots_attach_dynamic(void)
{
	static bool has_failed = false;
	ErrorData *error;

	if (header != NULL || has_failed || !can_attempt())
		return;

	error = attempt(attach_segment, NULL);
	has_failed = header == NULL;
	if (error != NULL)
		ereport(LOG, (errcode(error->sqlerrcode),
					  errmsg("thermos keeps no statistics for this session: %s",
							 error->message),
					  errhint("Add thermos to shared_preload_libraries.")));
}

void
slots_init(void)
{
	static SharedArea area = {
		.name = "ThermosStatistics", .size = shared_size, .attach = at_server_start};

	if (shared_area_request(&area))
		return;
	/*
	 * A parallel worker loads its leader's libraries before it enters parallel mode, which
	 * is its last chance of a subtransaction.  Any other process may be in the middle of
	 * opening a table, and has to attach later.
	 */
	if (InitializingParallelWorker && IsTransactionState())
		slots_attach_dynamic();
}

Slot *
slots_find(Oid table)
{
	SlotKey key = {MyDatabaseId, table};

	return slots == NULL ? NULL : dshash_find(slots, &key, false);
}

void
slots_release(Slot *slot)
{
	dshash_release_lock(slots, slot);
}

static void
clear_slot(Slot *slot)
{
	for (int counter = 0; counter < THERMOS_COUNTERS; counter++)
		pg_atomic_init_u64(&slot->counts[counter], 0);
	pg_atomic_init_u64(&slot->since, GetCurrentTimestamp());
	slot->frozen_ahead = (FrozenAhead){0};
	SpinLockInit(&slot->frozen_ahead_lock);
}

void
slots_reset(Oid table)
{
	dshash_seq_status scan;
	Slot *slot;

	if (slots == NULL)
		return;

	dshash_seq_init(&scan, slots, true);
	while ((slot = dshash_seq_next(&scan)) != NULL)
		if (slot->key.database == MyDatabaseId &&
			(!OidIsValid(table) || slot->key.table == table))
			clear_slot(slot);
	dshash_seq_term(&scan);
}

static bool
is_full(void)
{
	return pg_atomic_read_u32(&header->used) >= header->capacity;
}

static void
free_slots_of_dropped_tables(void)
{
	dshash_seq_status scan;
	Slot *slot;

	pg_atomic_write_u64(&header->swept_at, GetCurrentTimestamp());
	dshash_seq_init(&scan, slots, true);
	while ((slot = dshash_seq_next(&scan)) != NULL)
	{
		if (pgstat_have_entry(PGSTAT_KIND_RELATION, slot->key.database,
							  slot->key.table))
			continue;
		dshash_delete_current(&scan);
		pg_atomic_fetch_sub_u32(&header->used, 1);
	}
	dshash_seq_term(&scan);
	pg_atomic_write_u32(&header->sweep_left_room, !is_full());
}

/*
 * Could another table get a slot?  Frees those of dropped tables first, if all are
 * taken.  The caller must hold no slot.
 *
 * It also sweeps once a minute in any case, so that a table does not inherit the counts
 * of one that had its OID.  While all slots belong to live tables it sweeps no more
 * often than that, so a table beyond the limit costs its commits only a failed lookup.
 */
bool
slots_have_room(void)
{
	if (slots == NULL)
		return false;

	if (TimestampDifferenceExceeds((TimestampTz) pg_atomic_read_u64(&header->swept_at),
								   GetCurrentTimestamp(), SWEEP_INTERVAL_MS) ||
		(pg_atomic_read_u32(&header->sweep_left_room) && is_full()))
		free_slots_of_dropped_tables();

	return !is_full();
}

Slot *
slots_claim(Oid table)
{
	SlotKey key = {MyDatabaseId, table};
	Slot *slot = slots_find(table);
	bool found;

	if (slot != NULL || !slots_have_room())
		return slot;

	slot = dshash_find_or_insert(slots, &key, &found);
	if (found)
		return slot;

	/* Another process may have taken the last place meanwhile. */
	if (pg_atomic_fetch_add_u32(&header->used, 1) >= header->capacity)
	{
		pg_atomic_fetch_sub_u32(&header->used, 1);
		dshash_delete_entry(slots, slot);
		return NULL;
	}
	clear_slot(slot);
	return slot;
}
