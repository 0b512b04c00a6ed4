/*
 * What happens when the library loads.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "admin/drops.h"
#include "am/executor.h"
#include "am/handler.h"
#include "common/standby_exposure.h"
#include "common/stop_event.h"
#include "stats/counters.h"
#include "vacuum/vacuum.h"
#include "warm/warm.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	stop_event_init();
	counters_init();
	standby_exposure_init();
	warm_init();
	thermos_vacuum_init();
	handler_init();
	executor_init();
	drop_check_init();
	catalog_home_init();

	MarkGUCPrefixReserved("thermos");
}
