/*
 * Letting the extension be created in pg_catalog.
 *
 * The server lets a view be moved to pg_catalog, but not be created there.  Once the
 * extension has moved there, a restore or pg_upgrade has to create pg_stat_thermos in
 * that schema.  Both create our C functions first, which loads the library, so this
 * hook is in place in time.
 */
#include "postgres.h"

#include "commands/extension.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/guc.h"

#include "admin/drops.h"

static ProcessUtility_hook_type next_utility;

static bool
installs_our_view(const Node *command)
{
	const RangeVar *view;

	if (!IsA(command, ViewStmt) || !(creating_extension || IsBinaryUpgrade))
		return false;
	view = ((const ViewStmt *) command)->view;
	return strcmp(view->relname, "pg_stat_thermos") == 0 && superuser();
}

static void
run_utility(PlannedStmt *statement, const char *text, bool is_read_only,
			ProcessUtilityContext context, ParamListInfo parameters,
			QueryEnvironment *environment, DestReceiver *receiver,
			QueryCompletion *completion)
{
	bool is_ours = installs_our_view(statement->utilityStmt);
	int settings_level = 0;

	if (is_ours)
	{
		settings_level = NewGUCNestLevel();
		(void) set_config_option("allow_system_table_mods", "on", PGC_SUSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	}
	next_utility(statement, text, is_read_only, context, parameters, environment,
				 receiver, completion);
	if (is_ours)
		AtEOXact_GUC(true, settings_level);
}

void
catalog_home_init(void)
{
	next_utility =
		ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = run_utility;
}
