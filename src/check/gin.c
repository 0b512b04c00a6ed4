/*
 * Does a GIN index have entries that belong to no row, or to another?
 *
 * A row that the check's snapshot sees had its line pointer before the index was read,
 * so every entry that was found for it must be its own.  An entry that leads to no row
 * may have been vacuumed since, and is reported only if the table's page has not
 * changed.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/tuplesort.h"

#include "check/gin.h"
#include "check/postings.h"
#include "compat/admin.h"
#include "warm/entry.h"

/* The keys of one column of a row, in the index's order. */
typedef struct ColumnKeys
{
	int32 count;
	Datum *values;
	GinNullCategory *categories;
} ColumnKeys;

struct GinCheck
{
	Check *check;
	GinState state;
	IndexEval *eval;
	XLogRecPtr read_after; /* the index was read after all WAL up to here */
	CheckedPage *page;

	/* Of byteas: a TID as a number, high byte first, and then its key's tuple. */
	Tuplesortstate *sort;
	bool exhausted;
	Place next; /* the first entry that has not been checked */
	PGAlignedBlock next_key;
};

static void
add_to_sort(IndexTuple key, Size key_size, const ItemPointerData *tid, void *argument)
{
	GinCheck *gin = argument;
	Place place = place_of_entry(gin->state.index, tid);
	uint64 number = pg_hton64((uint64) place.block << 16 | place.offset);
	bytea *bytes = palloc(VARHDRSZ + sizeof(number) + key_size);

	SET_VARSIZE(bytes, VARHDRSZ + sizeof(number) + key_size);
	memcpy(VARDATA(bytes), &number, sizeof(number));
	memcpy(VARDATA(bytes) + sizeof(number), key, key_size);
	tuplesort_putdatum(gin->sort, PointerGetDatum(bytes), false);
	pfree(bytes);
}

static void
advance(GinCheck *gin)
{
	Datum sorted;
	bool isnull;
	bytea *bytes;
	uint64 number;

	CHECK_FOR_INTERRUPTS();
	gin->exhausted = !compat_sort_next_copy(gin->sort, &sorted, &isnull);
	if (gin->exhausted)
		return;
	bytes = (bytea *) DatumGetPointer(sorted);
	memcpy(&number, VARDATA(bytes), sizeof(number));
	number = pg_ntoh64(number);
	gin->next =
		(Place){gin->state.index, (BlockNumber) (number >> 16), (OffsetNumber) number};
	memcpy(gin->next_key.data, VARDATA(bytes) + sizeof(number),
		   VARSIZE(bytes) - VARHDRSZ - sizeof(number));
	pfree(bytes);
}

GinCheck *
gin_check_begin(Check *check, Relation index, int memory_kb)
{
	GinCheck *gin = palloc0(sizeof(GinCheck));

	gin->check = check;
	initGinState(&gin->state, index);
	gin->eval = warm_eval_create(check->table, index, WARM_AS_OWNER);
	gin->read_after =
		RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetXLogInsertRecPtr();
	gin->sort = tuplesort_begin_datum(BYTEAOID, ByteaLessOperator, InvalidOid, false,
									  memory_kb, NULL, TUPLESORT_NONE);
	check_postings(check, &gin->state, add_to_sort, gin);
	tuplesort_performsort(gin->sort);
	advance(gin);
	return gin;
}

static bool
next_is_for(const GinCheck *gin, Place root)
{
	return !gin->exhausted && gin->next.block == root.block &&
		   gin->next.offset == root.offset;
}

/* Is the next entry's key one of the row's? */
static bool
next_is_among(GinCheck *gin, const ColumnKeys *columns)
{
	IndexTuple tuple = (IndexTuple) gin->next_key.data;
	OffsetNumber column = gintuple_get_attrnum(&gin->state, tuple);
	const ColumnKeys *keys = &columns[column - 1];
	GinNullCategory category;
	Datum value = gintuple_get_key(&gin->state, tuple, &category);
	int low = 0;
	int high = keys->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		int order = ginCompareEntries(&gin->state, column, value, category,
									  keys->values[middle], keys->categories[middle]);

		if (order == 0)
			return true;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return false;
}

/* Do all the entries for the root belong to this version of its chain? */
static bool
entries_are_its_own(GinCheck *gin, Place root, OffsetNumber visible)
{
	HeapTupleData version = checked_version(gin->page, visible);
	ColumnKeys columns[INDEX_MAX_KEYS];
	WarmEntry row;

	warm_eval_reset(gin->eval);
	warm_entry_of_version(gin->eval, &version, &row);
	if (!row.present)
		return false;
	for (int i = 0; i < gin->state.origTupdesc->natts; i++)
		columns[i].values =
			ginExtractEntries(&gin->state, (OffsetNumber) (i + 1), row.values[i],
							  row.isnull[i], &columns[i].count, &columns[i].categories);

	for (; next_is_for(gin, root); advance(gin))
		if (!next_is_among(gin, columns))
			return false;
	return true;
}

/*
 * Is the table's page as it was before the index was read?  An unlogged page has no LSN
 * to tell.  No other session can change a temporary one.
 */
static bool
page_is_unchanged(GinCheck *gin)
{
	Relation table = gin->check->table;

	return RelationUsesLocalBuffers(table) ||
		   (RelationNeedsWAL(table) &&
			PageGetLSN(gin->page->copy.data) <= gin->read_after);
}

static void
blame_dangling(GinCheck *gin, Place root)
{
	check_report(gin->check, root, FAULT_DANGLING_ENTRY,
				 "No chain begins at the entry's TID.");
}

/* Check all the entries that point at this TID. */
static void
check_root(GinCheck *gin, Place root)
{
	CheckedPage *page = gin->page;
	CheckedItem item = {0};

	if (root.offset >= FirstOffsetNumber && root.offset <= page->last)
		item = page->items[root.offset];

	if (item.visible_version != InvalidOffsetNumber)
	{
		if (!page->items[item.visible_version].damaged &&
			!entries_are_its_own(gin, root, item.visible_version))
			check_report(
				gin->check, root, FAULT_STALE_ENTRY,
				"An entry is not the row's, and scans of this index do not recheck.");
	}
	else if (!item.damaged && !may_have_entries(page->copy.data, root.offset) &&
			 page_is_unchanged(gin))
		blame_dangling(gin, root);
}

static void
skip_root(GinCheck *gin, Place root)
{
	while (next_is_for(gin, root))
		advance(gin);
}

static bool
next_is_on_page(const GinCheck *gin)
{
	return !gin->exhausted && gin->next.block == gin->page->block;
}

static void
check_entries_on_page(void *argument)
{
	GinCheck *gin = argument;

	while (next_is_on_page(gin))
	{
		Place root = gin->next;

		check_root(gin, root);
		skip_root(gin, root);
	}
}

void
gin_check_page(GinCheck *gin, CheckedPage *page)
{
	gin->page = page;
	if (page->usable && next_is_on_page(gin))
		check_guarded(gin->check, (Place){gin->state.index, page->block, 0},
					  FAULT_DAMAGED_VALUE, check_entries_on_page, gin);
	while (next_is_on_page(gin))
		advance(gin);
}

/* What is left points past the pages that were read.  The table may have grown since. */
void
gin_check_end(GinCheck *gin)
{
	BlockNumber size = RelationGetNumberOfBlocks(gin->check->table);

	while (!gin->exhausted)
	{
		Place root = gin->next;

		if (root.block >= size)
			blame_dangling(gin, root);
		skip_root(gin, root);
	}
	tuplesort_end(gin->sort);
}
