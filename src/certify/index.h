/*
 * Deleting the stale entries of one round's suspects from one index.
 */
#ifndef THERMOS_CERTIFY_INDEX_H
#define THERMOS_CERTIFY_INDEX_H

#include "access/genam.h"

#include "certify/evaluator.h"
#include "certify/suspects.h"

typedef struct StaleRemoval
{
	/* Set by the caller. */
	Relation table;
	BufferAccessStrategy strategy; /* for the table */
	SuspectStore *suspects;
	Evaluator *evaluator;
	int position; /* the index's, in the evaluator and in Suspect.hashes */
	Size memory;

	/* The results. */
	int64 removed;
	bool may_have_left_stale; /* for a chain with a live version */
} StaleRemoval;

extern IndexBulkDeleteResult *index_remove_stale(StaleRemoval *removal,
												 IndexVacuumInfo *info,
												 IndexBulkDeleteCallback is_dead,
												 void *is_dead_state);

#endif
