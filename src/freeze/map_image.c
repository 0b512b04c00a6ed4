/*
 * Logging a page of the visibility map that has no bits yet.
 *
 * The map's bits lie where a standard page has its hole, so PostgreSQL logs all of a map
 * page.  For a small table that image can be more WAL than all its rows.  But while no bit
 * is set, the hole is all zeros, and an image without it takes a few dozen bytes.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"

#include "common/asserts.h"
#include "freeze/map_format.h"
#include "freeze/map_image.h"

bool
map_page_has_bits(Page map)
{
	const char *bits = PageGetContents(map);

	for (Size i = 0; i < MAP_BYTES; i++)
		if (bits[i] != 0)
			return true;
	return false;
}

/*
 * Call before visibilitymap_set().  If its record would carry an image of an empty page
 * of the map, log the short image now, so that it needs none.
 */
void
map_image_shorten(Relation table, Buffer map)
{
	Page page = BufferGetPage(map);

	Assert(buffer_is_pinned_but_not_locked(map));

	if (!RelationNeedsWAL(table) || !fullPageWrites)
		return;
	LockBuffer(map, BUFFER_LOCK_EXCLUSIVE);
	if (PageGetLSN(page) <= GetRedoRecPtr() && !map_page_has_bits(page))
	{
		START_CRIT_SECTION();
		MarkBufferDirty(map);
		log_newpage_buffer(map, true);
		END_CRIT_SECTION();
	}
	LockBuffer(map, BUFFER_LOCK_UNLOCK);
}
