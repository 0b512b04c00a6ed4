/*
 * What WARM has left in a table that heap would misread.
 */
#ifndef THERMOS_ADMIN_LEFTOVERS_H
#define THERMOS_ADMIN_LEFTOVERS_H

#include "storage/buf.h"
#include "utils/rel.h"

/*
 * For both, WARM is paused and ShareUpdateExclusiveLock keeps vacuum away.  A dead
 * item counts as a suspect.
 */
extern bool leftovers_has_suspects(Relation table, BufferAccessStrategy strategy);

/*
 * Has some suspect chain more entries in an index than its row needs?  A page
 * split can make this answer true wrongly, but nothing makes it answer false.
 */
extern bool leftovers_has_stale_entries(Relation table, BufferAccessStrategy strategy);

#endif
