/*
 * The second scan of a concurrent index build: adding the rows that the first missed.
 *
 * An index that is not yet valid forbids WARM for its columns, so as on heap a chain
 * has at most one entry in it, and the TIDs alone say which are missing.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/index.h"

#include "build/table_scan.h"
#include "build/validate.h"
#include "compat/heap.h"

/* The index's TIDs in ascending order, taken one table page at a time. */
typedef struct IndexedRoots
{
	Tuplesortstate *sorted;
	ItemPointerData next; /* invalid at the end */
	BlockNumber block;
	bool on_page[MaxHeapTuplesPerPage + 1];
} IndexedRoots;

static void
advance(IndexedRoots *roots)
{
	Datum encoded;
	bool isnull;

	ItemPointerSetInvalid(&roots->next);
	if (compat_sort_next_datum(roots->sorted, &encoded, &isnull))
		itemptr_decode(&roots->next, DatumGetInt64(encoded));
}

static bool
is_indexed(IndexedRoots *roots, ItemPointer root)
{
	if (ItemPointerGetBlockNumber(root) != roots->block)
	{
		roots->block = ItemPointerGetBlockNumber(root);
		memset(roots->on_page, false, sizeof(roots->on_page));
		for (; ItemPointerIsValid(&roots->next) &&
			   ItemPointerGetBlockNumber(&roots->next) <= roots->block;
			 advance(roots))
			if (ItemPointerGetBlockNumber(&roots->next) == roots->block &&
				ItemPointerGetOffsetNumber(&roots->next) <= MaxHeapTuplesPerPage)
				roots->on_page[ItemPointerGetOffsetNumber(&roots->next)] = true;
	}
	return roots->on_page[ItemPointerGetOffsetNumber(root)];
}

void
warm_index_validate_scan(Relation table, Relation index, IndexInfo *info,
						 Snapshot snapshot, ValidateIndexState *state)
{
	IndexedRoots roots = {.sorted = state->tuplesort, .block = InvalidBlockNumber};
	IndexUniqueCheck check = info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO;
	BuildScan rows;

	advance(&roots);
	/* Not synchronized: the merge needs the blocks in order. */
	build_scan_begin(&rows,
					 table_beginscan_strat(table, snapshot, 0, NULL, true, false), info,
					 true);
	while (build_scan_next(&rows))
	{
		ItemPointerData root = build_scan_root(&rows);

		state->htups += 1;
		if (is_indexed(&roots, &root) || !build_scan_form_entry(&rows))
			continue;
		(void) index_insert(index, rows.values, rows.isnull, &root, table, check, false,
							info);
		state->tups_inserted += 1;
	}
	build_scan_end(&rows);
}
