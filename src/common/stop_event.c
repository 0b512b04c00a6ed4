/*
 * Stop events; see stop_event.h.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "common/stop_event.h"

#ifdef THERMOS_STOP_EVENTS

int thermos_round_pages = PG_INT32_MAX;

char *thermos_stop_at = NULL;

static bool
is_listed(const char *name)
{
	size_t length = strlen(name);

	for (const char *item = thermos_stop_at; *item != '\0'; item += strspn(item, ", "))
	{
		size_t item_length = strcspn(item, ", ");

		if (item_length == length && strncmp(item, name, length) == 0)
			return true;
		item += item_length;
	}
	return false;
}

void
stop_event_reached(const char *name)
{
	LOCKTAG tag;
	int64 key;

	if (!is_listed(name))
		return;

	/* The tag of pg_advisory_lock(bigint). */
	key = (int32) hash_bytes((const unsigned char *) name, (int) strlen(name));
	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (key >> 32), (uint32) key, 1);
	(void) LockAcquire(&tag, ShareLock, true, false);
	LockRelease(&tag, ShareLock, true);
}

#endif
