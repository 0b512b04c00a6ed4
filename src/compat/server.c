/*
 * Refuse a server on which thermos could give a wrong answer.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "compat/layout.h"
#include "compat/server.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "thermos supports PostgreSQL 15 to 18"
#endif

/* Before these, a bitmap scan can return rows without reading the table. */
#if PG_VERSION_NUM < 160000
#define OLDEST_SAFE_MINOR 13
#elif PG_VERSION_NUM < 170000
#define OLDEST_SAFE_MINOR 9
#elif PG_VERSION_NUM < 180000
#define OLDEST_SAFE_MINOR 5
#else
#define OLDEST_SAFE_MINOR 0
#endif

static shmem_startup_hook_type next_startup_hook = NULL;
static bool is_probed = false;

/* Asks the running server, which may be older than the headers were. */
static void
check_version(void)
{
	int version = pg_strtoint32(GetConfigOption("server_version_num", false, false));

	if (version % 10000 < OLDEST_SAFE_MINOR)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("thermos is not safe on PostgreSQL %d.%d", version / 10000,
					version % 10000),
			 errdetail("Its bitmap scans can return rows without reading the table."),
			 errhint("Update the server to %d.%d or later.", version / 10000,
					 OLDEST_SAFE_MINOR)));
}

static void
refuse_any(const char *mismatch)
{
	if (mismatch != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("this build of thermos does not fit this server"),
			 errdetail(
				 "The server's %s is not as in PostgreSQL %s, for which thermos was built.",
				 mismatch, PG_VERSION),
			 errhint(
				 "Build thermos again with this server's pg_config, or update it.")));
}

static void
check_block_size(void)
{
	if (pg_strtoint32(GetConfigOption("block_size", false, false)) != BLCKSZ)
		refuse_any("block size");
}

/*
 * The server that the headers came from agrees with them, and there a probe could only
 * be wrong.  Sparing it makes sure that building again ends a refusal.
 */
static bool
must_probe(void)
{
#ifdef THERMOS_STOP_EVENTS
	return true;
#else
	Datum server = DirectFunctionCall1(pgsql_version, (Datum) 0);

	return strcmp(TextDatumGetCString(server), PG_VERSION_STR) != 0;
#endif
}

static void
check_new_shared_memory(void)
{
	refuse_any(compat_shared_layout_mismatch());
	if (next_startup_hook != NULL)
		next_startup_hook();
}

void
compat_check_server(void)
{
	check_version();
	check_block_size();
	is_probed = must_probe();
	if (!is_probed)
		return;
	refuse_any(compat_layout_mismatch());

	/* A library that is preloaded comes before shared memory. */
	if (process_shared_preload_libraries_in_progress)
	{
		next_startup_hook = shmem_startup_hook;
		shmem_startup_hook = check_new_shared_memory;
	}
	else
		refuse_any(compat_shared_layout_mismatch());
}

void
compat_check_backend(void)
{
	static bool passed = false;

	if (is_probed && !passed)
		refuse_any(compat_backend_layout_mismatch());
	passed = true;
}

void
compat_require_layout(const char *subject, bool agrees)
{
	if (is_probed && !agrees)
		refuse_any(subject);
}
