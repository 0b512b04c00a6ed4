/*
 * Chain conversion: its life cycle, and what its passes have in common.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "utils/memutils.h"

#include "certify/state.h"
#include "compat/attempt.h"
#include "compat/block_stream.h"
#include "stale/clean_indexes.h"
#include "warm/columns.h"
#include "warm/vetting.h"

/* Vetted functions cannot fail on a row that a valid index already holds. */
static bool
may_fail(Relation index)
{
	return warm_index_computes(index) &&
		   (!index->rd_index->indisvalid || !warm_index_is_vetted(index));
}

static bool
may_read_toast(Relation table, Relation index)
{
	Bitmapset *columns = warm_index_columns(index);
	int member = -1;

	while ((member = bms_next_member(columns, member)) >= 0)
		if (MEMBER_COLUMN(member) <= 0 ||
			TupleDescAttr(RelationGetDescr(table), MEMBER_COLUMN(member) - 1)->attlen ==
				-1)
			return OidIsValid(table->rd_rel->reltoastrelid);
	return false;
}

/* Returns the index's position among those to be swept, or -1 if it need not be. */
static int
enlist(WarmConversion *conversion, Relation index)
{
	IndexPurity purity;

	if (!warm_index_is_capable(index))
		return -1;
	purity = clean_index_ask(index, conversion->oldest_xmin);
	if (purity == INDEX_CLEAN)
		return -1;

	conversion->capable[conversion->capable_count] =
		(CapableIndex){.relation = index, .may_vouch = purity == INDEX_WATCHED};
	conversion->any_computes |= warm_index_computes(index);
	conversion->runs_user_code |= may_fail(index);
	conversion->may_read_toast |= may_read_toast(conversion->table, index);
	return conversion->capable_count++;
}

WarmConversion *
warm_conversion_begin(Relation table, Relation *indexes, int index_count,
					  TransactionId oldest_xmin, BufferAccessStrategy strategy)
{
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "thermos conversion", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	WarmConversion *conversion = palloc0(sizeof(WarmConversion));

	conversion->table = table;
	conversion->oldest_xmin = oldest_xmin;
	/* Vacuum's own ring would lose a leaf's table pages between verdict and deletion. */
	conversion->strategy = strategy != NULL ? block_stream_large_ring() : NULL;
	conversion->memory = memory;
	conversion->makers =
		AllocSetContextCreate(memory, "thermos makers", ALLOCSET_DEFAULT_SIZES);
	conversion->noted_block = InvalidBlockNumber;
	conversion->capable_position = palloc(index_count * sizeof(int));
	conversion->capable = palloc0(index_count * sizeof(CapableIndex));

	for (int i = 0; i < index_count; i++)
		conversion->capable_position[i] = enlist(conversion, indexes[i]);
	suspects_init(&conversion->suspects, conversion->capable_count);

	MemoryContextSwitchTo(caller);
	return conversion;
}

void
warm_conversion_end(WarmConversion *conversion, bool noted_every_suspect)
{
	Assert(conversion->counts.suspects == 0);
	for (int i = 0; noted_every_suspect && i < conversion->capable_count; i++)
		if (conversion->capable[i].may_vouch)
			clean_index_vouch(conversion->capable[i].relation);
	MemoryContextDelete(conversion->memory);
}

void
warm_conversion_reset(WarmConversion *conversion)
{
	for (int i = 0; i < conversion->capable_count; i++)
	{
		CapableIndex *index = &conversion->capable[i];

		index->may_vouch &= index->swept || conversion->counts.suspects == 0;
		index->swept = false;
	}
	suspects_reset(&conversion->suspects);
	conversion->counts.suspects = 0;
	conversion->counts.candidates = 0;
	conversion->counts.pages = 0;
	conversion->noted_block = InvalidBlockNumber;
	conversion->next_to_certify = 0;
}

static bool
has_toasted_values(Relation table)
{
	Relation toast = table_open(table->rd_rel->reltoastrelid, AccessShareLock);
	BlockNumber blocks = RelationGetNumberOfBlocks(toast);

	table_close(toast, AccessShareLock);
	return blocks > 0;
}

bool
warm_conversion_needs_subtransactions(const WarmConversion *conversion)
{
	return conversion->runs_user_code ||
		   (conversion->may_read_toast && has_toasted_values(conversion->table));
}

/*
 * Parallel mode allows no subtransaction.  Any TOAST is then newer than this vacuum,
 * so its row is no candidate, and nothing is lost by leaving it alone.
 */
bool
conversion_shuns_toast(const WarmConversion *conversion)
{
	return conversion->may_read_toast && IsInParallelMode();
}

const WarmConversionCounts *
warm_conversion_counts(const WarmConversion *conversion)
{
	return &conversion->counts;
}

Size
warm_conversion_bytes(const WarmConversion *conversion)
{
	if (conversion->counts.suspects == 0)
		return 0;
	return MemoryContextMemAllocated(conversion->suspects.memory, false);
}

WarmEntryMaker *
conversion_maker(WarmConversion *conversion, int position)
{
	CapableIndex *index = &conversion->capable[position];

	if (index->maker == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(conversion->makers);

		index->maker =
			warm_maker_create(conversion->table, index->relation, WARM_AS_OWNER);
		MemoryContextSwitchTo(caller);
	}
	return index->maker;
}

uint32
conversion_hash(WarmEntryMaker *maker, const WarmEntry *entry)
{
	uint32 hash;

	if (!entry->present)
		return SUSPECT_NO_ENTRY;
	hash = warm_entry_hash(maker, entry);
	return Max(hash, SUSPECT_FIRST_HASH);
}

/* An expression that was interrupted may have left its state in any shape. */
static void
recover(WarmConversion *conversion, ErrorData *error)
{
	for (int i = 0; i < conversion->capable_count; i++)
		conversion->capable[i].maker = NULL;
	MemoryContextReset(conversion->makers);

	if (!conversion->warned)
		ereport(
			WARNING,
			(errcode(error->sqlerrcode),
			 errmsg("could not compute an index entry for table \"%s\": %s",
					RelationGetRelationName(conversion->table), error->message),
			 errdetail("Some stale index entries remain, and their rows' pages "
					   "cannot become all-visible."),
			 errhint("If this recurs, mend the index's functions or drop the index.")));
	conversion->warned = true;
	FreeErrorData(error);
}

/*
 * Runs a step that makes entries, and says whether it got through.
 *
 * Heap's vacuum runs no expression, so a broken one must not stop ours and lead
 * to wraparound.  And as vacuum holds back no horizon, a row can die and lose its
 * TOAST while it is being read.
 */
bool
conversion_try(WarmConversion *conversion, bool any_toasted, void (*step)(void *),
			   void *argument)
{
	ErrorData *error = NULL;

	if ((conversion->any_computes || (any_toasted && conversion->may_read_toast)) &&
		!IsInParallelMode())
		error = attempt(step, argument);
	else
		step(argument);

	if (error == NULL)
		return true;
	recover(conversion, error);
	return false;
}
