/*
 * The scan callbacks that other extensions have put into an index's routine.
 *
 * Such a callback usually calls the one that it replaced, which may be ours.  If we then
 * called it again, the two would never end.  So a call that comes back for the same scan
 * goes to the callback that was noted before, and finally to the access method's own.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "utils/memutils.h"

#include "common/state.h"
#include "scan/foreign_callbacks.h"

/* The innermost call under way, and how many foreign callbacks it has entered. */
typedef struct Call
{
	IndexScanDesc scan;
	ScanCallback callback;
	int depth;
} Call;

bool has_met_foreign_callback = false;

static Call call = {0};

static void *
callback_of(const IndexAmRoutine *routine, ScanCallback callback)
{
	return callback == CALLBACK_RESCAN ? (void *) routine->amrescan :
										 (void *) routine->amgettuple;
}

/*
 * An open index keeps its routine through an invalidation, so this list outlives one
 * too.
 */
void
foreign_callbacks_note(Relation index, ScanCallback callback)
{
	List **noted =
		&relation_state(RelationGetRelid(index))->foreign_callbacks[callback];
	void *function = callback_of(index->rd_indam, callback);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	*noted = list_delete_ptr(*noted, function);
	*noted = lcons(function, *noted);
	MemoryContextSwitchTo(caller);
}

void
foreign_callbacks_forget(Relation index, ScanCallback callback)
{
	RelationState *state = relation_state_find(RelationGetRelid(index));

	if (state == NULL)
		return;
	list_free(state->foreign_callbacks[callback]);
	state->foreign_callbacks[callback] = NIL;
}

/*
 * Begin a call, and return the function that is to take it.  The caller restores the
 * outer call afterwards, on error too.
 */
static void *
enter(IndexScanDesc scan, ScanCallback callback)
{
	RelationState *state = relation_state_find(RelationGetRelid(scan->indexRelation));
	int depth = call.scan == scan && call.callback == callback ? call.depth : 0;
	IndexAmRoutine *routine;
	void *own;

	call = (Call){scan, callback, depth + 1};
	if (state != NULL && depth < list_length(state->foreign_callbacks[callback]))
		return list_nth(state->foreign_callbacks[callback], depth);

	routine = GetIndexAmRoutine(scan->indexRelation->rd_amhandler);
	own = callback_of(routine, callback);
	pfree(routine);
	return own;
}

void
foreign_rescan(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey orders,
			   int order_count)
{
	Call outer = call;

	PG_TRY();
	{
		((amrescan_function) enter(scan, CALLBACK_RESCAN))(scan, keys, key_count,
														   orders, order_count);
	}
	PG_FINALLY();
	{
		call = outer;
	}
	PG_END_TRY();
}

bool
foreign_next_entry(IndexScanDesc scan, ScanDirection direction)
{
	Call outer = call;
	volatile bool found = false;

	PG_TRY();
	{
		found =
			((amgettuple_function) enter(scan, CALLBACK_NEXT_ENTRY))(scan, direction);
	}
	PG_FINALLY();
	{
		call = outer;
	}
	PG_END_TRY();
	return found;
}

/*
 * Raise the error for a scan that meets a mark, and whose entry is not known.
 *
 * The first time, another extension may have replaced a callback after the query
 * started.  From now on every scan looks for that, so a retry can succeed.
 */
void
warm_refuse_unwrapped_scan(Relation table)
{
	bool retry_may_cure = !has_met_foreign_callback;

	has_met_foreign_callback = true;
	ereport(ERROR,
			(errcode(retry_may_cure ? ERRCODE_T_R_SERIALIZATION_FAILURE :
									  ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot check an index entry of thermos table \"%s\"",
					RelationGetRelationName(table)),
			 errdetail(
				 "The entry may be stale, and the scan did not pass through thermos."),
			 retry_may_cure ?
				 errhint("Another extension may just have replaced the index's scan "
						 "callbacks. Retry the transaction.") :
				 errhint("Another extension reads the index by itself. Hand the table "
						 "back to heap with thermos_revert.")));
}
