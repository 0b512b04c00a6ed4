/*
 * Choosing a row's one entry in an index whose expressions follow a setting.
 *
 * A reader cannot tell which of a suspect chain's entries the writer made for a version,
 * since the writer may have had other settings.  Dropping all that differ would lose the
 * row, and keeping them all would return it twice.  So every scan with the same settings
 * makes the same choice: the entry that it computes if the index has that, and otherwise
 * the first one that could be the version's.
 */
#include "postgres.h"

#include "access/genam.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "btree/leaf.h"
#include "btree/probe.h"
#include "common/asserts.h"
#include "compat/btree.h"
#include "scan/entry_choice.h"

static bool
index_has_entry(const StaleTest *test, WarmEntry *entry, ItemPointer root)
{
	IndexTuple tuple =
		index_form_tuple(RelationGetDescr(test->index), entry->values, entry->isnull);
	BtreeProbe probe;
	bool found;

	tuple->t_tid = *root;
	btree_probe(test->index, test->table, tuple, BT_READ, &probe);
	found = probe.found != NULL;
	btree_probe_end(test->index, &probe);
	pfree(tuple);
	return found;
}

/* Makes a scan key of each leading column that no setting affects, and counts them. */
static int
make_leading_keys(const StaleTest *test, const WarmEntry *own, ScanKey keys)
{
	Relation index = test->index;
	int count = 0;

	for (; count < IndexRelationGetNumberOfKeyAttributes(index); count++)
	{
		Oid type = index->rd_opcintype[count];
		Oid equals = get_opfamily_member(index->rd_opfamily[count], type, type,
										 BTEqualStrategyNumber);

		if (warm_column_follows_settings(test->eval, count) || own->isnull[count] ||
			!OidIsValid(equals))
			break;
		ScanKeyEntryInitialize(&keys[count], 0, (AttrNumber) (count + 1),
							   BTEqualStrategyNumber, InvalidOid,
							   index->rd_indcollation[count], get_opcode(equals),
							   own->values[count]);
	}
	return count;
}

/* Of the chain's entries that could be the version's, is this the first in the index? */
static bool
is_first_candidate(const StaleTest *test, HeapTuple version, const WarmEntry *own,
				   IndexTuple entry, ItemPointer root)
{
	ScanKeyData keys[INDEX_MAX_KEYS];
	int key_count = make_leading_keys(test, own, keys);
	IndexScanDesc scan =
		compat_index_beginscan(test->table, test->index, SnapshotAny, key_count);
	bool is_first = true;

	scan->xs_want_itup = true;
	index_rescan(scan, keys, key_count, NULL, 0);
	while (index_getnext_tid(scan, ForwardScanDirection) != NULL)
	{
		WarmEntry candidate;

		CHECK_FOR_INTERRUPTS();
		if (!ItemPointerEquals(&scan->xs_heaptid, root))
			continue;
		warm_entry_of_index_tuple(test->index, scan->xs_itup, &candidate);
		if (warm_entry_surely_differs(test->eval, test->index, version, own,
									  &candidate))
			continue;
		is_first = leaf_same_key_bytes(scan->xs_itup, entry);
		break;
	}
	index_endscan(scan);
	return is_first;
}

bool
warm_entry_is_chosen(const StaleTest *test, HeapTuple version, WarmEntry *own,
					 IndexTuple entry, ItemPointer root)
{
	Assert(warm_entry_follows_settings(test->eval));
	Assert(no_buffer_is_locked());

	/* The query implies the predicate, so under these settings it does not want the row. */
	if (!own->present)
		return false;
	return !index_has_entry(test, own, root) &&
		   is_first_candidate(test, version, own, entry, root);
}
