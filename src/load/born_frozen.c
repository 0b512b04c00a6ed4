/*
 * When rows may be frozen although nobody asked for it (L4).
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "commands/copyfrom_internal.h"
#include "tcop/pquery.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat/load.h"
#include "load/born_frozen.h"
#include "load/observers.h"
#include "load/settings.h"

typedef struct Truncation
{
	Oid table;
	Oid file_number;
} Truncation;

/* The tables that this transaction truncated, each with its empty file. */
static HTAB *truncations = NULL;

/* What was decided for the latest COPY. */
static struct
{
	SubTransactionId subxact;
	CommandId command;
	bool may_freeze;
} verdict;

void
born_frozen_note_new_file(Relation table, Oid file_number)
{
	Truncation *truncation;

	if (table->rd_createSubid == GetCurrentSubTransactionId())
		return;

	if (truncations == NULL)
	{
		HASHCTL layout = {.keysize = sizeof(Oid),
						  .entrysize = sizeof(Truncation),
						  .hcxt = TopTransactionContext};

		truncations = hash_create("thermos truncations", 16, &layout,
								  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	truncation = hash_search(truncations, &RelationGetRelid(table), HASH_ENTER, NULL);
	truncation->file_number = file_number;
}

/* CLUSTER and SET TABLESPACE make a new file too, but old snapshots can use it. */
static bool
file_began_empty(Relation table)
{
	Truncation *truncation;

	if (truncations == NULL)
		return false;
	truncation = hash_search(truncations, &RelationGetRelid(table), HASH_FIND, NULL);
	return truncation != NULL && truncation->file_number == table->rd_rel->relfilenode;
}

/* Frozen rows cannot be rolled back, so their file must go if the load fails. */
static bool
storage_is_new(Relation table)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	return table->rd_createSubid == current ||
		   (compat_file_subxact(table) == current && file_began_empty(table));
}

static bool
belongs_to_other_query(const SnapshotData *snapshot)
{
	/* A query registers its snapshot twice, and a transaction or a scan only once. */
	bool has_query = snapshot->active_count > 0 || snapshot->regd_count > 1;

	if (!has_query || snapshot == GetActiveSnapshot())
		return false;

	/* EXPLAIN ANALYZE keeps a snapshot only for its own output. */
	return ActivePortal == NULL || ActivePortal->strategy != PORTAL_UTIL_SELECT ||
		   snapshot != ActivePortal->holdSnapshot;
}

static bool
any_of_other_query(const pairingheap_node *node)
{
	for (; node != NULL; node = node->next_sibling)
		if (belongs_to_other_query(
				pairingheap_const_container(SnapshotData, ph_node, node)) ||
			any_of_other_query(node->first_child))
			return true;
	return false;
}

/*
 * Will a cursor, or a query that the load runs inside, go on with its own snapshot?
 *
 * Such a snapshot is registered.  PostgreSQL will only say whether more than one
 * is, which a load's own query and a repeatable read transaction already make
 * true.  But registered snapshots are linked to each other, so from one we can
 * reach all.  ThereAreNoReadyPortals() will not do: when it says no, it leaves a
 * hash scan open, for the error that it expects to clean up.
 */
static bool
other_query_is_open(void)
{
	Snapshot own = RegisterSnapshot(GetActiveSnapshot());
	const pairingheap_node *root = &own->ph_node;
	bool found;

	while (root->prev_or_parent != NULL)
		root = root->prev_or_parent;
	found = any_of_other_query(root);
	UnregisterSnapshot(own);
	return found;
}

/* A frozen row raises no conflict, so SERIALIZABLE could not keep its promise. */
static bool
session_allows_freezing(void)
{
	return !IsolationIsSerializable() && ActiveSnapshotSet() && !other_query_is_open();
}

/*
 * A replication slot's snapshot would see the rows through the parent, and its
 * stream would then deliver them again.
 */
static bool
is_decoded_child(Relation table)
{
	return RelationIsLogicallyLogged(table) && has_superclass(RelationGetRelid(table));
}

static bool
table_allows_freezing(Relation table)
{
	return thermos_freeze_on_load && storage_is_new(table) &&
		   !RelationIsUsedAsCatalogTable(table);
}

/* The caller must see to it that nothing reads the table during the load. */
bool
born_frozen_allowed(Relation table)
{
	return table_allows_freezing(table) && session_allows_freezing();
}

static bool
has_insert_trigger(Relation table)
{
	const TriggerDesc *triggers = table->trigdesc;

	return triggers != NULL &&
		   (triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
			triggers->trig_insert_before_statement ||
			triggers->trig_insert_after_statement);
}

/* Goes by pg_class alone, to lock no partition that the load would not. */
static bool
partitions_run_own_code(Relation parent)
{
	List *members = find_all_inheritors(RelationGetRelid(parent), NoLock, NULL);
	bool found = false;

	for (int i = 1; i < list_length(members) && !found; i++)
	{
		HeapTuple row =
			SearchSysCache1(RELOID, ObjectIdGetDatum(list_nth_oid(members, i)));
		Form_pg_class partition;

		if (!HeapTupleIsValid(row))
			continue;
		partition = (Form_pg_class) GETSTRUCT(row);
		found = partition->relhastriggers ||
				partition->relchecks > parent->rd_rel->relchecks;
		ReleaseSysCache(row);
	}
	list_free(members);
	return found;
}

static bool
copy_is_observed(CopyFromState copy)
{
	Relation target = copy->rel;

	return has_insert_trigger(target) || observer_in_checks(target, OBSERVER_ANY) ||
		   observer_in_columns(target, OBSERVER_ANY) ||
		   observer_in_expression(copy->whereClause, OBSERVER_ANY) ||
		   (target->rd_rel->relkind == RELKIND_PARTITIONED_TABLE &&
			partitions_run_own_code(target));
}

/* The table is the target of the COPY, or one of its partitions. */
bool
born_frozen_allowed_in_copy(Relation table, CopyFromState copy, CommandId command)
{
	if (!table_allows_freezing(table))
		return false;

	if (verdict.subxact != GetCurrentSubTransactionId() || verdict.command != command)
	{
		verdict.may_freeze = session_allows_freezing() && !copy_is_observed(copy);
		verdict.subxact = GetCurrentSubTransactionId();
		verdict.command = command;
	}
	return verdict.may_freeze && !is_decoded_child(table);
}

/* The memory goes with the transaction's. */
void
born_frozen_reset(void)
{
	truncations = NULL;
	verdict.subxact = InvalidSubTransactionId;
}
