/*
 * What a backend remembers about relations and their files.
 *
 * An operation that keeps something about a table must give it up when the table is
 * invalidated, gets another file, or loses its transaction to a rollback.  So that none
 * can overlook one of these events, each keeps its state in the records below, grouped by
 * how long it stays true, and state.c alone ends it.  am/events.c reports the events.
 *
 * Nothing here reads a catalog or takes a lock.  A parallel worker has its own records.
 */
#ifndef THERMOS_COMMON_STATE_H
#define THERMOS_COMMON_STATE_H

#include "lib/ilist.h"
#include "nodes/pg_list.h"

/* For a table or an index.  A pointer to it is valid until the transaction ends. */
typedef struct RelationState
{
	Oid relid; /* the hash key */

	/* Zeroed when the relation is invalidated, as it is when it gets another file. */
	struct
	{
		bool is_unpaused; /* warm/pause.c */
		bool is_narrowed; /* update/narrow.c */

		bool has_verdict; /* warm/vetting.c, for an index */
		bool is_vetted;
		bool follows_settings;

		struct WarmTable *writer; /* update/table.c */
		MemoryContext writer_memory;

		struct ValueBackoff *value_backoff; /* values/backoff.c */

		bool knows_gin; /* sorted/gin_batch.c */
		bool has_gin;

		bool knows_fillfactor; /* room/figures.c */
		bool has_fillfactor;
		uint8 unasked_moves; /* room/learn.c */
	} cached;

	/*
	 * An update is under way.  An invalidation then leaves writer_memory alone, and the
	 * update deletes it when it has finished.
	 */
	bool writer_in_use;

	/*
	 * Zeroed when the transaction ends or is prepared.  Like the PostgreSQL statistics that
	 * it is compared with, it outlives invalidations, files and subtransactions.
	 */
	struct
	{
		bool is_updated; /* warm/direct_updates.c */
		bool has_direct_updates;
		int64 hot_updates; /* PostgreSQL's count, just after thermos's last update */

		CommandId refused_command; /* update/backoff.h */
		uint64 refusals;

		CommandId moving_command; /* room/learn.c */
		uint32 moves;

		struct HeldTable *held; /* sorted/held.c, which clears it before the end */
		SubTransactionId writing_subxact; /* sorted/rows.c: the latest statement */
		CommandId writing_command;
		int64 written_rows;
	} transaction;

	/* No event ends these, and the record stays until their module has cleared them. */
	struct Tally *tally; /* stats/counters.c: counts not yet published */
	/* scan/foreign_callbacks.c: for each ScanCallback, the latest first */
	List *foreign_callbacks[2];

	/* Private to state.c. */
	bool is_touched;
	slist_node touched_link;
} RelationState;

/*
 * For a file that this transaction loads, until the transaction ends or is prepared.
 *
 * This cannot be part of the table's record.  A subtransaction can give the table another
 * file and then roll back, which brings the first file back.  And a rewrite hands the file
 * of its transient table to the real one.
 */
typedef struct FileState
{
	Oid file[3]; /* the hash key: a CompatFile, whose type differs between versions */

	bool is_stampable; /* load/born_frozen.c */

	/* load/pending_map_bits.c.  Dropped if the subtransaction that added them aborts. */
	struct PendingMapBits *map_bits;
	SubTransactionId map_bits_subxact;
	dlist_node map_bits_link;
} FileState;

/*
 * How often each event has happened in this backend.  A module whose state is cheap to
 * rebuild notes a count, and takes the state for outdated when the count has moved.
 */
typedef struct EventCounts
{
	uint64 invalidations; /* of any relation */
	uint64 aborts;		  /* of subtransactions too */
	uint64 transactions;
} EventCounts;

extern EventCounts event_counts;
extern RelationState *latest_relation_state;
extern dlist_head files_with_map_bits;

extern RelationState *relation_state_enter(Oid relid);
extern RelationState *relation_state_find(Oid relid);
extern void relation_state_forget_cached(RelationState *state);

extern FileState *file_state(const void *file);
extern FileState *file_state_find(const void *file);
extern bool file_states_exist(void);
extern void file_state_add_map_bits(FileState *state, struct PendingMapBits *bits);
extern void file_state_drop_map_bits(FileState *state);

/* For am/events.c.  These allocate nothing. */
extern void state_invalidate(Oid relid);
extern void state_abort_subtransaction(SubTransactionId subxact);
extern void state_end_transaction(bool aborted);

/* Makes the record if there is none.  Asking for the same one again costs no lookup. */
static inline RelationState *
relation_state(Oid relid)
{
	RelationState *state = latest_relation_state;

	return likely(state != NULL && state->relid == relid) ? state :
															relation_state_enter(relid);
}

#endif
