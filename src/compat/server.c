/*
 * Recognising a server on which thermos could give a wrong answer.
 */
#include "postgres.h"

#include "miscadmin.h"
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

static bool is_checked = false;
static bool is_too_old = false;
static const char *mismatch = NULL; /* what differs from the headers */

static int
server_setting(const char *name)
{
	return pg_strtoint32(GetConfigOption(name, false, false));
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

bool
compat_server_fits(void)
{
	if (unlikely(!is_checked))
	{
		Assert(IsUnderPostmaster || !IsPostmasterEnvironment);

		/* The running server may be older than the headers were. */
		is_too_old = server_setting("server_version_num") % 10000 < OLDEST_SAFE_MINOR;
		if (server_setting("block_size") != BLCKSZ)
			mismatch = "block size";
		else if (!is_too_old && must_probe())
			mismatch = compat_layout_mismatch();
		is_checked = true;
	}
	return !is_too_old && mismatch == NULL;
}

void
compat_report_misfit(int level, const char *message)
{
	const int major = PG_VERSION_NUM / 10000;

	Assert(is_too_old || mismatch != NULL);
	if (is_too_old)
		ereport(
			level,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("%s", message),
			 errdetail(
				 "Before PostgreSQL %d.%d, bitmap scans can return rows without reading the table.",
				 major, OLDEST_SAFE_MINOR),
			 errhint(
				 "Update the server to %d.%d or later, or give the tables back to heap with thermos_revert().",
				 major, OLDEST_SAFE_MINOR)));
	else
		ereport(
			level,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("%s", message),
			 errdetail(
				 "The server's %s is not as in PostgreSQL %s, for which thermos was built.",
				 mismatch, PG_VERSION),
			 errhint(
				 "Build thermos again with this server's pg_config, or give the tables back to heap with thermos_revert().")));
}

void
compat_require_fit(void)
{
	if (!compat_server_fits())
		compat_report_misfit(ERROR, "thermos tables cannot be used on this server");
}

void
compat_require_block_size(void)
{
	static bool passed = false;

	if (!passed && server_setting("block_size") != BLCKSZ)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("thermos was built for another block size"),
						errhint("Build thermos again with this server's pg_config.")));
	passed = true;
}
