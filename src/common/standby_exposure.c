/*
 * Keeping track of the standbys that a conflict could hurt; see standby_exposure.h.
 *
 * Slots and connections tell only of the standbys that are here.  One that has gone
 * away, or is being made from a base backup, can come back for as long as its WAL is
 * kept.  So each physical replication connection is noted as it begins and ends, and a
 * file in the data directory carries that knowledge over a restart or a promotion.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "replication/walsender.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/proc.h"

#include "common/shared_area.h"
#include "common/standby_exposure.h"

/*
 * libpq/auth.h declares this hook, but needs the headers of GSSAPI and OpenSSL, which a
 * server's development package need not bring.  We only pass the port on.
 */
typedef void (*AuthenticationHook)(struct Port *port, int status);
extern PGDLLIMPORT AuthenticationHook ClientAuthentication_hook;

/* It is empty, and exists while some replication client is here or may come back. */
#define CLIENTS_FILE "thermos_has_standbys"

typedef struct Clients
{
	bool file_exists; /* also read without the lock */
	bool some_are_away;
	XLogRecPtr left_before; /* they left before this; invalid until someone asks */
	PGPROC *senders[FLEXIBLE_ARRAY_MEMBER]; /* max_wal_senders of them, or NULL */
} Clients;

bool protect_standbys = true;

static Clients *clients = NULL;
static AuthenticationHook next_authentication_hook = NULL;

static Size
clients_size(void)
{
	return offsetof(Clients, senders) + max_wal_senders * sizeof(PGPROC *);
}

static void
attach_clients(void *memory, bool is_new)
{
	clients = memory;
	if (is_new)
		clients->file_exists = clients->some_are_away = access(CLIENTS_FILE, F_OK) == 0;
}

static SharedArea area = {
	.name = "ThermosStandbys", .size = clients_size, .attach = attach_clients};

/* A failure must not keep a standby from connecting, so it is only logged. */
static void
create_file(void)
{
	int file = OpenTransientFile(CLIENTS_FILE, O_WRONLY | O_CREAT | PG_BINARY);

	if (file < 0)
	{
		ereport(LOG, (errcode_for_file_access(),
					  errmsg("could not create file \"%s\": %m", CLIENTS_FILE)));
		return;
	}
	CloseTransientFile(file);
	(void) fsync_fname_ext(CLIENTS_FILE, false, false, LOG);
	(void) fsync_fname_ext(".", true, false, LOG);
}

static void
note_departure(int code, Datum position)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	clients->senders[DatumGetInt32(position)] = NULL;
	clients->some_are_away = true;
	clients->left_before = InvalidXLogRecPtr;
	LWLockRelease(area.lock);
}

/* The server has max_wal_senders processes for such clients, so a place is free. */
static void
note_arrival(void)
{
	int position = 0;

	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	while (position < max_wal_senders && clients->senders[position] != NULL)
		position++;
	if (position == max_wal_senders)
		elog(ERROR, "more replication connections than max_wal_senders");
	before_shmem_exit(note_departure, Int32GetDatum(position));
	clients->senders[position] = MyProc;
	if (!clients->file_exists)
		create_file();
	clients->file_exists = true;
	LWLockRelease(area.lock);
}

/* A client that names a database decodes the WAL, and replays none of it. */
static void
after_authentication(struct Port *port, int status)
{
	if (next_authentication_hook != NULL)
		next_authentication_hook(port, status);
	if (status == STATUS_OK && am_walsender && !am_db_walsender)
		note_arrival();
}

/* Slots are read with no lock.  Whatever it showed could change right afterwards. */
static bool
any_slot_lacks_feedback(void)
{
	for (int i = 0; i < max_replication_slots; i++)
	{
		ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (slot->in_use && SlotIsPhysical(slot) &&
			!TransactionIdIsValid(slot->effective_xmin))
			return true;
	}
	return false;
}

/* A sender keeps its standby's xmin in its slot if it has one, and else as its own. */
static bool
sender_has_feedback(const PGPROC *sender)
{
	Assert(LWLockHeldByMe(area.lock));

	for (int i = 0; i < max_replication_slots; i++)
	{
		ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (slot->in_use && slot->active_pid == sender->pid)
			return TransactionIdIsValid(slot->effective_xmin);
	}
	return TransactionIdIsValid(sender->xmin);
}

/*
 * Could a client that has disconnected come back and replay what is written now?
 * Without an archive it cannot, once the WAL segment in which it left has been removed.
 */
static bool
absent_client_can_catch_up(void)
{
	XLogSegNo segment;

	Assert(LWLockHeldByMeInMode(area.lock, LW_EXCLUSIVE));
	if (!clients->some_are_away)
		return false;
	if (clients->left_before == InvalidXLogRecPtr)
		clients->left_before = GetXLogInsertRecPtr();
	XLByteToSeg(clients->left_before, segment, wal_segment_size);
	clients->some_are_away = XLogGetLastRemovedSegno() < segment;
	return clients->some_are_away;
}

/*
 * Is any client, connected or able to come back, not reporting its snapshots?  Also
 * removes the file once no client is left.
 */
static bool
any_client_lacks_feedback(void)
{
	bool lacks;
	int connected = 0;

	if (!clients->file_exists)
		return false;

	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	lacks = absent_client_can_catch_up();
	for (int i = 0; i < max_wal_senders; i++)
	{
		if (clients->senders[i] == NULL)
			continue;
		connected++;
		lacks |= !sender_has_feedback(clients->senders[i]);
	}
	if (!lacks && connected == 0 && clients->file_exists)
	{
		(void) unlink(CLIENTS_FILE);
		clients->file_exists = false;
	}
	LWLockRelease(area.lock);
	return lacks;
}

bool
standby_is_exposed(Relation table)
{
	Assert(!RecoveryInProgress());
	if (!protect_standbys || !XLogStandbyInfoActive() || !RelationNeedsWAL(table))
		return false;

	/* A standby that is fed from the archive never shows itself. */
	if (XLogArchivingActive())
		return true;
	if (max_wal_senders == 0)
		return false;

	/* Only a preloaded library sees replication clients come and go. */
	return clients == NULL || any_slot_lacks_feedback() || any_client_lacks_feedback();
}

void
standby_exposure_init(void)
{
	if (!shared_area_request(&area))
		return;
	next_authentication_hook = ClientAuthentication_hook;
	ClientAuthentication_hook = after_authentication;
}
