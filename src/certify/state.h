/*
 * What the files of chain conversion share.
 */
#ifndef THERMOS_CERTIFY_STATE_H
#define THERMOS_CERTIFY_STATE_H

#include "certify/certification.h"
#include "certify/suspects.h"
#include "warm/entry.h"

/* A capable index that is not known to be clean. */
typedef struct SweptIndex
{
	Relation relation;
	IndexEval *eval; /* NULL until needed, and after an error */
	bool swept;		 /* in this round */
	bool
		may_be_declared_clean; /* it is watched, and no round has left it a stale entry */
} SweptIndex;

struct Certification
{
	Relation table;
	TransactionId oldest_xmin;
	BufferAccessStrategy strategy;
	MemoryContext memory;
	MemoryContext evals;

	int *swept_position; /* for each of the table's indexes, or -1 */
	SweptIndex *swept;
	int swept_count;
	bool any_computes;
	bool runs_user_code;
	bool may_read_toast;
	bool warned;

	SuspectStore suspects;
	CertificationCounts counts;

	/* A copy of the page that is noted and not yet digested. */
	BlockNumber noted_block;
	PGAlignedBlock noted_page;

	BlockNumber next_to_certify;
};

extern IndexEval *certification_eval(Certification *certification, int position);
extern uint32 certification_hash(IndexEval *eval, const WarmEntry *entry);
extern bool certification_avoids_toast(const Certification *certification);
extern bool certification_try(Certification *certification, bool any_toasted,
							  void (*step)(void *), void *argument);

#endif
