/*
 * One look at every item on a page.  It changes nothing but hint bits.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "storage/bufmgr.h"

#include "common/asserts.h"
#include "compat/vacuum_page.h"
#include "freeze/survey.h"
#include "warm/marks.h"

typedef struct Surveyor
{
	Relation table;
	Buffer buffer;
	const Cutoffs *cutoffs;
	PageSurvey *survey;

	/* The xmin of an untouched version on this page that was found hinted. */
	TransactionId known_xmin;
	int suspect_versions;
} Surveyor;

/*
 * Note whether every snapshot sees a live version.  An xmin that still has no hint bit
 * was committed asynchronously and could be lost in a crash, so it does not count.
 */
static void
note_live_xmin(Surveyor *surveyor, HeapTupleHeader version)
{
	PageSurvey *survey = surveyor->survey;
	TransactionId xmin = HeapTupleHeaderGetXmin(version);

	if (!HeapTupleHeaderXminCommitted(version) ||
		!TransactionIdPrecedes(xmin, surveyor->cutoffs->running.xid))
		survey->visible = false;
	else if (TransactionIdIsNormal(xmin) &&
			 TransactionIdFollows(xmin, survey->newest_xmin))
		survey->newest_xmin = xmin;
}

/* HeapTupleSatisfiesVacuum(), with a shortcut for the commonest case. */
static HTSV_Result
fate_of(Surveyor *surveyor, HeapTupleHeader version, OffsetNumber offset)
{
	HeapTupleData tuple = {.t_data = version,
						   .t_tableOid = RelationGetRelid(surveyor->table)};

	if (HeapTupleHeaderXminCommitted(version) && version_is_untouched(version))
		return HEAPTUPLE_LIVE;

	tuple.t_len =
		ItemIdGetLength(PageGetItemId(BufferGetPage(surveyor->buffer), offset));
	ItemPointerSet(&tuple.t_self, BufferGetBlockNumber(surveyor->buffer), offset);
	return HeapTupleSatisfiesVacuum(&tuple, surveyor->cutoffs->running.xid,
									surveyor->buffer);
}

static void
note_fate(Surveyor *surveyor, HeapTupleHeader version, HTSV_Result fate)
{
	PageSurvey *survey = surveyor->survey;

	if (fate == HEAPTUPLE_LIVE)
		note_live_xmin(surveyor, version);
	else
		survey->visible = false;

	/* A transaction in progress will report its own changes when it ends. */
	survey->live += fate == HEAPTUPLE_LIVE || fate == HEAPTUPLE_DELETE_IN_PROGRESS;
	survey->recently_dead += fate == HEAPTUPLE_RECENTLY_DEAD;
	survey->removable += fate == HEAPTUPLE_DEAD;
}

static bool
xmax_precedes(HeapTupleHeader version, IdPair limit)
{
	TransactionId xmax = HeapTupleHeaderGetRawXmax(version);

	if (xmax == InvalidTransactionId)
		return false;
	if (version->t_infomask & HEAP_XMAX_IS_MULTI)
		return MultiXactIdPrecedes(xmax, limit.multi);
	return TransactionIdPrecedes(xmax, limit.xid);
}

/*
 * Note whether the version's xmin and xmax can be frozen, and whether they must be.  An
 * id older than relfrozenxid or relminmxid is damage.  It counts as overdue, so that
 * the attempt to freeze it reports the error.
 */
static void
note_ids(Surveyor *surveyor, HeapTupleHeader version)
{
	PageSurvey *survey = surveyor->survey;
	const Cutoffs *cutoffs = surveyor->cutoffs;
	TransactionId xmin = HeapTupleHeaderGetXmin(version);

	if (!heap_tuple_needs_eventual_freeze(version))
		return;

	survey->frozen = false;
	if ((TransactionIdIsNormal(xmin) &&
		 TransactionIdPrecedes(xmin, cutoffs->table.xid)) ||
		xmax_precedes(version, cutoffs->table))
	{
		survey->overdue = true;
		survey->plain = false;
		id_pair_lower(&survey->oldest, cutoffs->table);
	}
	else if (compat_version_is_overdue(version, cutoffs, &survey->oldest))
		survey->overdue = true;

	if (HeapTupleHeaderGetRawXmax(version) != InvalidTransactionId &&
		!xmax_precedes(version, cutoffs->running))
		survey->freezable = false;
}

/*
 * Can an untouched version be counted as live without a closer look?  Most can: they
 * are frozen, or have the same xmin as the version examined before them.
 *
 * may_hint says that we have set a hint bit on this page, and so have dirtied it
 * already.  The version then gets its own hint bit here.
 */
static inline bool
adds_nothing(Surveyor *surveyor, HeapTupleHeader version, bool may_hint)
{
	if (HeapTupleHeaderXminFrozen(version))
		return true;
	if (HeapTupleHeaderGetRawXmin(version) != surveyor->known_xmin ||
		surveyor->known_xmin == InvalidTransactionId ||
		HeapTupleHeaderXminInvalid(version))
		return false;
	if (may_hint)
		version->t_infomask |= HEAP_XMIN_COMMITTED;
	return HeapTupleHeaderXminCommitted(version);
}

static inline void
note_version(Surveyor *surveyor, HeapTupleHeader version, OffsetNumber offset,
			 bool *hinted)
{
	PageSurvey *survey = surveyor->survey;
	bool untouched = version_is_untouched(version);

	if (untouched && adds_nothing(surveyor, version, *hinted))
		survey->live++;
	else
	{
		bool had_hint = HeapTupleHeaderXminCommitted(version);

		note_fate(surveyor, version, fate_of(surveyor, version, offset));
		note_ids(surveyor, version);
		if (!untouched)
			survey->plain = false;
		else if (HeapTupleHeaderXminCommitted(version))
		{
			surveyor->known_xmin = HeapTupleHeaderGetRawXmin(version);
			*hinted |= !had_hint;
		}
	}

	if (unlikely(warm_is_suspect(version)))
	{
		surveyor->suspect_versions++;
		survey->suspects += !HeapTupleHeaderIsHotUpdated(version);
	}
}

/*
 * Fill in the survey of a page, whose exclusive lock the caller holds. *offset follows
 * the item being examined, for the context of an error.
 */
void
survey_page(Relation table, Buffer buffer, const Cutoffs *cutoffs, PageSurvey *survey,
			OffsetNumber *offset)
{
	Surveyor surveyor = {
		.table = table, .buffer = buffer, .cutoffs = cutoffs, .survey = survey};
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	bool hinted = false;

	Assert(buffer_is_locked_exclusively(buffer));

	if (last > MaxHeapTuplesPerPage)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("page has %u items, more than a table's page can hold", last)));

	memset(survey, 0, offsetof(PageSurvey, dead));
	survey->visible = survey->frozen = survey->freezable = survey->plain = true;
	survey->oldest = cutoffs->running;

	for (OffsetNumber at = FirstOffsetNumber; at <= last; at++)
	{
		ItemId item = PageGetItemId(page, at);

		*offset = at;
		if (ItemIdIsDead(item))
			survey->dead[survey->dead_count++] = at;
		else if (ItemIdIsUsed(item))
			survey->in_use = true;
		if (ItemIdIsNormal(item))
			note_version(&surveyor, (HeapTupleHeader) PageGetItem(page, item), at,
						 &hinted);
	}
	*offset = InvalidOffsetNumber;

	if (surveyor.suspect_versions > 0)
		survey->suspects = Max(survey->suspects, 1);
}
