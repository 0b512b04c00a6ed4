/*
 * Giving a chain one more entry in an index.
 */
#include "postgres.h"

#include "storage/predicate.h"

#include "btree/probe.h"
#include "compat/btree.h"
#include "stale/before_split.h"
#include "stale/reuse_counts.h"
#include "update/insert.h"

static IndexTuple
form_tuple(WarmIndex *index, ItemPointer root)
{
	IndexTuple tuple = index_form_tuple(RelationGetDescr(index->relation),
										index->entry.values, index->entry.isnull);

	tuple->t_tid = *root;
	return tuple;
}

/* Compares two index tuples, which are never TOASTed, so a lock may be held. */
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

/* Has the chain an entry with an equal key and other bytes? */
bool
warm_place_is_taken(WarmTable *table, WarmIndex *index, ItemPointer root)
{
	IndexTuple tuple = form_tuple(index, root);
	BtreeProbe probe;
	bool taken;

	btree_probe(index->relation, table->relation, tuple, BT_READ, &probe);
	taken = found_other_bytes(index, &probe, tuple);
	btree_probe_end(index->relation, &probe);
	return taken;
}

/* Under the leaf's lock.  False if the insert is left to nbtree. */
static bool
settle_on_leaf(WarmTable *table, WarmIndex *index, BtreeProbe *probe, IndexTuple tuple)
{
	/* A reader of this key conflicts with us even if its entry is already there. */
	CheckForSerializableConflictIn(index->relation, NULL,
								   BufferGetBlockNumber(probe->leaf));

	if (probe->found == NULL)
		return btree_probe_insert(index->relation, probe, tuple);
	/* What was found may be compressed, and this too long.  nbtree then refuses it. */
	if (!compat_btree_item_fits(tuple))
		return false;
	if (reuse_count_is_wanted(index->relation))
		reuse_count_increment(index->relation, &tuple->t_tid);

	/* Splitting a posting list can give an entry that is needed a neighbour's bytes. */
	if (!probe->killed &&
		(index->deduplicates || !found_other_bytes(index, probe, tuple)))
		return true;

	/*
	 * The place was free when the update was planned, and the row is ours.  So this
	 * is from an update that has aborted since, and no snapshot ever needed it.
	 */
	return btree_probe_replace(index->relation, table->relation, probe, tuple);
}

/*
 * The new version is on its page and the chain is marked.  Nobody else can add an
 * entry for this chain until we finish, and nobody deletes one that the new version
 * matches, so what the probe finds stays true after the leaf is unlocked.
 */
void
warm_insert_entry(WarmTable *table, WarmIndex *index, ItemPointer root)
{
	IndexTuple tuple = form_tuple(index, root);
	BtreeProbe probe;
	FullLeaf *full = NULL;
	bool done;

	btree_probe(index->relation, table->relation, tuple, BT_WRITE, &probe);
	done = settle_on_leaf(table, index, &probe, tuple);
	if (!done && !btree_probe_has_room(&probe, tuple))
		full = stale_copy_full_leaf(probe.leaf);
	btree_probe_end(index->relation, &probe);

	if (full != NULL)
		stale_delete_before_split(table->relation, index->relation, full);
	if (!done)
		(void) _bt_doinsert(index->relation, tuple, UNIQUE_CHECK_NO, false,
							table->relation);
}
