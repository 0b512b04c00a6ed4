/*
 * What thermos does at an invalidation, and as a transaction or a subtransaction ends.
 *
 * These are its only callbacks for those events, so the order of the work is the one
 * written here.  common/state.c ends what is kept for a relation or a file.  The modules
 * that are called beside it keep something for a statement or for the whole transaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/inval.h"

#include "am/events.h"
#include "build/swapped_files.h"
#include "common/state.h"
#include "freeze/stamp_filter.h"
#include "freeze/thaw.h"
#include "load/buffered_load.h"
#include "load/insert_select.h"
#include "load/pending_map_bits.h"
#include "room/gather.h"
#include "settle/settle.h"
#include "sorted/rows.h"
#include "stats/counters.h"
#include "warm/direct_updates.h"

/* No catalog may be read here.  The second step allocates and so can fail; the first cannot. */
static void
at_invalidation(Datum unused, Oid relid)
{
	state_invalidate(relid);
	swapped_files_note_invalidation(relid);
}

/* Catalogs can still be read, and an error aborts the transaction. */
static void
before_commit_or_prepare(void)
{
	buffered_load_check_finished();
	sorted_before_commit();
	if (room_moving_command != InvalidCommandId)
		room_end_move();

	/* Rows are frozen again before the map says that their pages are all-frozen. */
	thaw_undo_unconfirmed();
	pending_map_bits_apply_all();

	swapped_files_rebuild_indexes();
	direct_updates_mark_changed_tables();

	/* Last, because the steps above add to the counts. */
	counters_publish_pending(true);
}

/* The outcome is settled, so nothing here may fail or read a catalog. */
static void
after_transaction(bool aborted)
{
	buffered_load_reset();
	insert_select_reset();
	sorted_end_transaction();
	room_moving_command = InvalidCommandId;
	thaw_reset();
	stamp_filter_stop();
	swapped_files_reset();
	settle_end_transaction(aborted);
	counters_publish_pending(false);

	/* Last, because it removes the records that the steps above have emptied. */
	state_end_transaction(aborted);
}

static void
at_transaction_event(XactEvent event, void *unused)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			before_commit_or_prepare();
			break;
		case XACT_EVENT_PARALLEL_PRE_COMMIT:
			/* A worker has written no rows. */
			counters_publish_pending(true);
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PARALLEL_COMMIT:
		case XACT_EVENT_PREPARE:
			after_transaction(false);
			break;
		case XACT_EVENT_ABORT:
		case XACT_EVENT_PARALLEL_ABORT:
			after_transaction(true);
			break;
	}
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subxact,
						SubTransactionId parent, void *unused)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	buffered_load_abort(subxact);
	held_abort_subtransaction(subxact);
	room_moving_command = InvalidCommandId;
	state_abort_subtransaction(subxact);
}

void
events_init(void)
{
	CacheRegisterRelcacheCallback(at_invalidation, (Datum) 0);
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}
