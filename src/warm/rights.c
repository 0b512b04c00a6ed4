/*
 * Running a table owner's code for somebody else.
 *
 * A scan of a heap table never runs its index's expressions, so a reader must
 * neither lend them its rights nor need the right to execute them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "warm/rights.h"

/* Only a superuser can create a function in C. */
static bool
is_user_function(Oid function, void *context)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid language;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	return language != INTERNALlanguageId && language != ClanguageId;
}

static bool
user_code_walker(Node *node, void *context)
{
	if (node == NULL)
		return false;
	/* A domain's constraints can call anything. */
	if (IsA(node, CoerceToDomain) ||
		check_functions_in_node(node, is_user_function, NULL))
		return true;
	return expression_tree_walker(node, user_code_walker, NULL);
}

bool
warm_is_user_code(Node *expression)
{
	return user_code_walker(expression, NULL);
}

/*
 * The caller's search_path must not choose what runs as the owner.  After an
 * error, the abort puts everything back.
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
	if (saved->user != owner)
		(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

void
warm_restore_rights(const SavedRights *saved)
{
	if (saved->settings_level != 0)
		AtEOXact_GUC(false, saved->settings_level);
	SetUserIdAndSecContext(saved->user, saved->security_context);
}
