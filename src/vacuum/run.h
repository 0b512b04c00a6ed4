/*
 * The facts of one run of vacuum, which every step may read, and its findings.
 */
#ifndef THERMOS_VACUUM_RUN_H
#define THERMOS_VACUUM_RUN_H

#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "freeze/survey.h"

/* What stays on pages once vacuum is done with them. */
typedef struct Remains
{
	IdPair oldest;
	int64 suspects;
} Remains;

/* What the run has found and done so far. */
typedef struct Tally
{
	BlockNumber used_pages; /* no page from here on was seen in use */
	BlockNumber scanned_pages;
	BlockNumber truncated_pages;
	BlockNumber frozen_pages;
	BlockNumber newly_visible_pages;
	BlockNumber newly_frozen_pages;
	BlockNumber dead_item_pages;
	BlockNumber missed_pages; /* pinned by others, so not pruned */
	int64 live;
	int64 removed;
	int64 frozen;
	int64 recently_dead;
	int64 missed;
	int64 dead_items;
	int64 dead_items_left; /* although the indexes were swept */
	int64 suspects;
	int64 candidates; /* but for those that the failsafe gave up */
	int64 certified;
	int64 stale_removed;
	int index_scans;
	bool bypassed;		   /* the second and third passes were not worth running */
	bool skipped_unfrozen; /* some page that was not read is not all-frozen */
} Tally;

/* Where vacuum is, for the context of an error. */
typedef struct Position
{
	int phase; /* PROGRESS_VACUUM_PHASE_..., or 0 */
	BlockNumber block;
	OffsetNumber offset;
	int index; /* or -1 */
} Position;

typedef struct VacuumRun
{
	/* Fixed when the run begins. */
	Relation table;
	const VacuumParams *params;
	char *name;		 /* with its schema */
	char *full_name; /* and its database */
	int log_level;	 /* for what only VERBOSE shows */
	int kilobytes;	 /* the memory for a round */
	BlockNumber pages;
	Cutoffs cutoffs;
	GlobalVisState *visibility;
	bool aggressive;
	bool needs_refreeze; /* the refreeze flag was set before this run (F3) */
	int index_count;
	Relation *index_relations;
	char **index_names;

	/* Changed only by the failsafe. */
	bool failsafe;
	bool vacuums_indexes; /* are the second and third passes to run? */
	BufferAccessStrategy strategy;

	Remains remains;
	Tally tally;
	Position position;
} VacuumRun;

static inline bool
vacuum_is_automatic(void)
{
	return MyBackendType == B_AUTOVAC_WORKER;
}

/* Is every id overdue that can be frozen, as in VACUUM FREEZE? */
static inline bool
vacuum_freezes_all(const VacuumRun *vacuum)
{
	return vacuum->cutoffs.overdue.xid == vacuum->cutoffs.running.xid;
}

static inline void
remains_add(Remains *remains, IdPair oldest, int64 suspects)
{
	id_pair_lower(&remains->oldest, oldest);
	remains->suspects += suspects;
}

extern void run_begin(VacuumRun *vacuum, Relation table, VacuumParams *params,
					  BufferAccessStrategy strategy);
extern bool run_check_failsafe(VacuumRun *vacuum);
extern void run_enter_phase(VacuumRun *vacuum, int phase);
extern void run_error_context(void *state);

#endif
