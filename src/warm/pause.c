/*
 * Pausing WARM updates on one table.
 *
 * thermos_revert cannot commit a flag to the catalog, so its pause is a lock
 * that it holds.  Writers test that lock, and remember finding it free until
 * the table's next invalidation, which the pause sends at once.
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "compat/lock.h"
#include "warm/pause.h"

bool warm_updates = true;

/* The OIDs of tables found not to be paused. */
static HTAB *unpaused = NULL;
static Oid latest_unpaused = InvalidOid;

static void
forget_table(Datum argument, Oid table)
{
	HASH_SEQ_STATUS scan;
	Oid *known;

	latest_unpaused = InvalidOid;
	if (OidIsValid(table))
	{
		hash_search(unpaused, &table, HASH_REMOVE, NULL);
		return;
	}

	hash_seq_init(&scan, unpaused);
	while ((known = hash_seq_search(&scan)) != NULL)
		hash_search(unpaused, known, HASH_REMOVE, NULL);
}

static void
start_remembering(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Oid)};

	unpaused =
		hash_create("thermos unpaused tables", 16, &control, HASH_ELEM | HASH_BLOBS);
	CacheRegisterRelcacheCallback(forget_table, (Datum) 0);
}

/* No access method has sub-objects, so nothing else uses this tag. */
static LOCKTAG
pause_tag(Oid table)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, AccessMethodRelationId, table, 1);
	return tag;
}

static bool
pause_is_held(Oid table)
{
	LOCKTAG tag = pause_tag(table);

	if (compat_lock_is_mine(&tag, ExclusiveLock))
		return true;
	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}

/*
 * pg_repack makes its copy with default_table_access_method, replays updates on it, and
 * then puts its files under the original.  If that is a heap table, WARM updates would
 * cost it a REINDEX under its exclusive lock (swapped_files.c).
 */
bool
warm_is_repack_copy(Form_pg_class table)
{
	char *schema;

	if (strncmp(NameStr(table->relname), "table_", strlen("table_")) != 0)
		return false;
	schema = get_namespace_name(table->relnamespace);
	return schema != NULL && strcmp(schema, "repack") == 0;
}

bool
warm_is_paused(Relation table)
{
	Oid oid = RelationGetRelid(table);

	if (oid == latest_unpaused)
		return false;
	if (unpaused == NULL)
		start_remembering();

	if (hash_search(unpaused, &oid, HASH_FIND, NULL) == NULL)
	{
		/* No invalidation may be read between testing the lock and remembering. */
		if (warm_is_repack_copy(table->rd_rel) || pause_is_held(oid))
			return true;
		hash_search(unpaused, &oid, HASH_ENTER, NULL);
	}
	latest_unpaused = oid;
	return false;
}

void
warm_pause(Oid table)
{
	LOCKTAG tag = pause_tag(table);
	SharedInvalidationMessage message = {
		.rc = {.id = SHAREDINVALRELCACHE_ID, .dbId = MyDatabaseId, .relId = table}};

	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	SendSharedInvalidMessages(&message, 1);
}
