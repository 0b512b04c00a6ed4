/*
 * Giving a chain one more entry in a btree (W3).
 *
 * The entry may be there already, from an earlier version or from an update that rolled
 * back.  nbtree would take a second one, and scans would then return the row twice.  So
 * we descend to the entry's place ourselves, and insert only if it is absent.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "storage/predicate.h"

#include "btree/probe.h"
#include "common/asserts.h"
#include "compat/btree.h"
#include "stale/before_split.h"
#include "stale/reuse_counts.h"
#include "stats/savings.h"
#include "update/insert.h"

static IndexTuple
form_tuple(WarmIndex *index, ItemPointer root)
{
	IndexTuple tuple = index_form_tuple(RelationGetDescr(index->relation),
										index->entry.values, index->entry.isnull);

	Assert(index->entry.present);
	Assert(warm_index_allows_stale(index->relation));

	tuple->t_tid = *root;
	return tuple;
}

/*
 * Did the probe find an entry that is equal to tuple but not identical?  Index tuples
 * are never TOASTed, so this is safe under the leaf's lock.
 */
static bool
found_other_bytes(WarmIndex *index, const BtreeProbe *probe, IndexTuple tuple)
{
	WarmEntry found;
	WarmEntry wanted;

	if (probe->found == NULL || index->exact)
		return false;
	warm_entry_of_index_tuple(index->relation, probe->found, &found);
	warm_entry_of_index_tuple(index->relation, tuple, &wanted);
	return warm_entry_compare(index->eval, index->relation, &found, &wanted) !=
		   WARM_IDENTICAL;
}

/*
 * Does the chain have an entry with an equal key and other bytes?  A btree cannot hold
 * both, so the update must then take heap's path.  No buffer lock may be held.
 */
bool
warm_place_is_taken(WarmTable *table, WarmIndex *index, ItemPointer root)
{
	IndexTuple tuple = form_tuple(index, root);
	BtreeProbe probe;
	bool taken;

	Assert(no_buffer_is_locked());

	btree_probe(index->relation, table->relation, tuple, BT_READ, &probe);
	taken = found_other_bytes(index, &probe, tuple);
	btree_probe_end(index->relation, &probe);
	return taken;
}

/* Heap would have inserted without deleting.  To be safe, both records are charged. */
static bool
replace_entry(WarmTable *table, WarmIndex *index, BtreeProbe *probe, IndexTuple tuple)
{
	uint64 start = savings_wal_so_far();
	bool done = btree_probe_replace(index->relation, table->relation, probe, tuple);

	savings_charge(table->relation, start);
	return done;
}

/*
 * See to it that the probed leaf has the entry.  The caller holds the leaf's exclusive
 * lock.  Returns false if the insert is left to nbtree.
 */
static bool
insert_on_leaf(WarmTable *table, WarmIndex *index, BtreeProbe *probe, IndexTuple tuple)
{
	Assert(buffer_is_locked_exclusively(probe->leaf));

	/* A reader of this key conflicts with us even if its entry is already there. */
	CheckForSerializableConflictIn(index->relation, NULL,
								   BufferGetBlockNumber(probe->leaf));

	if (probe->found == NULL)
		return btree_probe_insert(index->relation, probe, tuple);
	/* The entry in place may be compressed and ours too long: let nbtree refuse it. */
	if (!compat_btree_item_fits(tuple))
		return false;
	/* Vacuum may have found the entry stale, and be about to delete it (W10). */
	if (reuse_count_is_wanted(index->relation))
		reuse_count_increment(index->relation, &tuple->t_tid);

	/*
	 * The entry in place serves, unless it is hinted dead or has other bytes.  Other
	 * bytes prove nothing where nbtree deduplicates: splitting a posting list can give
	 * an entry that is needed the bytes of its neighbour.
	 */
	if (!probe->killed &&
		(index->deduplicates || !found_other_bytes(index, probe, tuple)))
		return true;

	/*
	 * No such entry was here when the update was planned, and we have since locked the
	 * row.  So it is from an update that has aborted, and no snapshot needs it.
	 */
	return replace_entry(table, index, probe, tuple);
}

/*
 * Give the chain at root the new version's entry, unless it has it already.
 *
 * The caller has written the new version and marked the chain, and holds no buffer
 * lock.  Nobody else can add an entry for this chain until our transaction ends, and
 * nobody deletes one that the new version matches.  So what the probe finds stays true
 * after the leaf is unlocked.
 */
void
warm_insert_entry(WarmTable *table, WarmIndex *index, ItemPointer root)
{
	IndexTuple tuple = form_tuple(index, root);
	BtreeProbe probe;
	FullLeaf *full = NULL;
	bool done;

	Assert(no_buffer_is_locked());
	Assert(CheckRelationLockedByMe(index->relation, RowExclusiveLock, true));

	btree_probe(index->relation, table->relation, tuple, BT_WRITE, &probe);
	done = insert_on_leaf(table, index, &probe, tuple);
	if (!done && !btree_probe_has_room(&probe, tuple))
		full = stale_copy_full_leaf(probe.leaf);
	btree_probe_end(index->relation, &probe);

	if (full != NULL)
		stale_delete_before_split(table->relation, index->relation, full);
	if (!done)
		(void) _bt_doinsert(index->relation, tuple, UNIQUE_CHECK_NO, false,
							table->relation);
}
