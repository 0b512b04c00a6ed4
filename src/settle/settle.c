/*
 * What a backend has to do with settling: it notes the pages that its
 * transaction fills, and sends the worker away from a database that it drops.
 */
#include "postgres.h"

#include <signal.h>

#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"

#include "settle/gate.h"
#include "settle/queue.h"
#include "settle/settle.h"

#define DISMISSAL_WAIT_MS 5000

bool thermos_settle = true;
int thermos_settle_delay = 1000;

static bool is_preloaded = false;
static object_access_hook_type next_access_hook = NULL;

/*
 * One array for all tables, which goes to the worker's queue as it is.  Pages that do not
 * fit are left to vacuum.
 */
static PageRange noted[SETTLE_QUEUE_RANGES / 4];
static int noted_count = 0;

/* Is it of any use to note this table's pages? */
bool
settle_serves(Relation table)
{
	return is_preloaded && thermos_settle && !RelationUsesLocalBuffers(table);
}

static inline void
note_range(Relation table, BlockNumber first, BlockNumber last, bool in_toast)
{
	/* A rewrite fills a transient table, whose file the real one then gets. */
	Oid heir = table->rd_rel->relrewrite;
	PageRange range = {OidIsValid(heir) ? heir : RelationGetRelid(table), first, last,
					   in_toast};

	if (settle_serves(table))
		noted_count = page_ranges_add(noted, noted_count, lengthof(noted), range);
}

void
settle_note_pages(Relation table, BlockNumber first, BlockNumber last)
{
	note_range(table, first, last, false);
}

void
settle_note_toast_pages(Relation table, BlockNumber first, BlockNumber last)
{
	note_range(table, first, last, true);
}

/*
 * Hands the noted pages to the worker.  It waits for the transaction's end by itself, so a
 * transaction that is only prepared can hand them over now.
 */
void
settle_end_transaction(bool aborted)
{
	if (!aborted && noted_count > 0)
		settle_queue_put(noted, noted_count);
	noted_count = 0;
}

/*
 * If the worker is in the database, end it and wait for it to go.  It would soon leave by
 * itself, but DROP DATABASE WITH (FORCE) fails at once if it meets a process that the user
 * has no right to end.
 */
static void
dismiss_worker(Oid database)
{
	int worker = settle_queue_discard(database);

	if (worker == 0 || kill(worker, SIGTERM) != 0)
		return;
	for (int waited = 0; waited < DISMISSAL_WAIT_MS && kill(worker, 0) == 0; waited++)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(1000);
	}
}

static void
at_object_access(ObjectAccessType access, Oid catalog, Oid object, int column,
				 void *argument)
{
	if (next_access_hook != NULL)
		next_access_hook(access, catalog, object, column, argument);
	if (access == OAT_DROP && catalog == DatabaseRelationId)
		dismiss_worker(object);
}

void
settle_init(void)
{
	is_preloaded = settle_queue_init();
	if (!is_preloaded)
		return;

	settle_gate_init();
	next_access_hook = object_access_hook;
	object_access_hook = at_object_access;
}
