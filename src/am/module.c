/*
 * What happens when the library loads.
 */
#include "postgres.h"

#include "fmgr.h"

#include "admin/drops.h"
#include "am/events.h"
#include "am/executor.h"
#include "am/handler.h"
#include "am/settings.h"
#include "build/workers.h"
#include "common/standby_exposure.h"
#include "freeze/compact.h"
#include "settle/settle.h"
#include "sorted/utility.h"
#include "stale/clean_indexes.h"
#include "stale/reuse_counts.h"
#include "stats/slots.h"
#include "update/table.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	settings_define();

	slots_init();
	standby_exposure_init();
	warm_table_init();
	reuse_counts_init();
	clean_indexes_init();
	build_workers_init();
	compact_init();
	settle_init();
	events_init();

	handler_init();
	executor_init();
	drop_check_init();
	catalog_home_init();
	sorted_utility_init();
}
