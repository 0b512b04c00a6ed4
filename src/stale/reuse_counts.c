/*
 * The shared reuse counts; see reuse_counts.h.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "common/hashfn.h"

#include "common/shared_area.h"
#include "stale/reuse_counts.h"

#define COUNTS (128 * 1024)

/* Every process of a server has these, or none has. */
static pg_atomic_uint32 *counts = NULL;

static Size
counts_size(void)
{
	return COUNTS * sizeof(pg_atomic_uint32);
}

static void
attach_counts(void *memory, bool is_new)
{
	counts = memory;
	for (int i = 0; is_new && i < COUNTS; i++)
		pg_atomic_init_u32(&counts[i], 0);
}

void
reuse_counts_init(void)
{
	static SharedArea area = {
		.name = "ThermosReuseCounts", .size = counts_size, .attach = attach_counts};

	(void) shared_area_request(&area);
}

bool
reuse_counts_exist(void)
{
	return counts != NULL;
}

/* The chains of one table page have neighbouring counts. */
static pg_atomic_uint32 *
count_of(Relation index, const ItemPointerData *root)
{
	uint32 page = murmurhash32(
		hash_combine(RelationGetRelid(index), ItemPointerGetBlockNumberNoCheck(root)));

	return &counts[(page + root->ip_posid) % COUNTS];
}

uint32
reuse_count_read(Relation index, const ItemPointerData *root)
{
	return counts != NULL ? pg_atomic_read_u32(count_of(index, root)) : 0;
}

/*
 * Is the index being vacuumed?  A sweep holds a cycle id throughout.  Counts are
 * shared, so counting for other indexes would only make vacuum test more entries
 * again.
 */
bool
reuse_count_is_wanted(Relation index)
{
	return counts != NULL && _bt_vacuum_cycleid(index) != 0;
}

void
reuse_count_increment(Relation index, const ItemPointerData *root)
{
	Assert(reuse_counts_exist());

	(void) pg_atomic_fetch_add_u32(count_of(index, root), 1);
}
