/*
 * The state of one table's vacuum, and the steps that share it.
 */
#ifndef THERMOS_VACUUM_STATE_H
#define THERMOS_VACUUM_STATE_H

#include "executor/instrument.h"
#include "miscadmin.h"
#include "utils/pg_rusage.h"
#include "utils/snapmgr.h"

#include "certify/certification.h"
#include "compat/dead_set.h"
#include "freeze/compact.h"

/* What stays on pages once vacuum is done with them. */
typedef struct Remains
{
	IdPair oldest;
	int64 suspects;
} Remains;

/* The work that the first pass has gathered for the other two. */
typedef struct Round
{
	DeadSet *dead;
	BlockNumber *blocks; /* those with dead items or candidates, ascending */
	Size block_count;
	Size block_capacity;
	Remains if_given_up; /* what is on those blocks now */
	bool leaves_hot_pages;
} Round;

/* Which blocks the first pass reads. */
typedef struct Skipper
{
	BlockNumber next;
	BlockNumber read_until; /* blocks before this one are read without asking */
	Buffer map;
	bool disabled;
	bool skipped_unfrozen;

	/* Allowances for reading all-visible pages in the hope of freezing them. */
	BlockNumber successes_left;
	BlockNumber failures_left;
	BlockNumber failures_per_region;
	BlockNumber region;
} Skipper;

#define SAMPLE_PAGES 300

/* The pages that the first pass skips, and an even sample of them. */
typedef struct SkippedPages
{
	BlockNumber count;
	BlockNumber stride; /* one in so many is sampled */
	int sampled;
	BlockNumber sample[SAMPLE_PAGES]; /* ascending */
} SkippedPages;

typedef struct BatchPage
{
	Buffer buffer;
	BlockNumber block;
	XLogRecPtr lsn; /* when it was surveyed */
	Size space;
	TransactionId newest_xmin;
	uint8 map_bits;
	bool is_frozen;
} BatchPage;

/* Pages for the next compact freeze record. */
typedef struct Batch
{
	bool is_used;
	XLogRecPtr raised_at; /* valid once this vacuum has put the table in doubt */
	int count;
	BatchPage pages[RECORD_MAX_PAGES];
} Batch;

typedef struct Tally
{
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
	int index_scans;
} Tally;

/* Where vacuum is, for the context of an error. */
typedef struct Position
{
	int phase; /* PROGRESS_VACUUM_PHASE_..., or 0 */
	BlockNumber block;
	OffsetNumber offset;
	int index; /* or -1 */
} Position;

/* What had been used when vacuum began. */
typedef struct Usage
{
	TimestampTz time;
	PGRUsage cpu;
	WalUsage wal;
	BufferUsage buffers;
	int64 read_microseconds;
	int64 write_microseconds;
} Usage;

typedef struct VacuumIndex
{
	char *name;
	IndexBulkDeleteResult *stats;
} VacuumIndex;

typedef struct Vacuum
{
	Relation table;
	const VacuumParams *params;
	BufferAccessStrategy strategy;
	char *name;		 /* with its schema */
	char *full_name; /* and its database */
	int log_level;	 /* for what only VERBOSE shows */
	int kilobytes;	 /* the memory for a round */

	BlockNumber pages;		/* when it began */
	BlockNumber used_pages; /* none from here on was seen in use */
	TransactionId next_xid; /* when it began */
	Cutoffs cutoffs;
	GlobalVisState *visibility;
	bool aggressive;
	bool failsafe;
	bool needs_refreeze; /* since before this vacuum (F3) */
	bool gathers;		 /* are the second and third passes still to run? */
	bool bypassed;		 /* they were not worth it */

	int index_count;
	Relation *index_relations;
	VacuumIndex *indexes;
	ParallelVacuumState *parallel;
	bool workers_have_scanned; /* in this parallel context */

	Certification *certification;
	CertificationCounts certification_counts; /* its last counts */
	Buffer map;
	Skipper skipper;
	SkippedPages skipped;
	Batch batch;
	Round round;
	Remains remains;
	Tally tally;
	Position position;
	Usage start;
} Vacuum;

static inline bool
vacuum_is_automatic(void)
{
	return MyBackendType == B_AUTOVAC_WORKER;
}

static inline void
remains_add(Remains *remains, IdPair oldest, int64 suspects)
{
	id_pair_lower(&remains->oldest, oldest);
	remains->suspects += suspects;
}

/* batch.c */
extern void batch_add(Vacuum *vacuum, Buffer buffer, const PageSurvey *survey);
extern void batch_finish(Vacuum *vacuum);

/* failsafe.c */
extern bool failsafe_check(Vacuum *vacuum);

/* first_pass.c */
extern void first_pass_run(Vacuum *vacuum);

/* indexes.c */
extern void indexes_open(Vacuum *vacuum);
extern void indexes_plan_workers(Vacuum *vacuum);
extern bool indexes_any_costly(const Vacuum *vacuum);
extern bool indexes_have_work(const Vacuum *vacuum);
extern bool indexes_remove_entries(Vacuum *vacuum);
extern void indexes_end_round(Vacuum *vacuum, bool is_last_round);
extern void indexes_close(Vacuum *vacuum, double rows);

/* page.c */
extern void page_freeze_and_set_map(Vacuum *vacuum, Buffer buffer, PageSurvey *survey,
									bool is_pruned);
extern void page_count_map_bits(Vacuum *vacuum, uint8 had, uint8 gained);
extern void page_release(Vacuum *vacuum, Buffer buffer, bool record_space);
extern void page_release_map(Buffer *map);

/* report.c */
extern void report_begin(Vacuum *vacuum);
extern void report_phase(Vacuum *vacuum, int phase);
extern void report_error_context(void *state);
extern void report_end(const Vacuum *vacuum, double rows, IdPair stored);

/* round.c */
extern void round_begin(Vacuum *vacuum);
extern void round_add_block(Vacuum *vacuum, BlockNumber block,
							const PageSurvey *survey);
extern Size round_spare_bytes(const Vacuum *vacuum);
extern bool round_is_full(const Vacuum *vacuum);
extern void round_finish(Vacuum *vacuum, bool is_first_round, bool is_last_round);

/* skip.c */
extern void skipper_begin(Vacuum *vacuum);
extern void skipper_resume_at(Skipper *skipper, BlockNumber block);
extern BlockNumber skipper_next_block(void *state);
extern void skipper_note_attempt(Skipper *skipper, bool froze);

/* skipped_pages.c */
extern void skipped_pages_begin(Vacuum *vacuum);
extern void skipped_pages_add(Vacuum *vacuum, BlockNumber first, BlockNumber end);
extern double skipped_pages_estimate_live_rows(Vacuum *vacuum);

/* third_pass.c */
extern void third_pass_run(Vacuum *vacuum);

/* truncate.c */
extern void truncate_empty_tail(Vacuum *vacuum);

#endif
