/*
 * The scan callbacks that other extensions have put into an index's routine.
 *
 * Such a callback usually calls the one that it replaced, which may be ours.  If we then
 * called it again, the two would never end.  So a call that comes back for the same scan
 * goes to the callback that was noted before, and finally to the access method's own.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "scan/rivals.h"

typedef struct Rivals
{
	Oid index;
	List *callbacks[2]; /* for each ScanCallback, the latest first */
} Rivals;

/* The innermost call under way, and how many of its rivals have been entered. */
typedef struct Call
{
	IndexScanDesc scan;
	ScanCallback callback;
	int depth;
} Call;

bool has_met_rival = false;

static HTAB *rivals_by_index = NULL;
static Call call = {0};

static void *
callback_of(const IndexAmRoutine *routine, ScanCallback callback)
{
	return callback == CALLBACK_RESCAN ? (void *) routine->amrescan :
										 (void *) routine->amgettuple;
}

static Rivals *
find_rivals(Relation index)
{
	if (rivals_by_index == NULL)
		return NULL;
	return hash_search(rivals_by_index, &RelationGetRelid(index), HASH_FIND, NULL);
}

void
rivals_note(Relation index, ScanCallback callback)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Rivals)};
	void *function = callback_of(index->rd_indam, callback);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Rivals *rivals;
	bool found;

	if (rivals_by_index == NULL)
		rivals_by_index =
			hash_create("thermos rivals", 16, &control, HASH_ELEM | HASH_BLOBS);
	rivals = hash_search(rivals_by_index, &RelationGetRelid(index), HASH_ENTER, &found);
	if (!found)
		*rivals = (Rivals){.index = RelationGetRelid(index)};
	rivals->callbacks[callback] =
		list_delete_ptr(rivals->callbacks[callback], function);
	rivals->callbacks[callback] = lcons(function, rivals->callbacks[callback]);
	MemoryContextSwitchTo(caller);
}

void
rivals_forget(Relation index, ScanCallback callback)
{
	Rivals *rivals = find_rivals(index);

	if (rivals == NULL)
		return;
	list_free(rivals->callbacks[callback]);
	rivals->callbacks[callback] = NIL;
}

/* Returns the function to call.  The caller puts the outer call back, on error too. */
static void *
enter(IndexScanDesc scan, ScanCallback callback)
{
	Rivals *rivals = find_rivals(scan->indexRelation);
	int depth = call.scan == scan && call.callback == callback ? call.depth : 0;
	IndexAmRoutine *routine;
	void *own;

	call = (Call){scan, callback, depth + 1};
	if (rivals != NULL && depth < list_length(rivals->callbacks[callback]))
		return list_nth(rivals->callbacks[callback], depth);

	routine = GetIndexAmRoutine(scan->indexRelation->rd_amhandler);
	own = callback_of(routine, callback);
	pfree(routine);
	return own;
}

void
rivals_rescan(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey orders,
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
rivals_next_entry(IndexScanDesc scan, ScanDirection direction)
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
 * For a scan that meets a mark, and whose entry is not known.  The first time, a callback
 * may have been replaced after the query started, which later scans will look for.
 */
void
warm_refuse_unwrapped_scan(Relation table)
{
	bool retry_may_cure = !has_met_rival;

	has_met_rival = true;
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
