/*
 * What thermos did to each table.
 */
#ifndef THERMOS_STATS_COUNTERS_H
#define THERMOS_STATS_COUNTERS_H

#include "utils/rel.h"

#include "stats/slots.h"

/*
 * Cheap enough for each row.  Reads no catalog, but may allocate, so not for
 * critical sections.
 */
extern void counters_add(Relation table, ThermosCounter counter, int64 amount);

/* For savings.c. */
extern void counters_add_frozen_ahead(Relation table, const FrozenAhead *pages);
extern void counters_add_vacuum(Relation table, const VacuumPass *vacuum);

/* Shows this process's counts to all, without waiting for its transaction's end. */
extern void counters_publish(void);
extern void counters_publish_pending(bool may_claim);

#endif
