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
#include "utils/lsyscache.h"

#include "common/asserts.h"
#include "common/state.h"
#include "compat/admin.h"
#include "warm/pause.h"

bool warm_updates = true;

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
	RelationState *state = relation_state(RelationGetRelid(table));

	Assert(no_buffer_is_locked());

	if (state->cached.is_unpaused)
		return false;

	/*
	 * The lock is tested last.  A catalog lookup after that could consume the invalidation
	 * of a pause that has just begun, and we would then remember the table as unpaused.
	 */
	if (warm_is_repack_copy(table->rd_rel) || pause_is_held(state->relid))
		return true;
	state->cached.is_unpaused = true;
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
