/*
 * Whether a record with a conflict horizon could cancel some standby's query.
 *
 * Thermos can freeze rows and delete stale entries long before vacuum would.  Replay of
 * either cancels the snapshots that are older, unless their standby has reported them
 * with hot_standby_feedback.  Such early work therefore asks here first.
 */
#ifndef THERMOS_COMMON_STANDBY_EXPOSURE_H
#define THERMOS_COMMON_STANDBY_EXPOSURE_H

#include "utils/rel.h"

extern bool protect_standbys;

extern void standby_exposure_init(void);

/*
 * May a standby replay this table's records, now or later, with snapshots that this
 * server does not know of?  Only for a primary.
 */
extern bool standby_is_exposed(Relation table);

#endif
