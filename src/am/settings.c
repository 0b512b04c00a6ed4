/*
 * The definition of every setting.  Each variable is with the module that obeys it.
 */
#include "postgres.h"

#include "access/rmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "am/settings.h"
#include "common/standby_exposure.h"
#include "common/stop_event.h"
#include "freeze/compact.h"
#include "freeze/freeze.h"
#include "load/born_frozen.h"
#include "load/page_builder.h"
#include "room/figures.h"
#include "settle/settle.h"
#include "sorted/rows.h"
#include "stats/slots.h"
#include "values/keep.h"
#include "warm/index_rules.h"
#include "warm/pause.h"

static bool
check_manager(int *id, void **extra, GucSource source)
{
	if (*id == 0 || RmgrIdIsCustom(*id))
		return true;
	GUC_check_errdetail("It must be 0, or between %d and %d.", RM_MIN_CUSTOM_ID,
						RM_MAX_CUSTOM_ID);
	return false;
}

static bool
check_compact_freeze(bool *on, void **extra, GucSource source)
{
	if (!*on || record_manager != 0)
		return true;
	GUC_check_errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE);
	GUC_check_errmsg("this server could not replay what thermos.compact_freeze writes");
	GUC_check_errhint(
		"Add thermos to shared_preload_libraries, with a "
		"thermos.wal_resource_id other than 0, here and on every standby.");
	return false;
}

/* PostgreSQL lets only a preloaded library define a setting that needs a restart. */
static void
define_server_settings(void)
{
	record_manager = RM_EXPERIMENTAL_ID;
	DefineCustomIntVariable(
		"thermos.wal_resource_id",
		"Resource manager ID of the records that thermos.compact_freeze writes.",
		"Every server that replays this WAL needs the same.  0 claims no ID.",
		&record_manager, RM_EXPERIMENTAL_ID, 0, RM_MAX_CUSTOM_ID, PGC_POSTMASTER, 0,
		check_manager, NULL, NULL);
	DefineCustomIntVariable(
		"thermos.stats_max_tables",
		"Number of tables, in all databases, that pg_stat_thermos can count for.", NULL,
		&slots_capacity, SLOTS_DEFAULT_CAPACITY, 1, 1000000, PGC_POSTMASTER, 0, NULL,
		NULL, NULL);
}

void
settings_define(void)
{
	/* The check of thermos.compact_freeze needs the resource manager's ID. */
	if (process_shared_preload_libraries_in_progress)
		define_server_settings();

	DefineCustomBoolVariable(
		"thermos.warm_updates",
		"Adds entries only to the indexes whose keys an update changes.", NULL,
		&warm_updates, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"thermos.make_room", "Keeps room on the pages whose rows are being updated.",
		"A table with a fillfactor of its own obeys that instead.", &thermos_make_room,
		true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"thermos.trust_index_functions",
		"Lets WARM updates change entries that functions other than built-in ones compute.",
		"Each such function must give one result whatever the role and settings, be "
		"safe in parallel workers, and need no search_path.",
		&warm_trust_index_functions, false, PGC_SUSET, 0, NULL, NULL, NULL);

	DefineCustomBoolVariable(
		"thermos.sort_index_writes",
		"Sorts the index entries of large statements, and writes them a leaf at a time.",
		NULL, &sort_index_writes, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"thermos.keep_large_values",
		"Keeps the large values that an update writes back unchanged.", NULL,
		&keep_large_values, true, PGC_USERSET, 0, NULL, NULL, NULL);

	DefineCustomBoolVariable(
		"thermos.batch_loads", "Writes loads into thermos tables a page at a time.",
		NULL, &thermos_batch_loads, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("thermos.freeze_on_load",
							 "Freezes rows that are loaded into a new thermos table.",
							 "COPY FREEZE freezes them whatever this says.",
							 &thermos_freeze_on_load, true, PGC_USERSET, 0, NULL, NULL,
							 NULL);

	DefineCustomBoolVariable(
		"thermos.eager_freeze",
		"Makes vacuum freeze the pages that it sets all-visible.",
		"It does so only where that adds no page image to the WAL.",
		&thermos_eager_freeze, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"thermos.compact_freeze", "Lets vacuum freeze pages without logging images.",
		"Every server that replays this WAL then has to preload thermos.",
		&compact_freeze, false, PGC_SUSET, 0, check_compact_freeze, NULL, NULL);
	DefineCustomBoolVariable(
		"thermos.settle", "Has a worker freeze the pages that inserts fill.",
		"It takes effect only if thermos is in shared_preload_libraries.",
		&thermos_settle, true, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("thermos.settle_delay",
							"Time from a commit until its pages are settled.", NULL,
							&thermos_settle_delay, 1000, 0, 24 * 60 * 60 * 1000,
							PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"thermos.protect_standbys",
		"Leaves to vacuum the work that could cancel a standby's queries.",
		"Turn it off if every standby has hot_standby_feedback, or runs no queries.",
		&protect_standbys, true, PGC_SUSET, 0, NULL, NULL, NULL);

#ifdef THERMOS_STOP_EVENTS
	DefineCustomStringVariable(
		"thermos.stop_at", "Stop events at which this process waits.", NULL,
		&thermos_stop_at, "", PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomIntVariable("thermos.round_pages",
							"Pages that a round of vacuum may gather.", NULL,
							&thermos_round_pages, PG_INT32_MAX, 1, PG_INT32_MAX,
							PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomIntVariable("thermos.hold_after_rows",
							"Rows of a statement whose index entries are not held.",
							NULL, &hold_after_rows, hold_after_rows, 0, PG_INT32_MAX,
							PGC_USERSET, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
#endif

	MarkGUCPrefixReserved("thermos");
}
