/*
 * What happens when the library loads.
 */
#include "postgres.h"

#include "fmgr.h"

#include "admin/drops.h"
#include "am/callbacks.h"
#include "am/executor.h"
#include "am/handler.h"
#include "am/settings.h"
#include "build/swapped_files.h"
#include "build/workers.h"
#include "common/standby_exposure.h"
#include "freeze/compact.h"
#include "scan/wrap.h"
#include "settle/settle.h"
#include "stale/clean_indexes.h"
#include "stale/reuse_counts.h"
#include "stats/counters.h"
#include "update/narrow.h"
#include "update/table.h"
#include "warm/direct_updates.h"
#include "warm/vetting.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	settings_define();

	counters_init();
	standby_exposure_init();
	warm_vetting_init();
	warm_table_init();
	warm_narrow_init();
	warm_wrap_init();
	reuse_counts_init();
	clean_indexes_init();
	build_workers_init();
	direct_updates_init();
	swapped_files_init();
	compact_init();
	settle_init();
	callbacks_init();

	handler_init();
	executor_init();
	drop_check_init();
	catalog_home_init();
}
