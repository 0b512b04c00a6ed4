/*
 * Running a table owner's code for somebody else.
 *
 * A scan of a heap table never runs its index's expressions, so a reader must
 * neither lend them its rights nor need the right to execute them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "warm/rights.h"

/*
 * Switch to the owner until warm_restore_rights.  After an error, the abort switches
 * back.
 *
 * If user-defined code is to run, this also fixes search_path, so that the caller's
 * cannot choose what runs as the owner.
 */
void
warm_become_owner(Oid owner, bool runs_user_code, SavedRights *saved)
{
	GetUserIdAndSecContext(&saved->user, &saved->security_context);
	saved->settings_level = 0;
	SetUserIdAndSecContext(owner,
						   saved->security_context | SECURITY_RESTRICTED_OPERATION);

	if (!runs_user_code)
		return;
	saved->settings_level = NewGUCNestLevel();
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

void
warm_restore_rights(const SavedRights *saved)
{
	Assert(InSecurityRestrictedOperation());

	if (saved->settings_level != 0)
		AtEOXact_GUC(false, saved->settings_level);
	SetUserIdAndSecContext(saved->user, saved->security_context);
}
