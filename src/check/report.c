/*
 * The rows that thermos_check() returns, and turning an error into one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/tuplestore.h"

#include "check/report.h"
#include "common/asserts.h"
#include "compat/attempt.h"

static const char *const fault_names[] = {
	[FAULT_UNREADABLE] = "unreadable page",
	[FAULT_DAMAGED_PAGE] = "damaged page",
	[FAULT_DAMAGED_ROW] = "damaged row",
	[FAULT_DAMAGED_VALUE] = "damaged value",
	[FAULT_BROKEN_CHAIN] = "broken chain",
	[FAULT_VISIBILITY_MAP] = "wrong visibility map",
	[FAULT_DAMAGED_INDEX] = "damaged index",
	[FAULT_ENTRY_ORDER] = "entry out of order",
	[FAULT_DUPLICATE_ENTRY] = "duplicate entry",
	[FAULT_MISSING_ENTRY] = "missing entry",
	[FAULT_WRONG_ENTRY] = "wrong entry",
	[FAULT_STALE_ENTRY] = "stale entry",
	[FAULT_DANGLING_ENTRY] = "dangling entry",
};

/*
 * On a standby, DROP INDEX CONCURRENTLY and REINDEX CONCURRENTLY do not wait for our
 * lock before they let an index decay.
 */
static bool
is_still_valid(Relation index)
{
	AcceptInvalidationMessages();
	return index->rd_index->indisvalid;
}

/*
 * Add a row to the result.  For a fault in an index this may read the catalogs, so the
 * caller must then hold no buffer lock.
 */
void
check_report(Check *check, Place place, Fault fault, const char *detail, ...)
{
	Datum values[4];
	bool isnull[4] = {place.index == NULL, place.block == InvalidBlockNumber};
	ItemPointerData tid;
	StringInfoData text;
	va_list arguments;
	int needed;

	Assert(place.index == NULL || no_buffer_is_locked());

	if (place.index != NULL && !is_still_valid(place.index))
		return;

	initStringInfo(&text);
	if (check->name_table)
		appendStringInfo(&text, "In \"%s\": ", RelationGetRelationName(check->table));
	do
	{
		va_start(arguments, detail);
		needed = appendStringInfoVA(&text, detail, arguments);
		va_end(arguments);
		enlargeStringInfo(&text, needed);
	} while (needed > 0);

	ItemPointerSet(&tid, place.block, place.offset);
	values[0] =
		ObjectIdGetDatum(isnull[0] ? InvalidOid : RelationGetRelid(place.index));
	values[1] = PointerGetDatum(&tid);
	values[2] = CStringGetTextDatum(fault_names[fault]);
	values[3] = CStringGetTextDatum(text.data);
	tuplestore_putvalues(check->result->setResult, check->result->setDesc, values,
						 isnull);
	check->faults_seen |= 1U << fault;

	pfree(DatumGetPointer(values[2]));
	pfree(DatumGetPointer(values[3]));
	pfree(text.data);
}

/* A cancel, a lack of memory or an error in an index's expression is no damage. */
static bool
tells_of_damage(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	/* A damaged value can name a compression method that this server lacks. */
	return category == ERRCODE_INTERNAL_ERROR || category == ERRCODE_SYSTEM_ERROR ||
		   category == ERRCODE_FEATURE_NOT_SUPPORTED;
}

/*
 * Run a step that damaged data can make fail.  If so, report the error as the given
 * fault and return false.  The step must leave no pin and open no file.
 */
bool
check_guarded(Check *check, Place place, Fault fault, void (*step)(void *),
			  void *argument)
{
	ErrorData *error;

	Assert(no_buffer_is_locked());

	error = attempt(step, argument);
	if (error == NULL)
		return true;
	if (!tells_of_damage(error))
		ReThrowError(error);
	check_report(check, place, fault, "%s", error->message);
	FreeErrorData(error);
	return false;
}
