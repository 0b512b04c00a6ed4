/*
 * The second pass, and the indexes' own clean-up at the end.
 */
#ifndef THERMOS_VACUUM_INDEXES_H
#define THERMOS_VACUUM_INDEXES_H

#include "certify/certification.h"
#include "compat/dead_set.h"
#include "vacuum/run.h"

typedef struct IndexPass IndexPass;

extern IndexPass *indexes_begin(VacuumRun *vacuum, Certification *certification);
extern DeadSet *indexes_dead_items(const IndexPass *pass);
extern bool indexes_any_costly(const VacuumRun *vacuum);
extern bool indexes_have_work(const IndexPass *pass);
extern bool indexes_remove_entries(IndexPass *pass, Size spare_bytes);
extern void indexes_end_round(IndexPass *pass, bool is_last_round);
extern IndexBulkDeleteResult **indexes_close(IndexPass *pass, double rows);

#endif
