/*
 * The dead items of one round of vacuum.  Also keeps their columns of
 * pg_stat_progress_vacuum, which changed with their form.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/progress.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "compat/dead_set.h"

#if PG_VERSION_NUM >= 170000

struct DeadSet
{
	TidStore *store;
	VacDeadItemsInfo *info;
	ParallelVacuumState *parallel;
	Size bytes; /* asking a shared store takes a lock */
};

static void
report_size(DeadSet *set)
{
	const int columns[] = {PROGRESS_VACUUM_MAX_DEAD_TUPLE_BYTES,
						   PROGRESS_VACUUM_DEAD_TUPLE_BYTES,
						   PROGRESS_VACUUM_NUM_DEAD_ITEM_IDS};
	const int64 values[] = {(int64) set->info->max_bytes, (int64) set->bytes,
							set->info->num_items};

	pgstat_progress_update_multi_param(lengthof(columns), columns, values);
}

DeadSet *
dead_set_create(int kilobytes, BlockNumber table_pages)
{
	DeadSet *set = palloc0(sizeof(DeadSet));

	set->info = palloc0(sizeof(VacDeadItemsInfo));
	set->info->max_bytes = (Size) kilobytes * 1024;
	set->store = TidStoreCreateLocal(set->info->max_bytes, true);
	report_size(set);
	return set;
}

DeadSet *
dead_set_create_shared(int kilobytes, BlockNumber table_pages, Relation table,
					   Relation *indexes, int index_count, int workers, int log_level,
					   BufferAccessStrategy strategy, ParallelVacuumState **parallel)
{
	DeadSet *set;

	*parallel = parallel_vacuum_init(table, indexes, index_count, workers, kilobytes,
									 log_level, strategy);
	if (*parallel == NULL)
		return NULL;

	set = palloc0(sizeof(DeadSet));
	set->parallel = *parallel;
	set->store = parallel_vacuum_get_dead_items(set->parallel, &set->info);
	report_size(set);
	return set;
}

void
dead_set_add(DeadSet *set, BlockNumber block, OffsetNumber *offsets, int count)
{
	TidStoreSetBlockOffsets(set->store, block, offsets, count);
	set->info->num_items += count;
	set->bytes = TidStoreMemoryUsage(set->store);
	report_size(set);
}

void
dead_set_clear(DeadSet *set)
{
	if (set->parallel != NULL)
	{
		parallel_vacuum_reset_dead_items(set->parallel);
		set->store = parallel_vacuum_get_dead_items(set->parallel, &set->info);
	}
	else
	{
		TidStoreDestroy(set->store);
		set->store = TidStoreCreateLocal(set->info->max_bytes, true);
		set->info->num_items = 0;
	}
	set->bytes = 0;
}

int64
dead_set_count(const DeadSet *set)
{
	return set->info->num_items;
}

Size
dead_set_bytes(const DeadSet *set)
{
	return set->bytes;
}

bool
dead_set_has_room_for_page(const DeadSet *set)
{
	return true;
}

bool
dead_set_contains(ItemPointer tid, void *state)
{
	return TidStoreIsMember(((DeadSet *) state)->store, tid);
}

#else

struct DeadSet
{
	VacDeadItems *array;
};

static int
capacity_for(int kilobytes, BlockNumber table_pages)
{
	Size bytes = Min((Size) kilobytes * 1024, MaxAllocSize);
	uint64 affordable = MAXDEADITEMS(bytes);
	uint64 possible = ((uint64) table_pages + 1) * MaxHeapTuplesPerPage;

	return (int) Min(affordable, possible);
}

static DeadSet *
set_around(VacDeadItems *array)
{
	DeadSet *set = palloc(sizeof(DeadSet));

	set->array = array;
	pgstat_progress_update_param(PROGRESS_VACUUM_MAX_DEAD_TUPLES, array->max_items);
	return set;
}

DeadSet *
dead_set_create(int kilobytes, BlockNumber table_pages)
{
	int capacity = capacity_for(kilobytes, table_pages);
	VacDeadItems *array = palloc(vac_max_items_to_alloc_size(capacity));

	array->max_items = capacity;
	array->num_items = 0;
	return set_around(array);
}

DeadSet *
dead_set_create_shared(int kilobytes, BlockNumber table_pages, Relation table,
					   Relation *indexes, int index_count, int workers, int log_level,
					   BufferAccessStrategy strategy, ParallelVacuumState **parallel)
{
	*parallel =
		parallel_vacuum_init(table, indexes, index_count, workers,
							 capacity_for(kilobytes, table_pages), log_level, strategy);
	if (*parallel == NULL)
		return NULL;
	return set_around(parallel_vacuum_get_dead_items(*parallel));
}

void
dead_set_add(DeadSet *set, BlockNumber block, OffsetNumber *offsets, int count)
{
	VacDeadItems *array = set->array;
	ItemPointer end = &array->items[array->num_items];

	Assert(count <= array->max_items - array->num_items);
	for (int i = 0; i < count; i++)
		ItemPointerSet(&end[i], block, offsets[i]);
	array->num_items += count;
	pgstat_progress_update_param(PROGRESS_VACUUM_NUM_DEAD_TUPLES, array->num_items);
}

void
dead_set_clear(DeadSet *set)
{
	set->array->num_items = 0;
}

int64
dead_set_count(const DeadSet *set)
{
	return set->array->num_items;
}

Size
dead_set_bytes(const DeadSet *set)
{
	return set->array->num_items * sizeof(ItemPointerData);
}

bool
dead_set_has_room_for_page(const DeadSet *set)
{
	return set->array->max_items - set->array->num_items >= MaxHeapTuplesPerPage;
}

static inline uint64
sort_key(const ItemPointerData *tid)
{
	return (uint64) ItemPointerGetBlockNumberNoCheck(tid) << 16 | tid->ip_posid;
}

bool
dead_set_contains(ItemPointer tid, void *state)
{
	const VacDeadItems *array = ((DeadSet *) state)->array;
	const ItemPointerData *first = array->items;
	int count = array->num_items;
	uint64 key = sort_key(tid);

	if (count == 0 || key < sort_key(first) || key > sort_key(&first[count - 1]))
		return false;

	/* Close in on the last item that does not follow the key. */
	while (count > 1)
	{
		int half = count / 2;

		if (sort_key(&first[half]) <= key)
			first += half;
		count -= half;
	}
	return sort_key(first) == key;
}

#endif
