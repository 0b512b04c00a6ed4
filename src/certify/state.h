/*
 * What the files of chain conversion share.
 */
#ifndef THERMOS_CERTIFY_STATE_H
#define THERMOS_CERTIFY_STATE_H

#include "certify/certification.h"
#include "certify/suspects.h"
#include "warm/entry.h"

/* A capable index that is not known to be clean. */
typedef struct CapableIndex
{
	Relation relation;
	WarmEntryMaker *maker; /* NULL until needed, and after an error */
	bool swept;			   /* in this round */
	bool may_vouch;		   /* it is watched, and no round has left it a stale entry */
} CapableIndex;

struct WarmConversion
{
	Relation table;
	TransactionId oldest_xmin;
	BufferAccessStrategy strategy;
	MemoryContext memory;
	MemoryContext makers;

	int *capable_position; /* for each of the table's indexes, or -1 */
	CapableIndex *capable;
	int capable_count;
	bool any_computes;
	bool runs_user_code;
	bool may_read_toast;
	bool warned;

	SuspectStore suspects;
	WarmConversionCounts counts;

	/* A copy of the page that is noted and not yet digested. */
	BlockNumber noted_block;
	PGAlignedBlock noted_page;

	BlockNumber next_to_certify;
};

extern WarmEntryMaker *conversion_maker(WarmConversion *conversion, int position);
extern uint32 conversion_hash(WarmEntryMaker *maker, const WarmEntry *entry);
extern bool conversion_shuns_toast(const WarmConversion *conversion);
extern bool conversion_try(WarmConversion *conversion, bool any_toasted,
						   void (*step)(void *), void *argument);

#endif
