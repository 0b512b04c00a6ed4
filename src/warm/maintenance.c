/*
 * Where CLUSTER and ANALYZE must know of WARM.
 */
#include "postgres.h"

#include "compat/table.h"
#include "warm/entry.h"
#include "warm/marks.h"
#include "warm/warm.h"

/*
 * CLUSTER must copy every version exactly once, also one that no entry matches,
 * such as a version older than the index.  Sorting does not depend on the entries.
 */
void
warm_copy_for_cluster(Relation old_table, Relation new_table, Relation index,
					  bool use_sort, TransactionId oldest_xmin,
					  TransactionId *xid_cutoff, MultiXactId *multi_cutoff,
					  double *kept, double *removed, double *recently_dead)
{
	bool sort = use_sort || (index != NULL && warm_index_is_capable(index));

	heap_routine->relation_copy_for_cluster(old_table, new_table, index, sort,
											oldest_xmin, xid_cutoff, multi_cutoff, kept,
											removed, recently_dead);
}

/* ANALYZE replaces the count of dead rows, and must not call autovacuum off. */
bool
warm_analyze_next_tuple(TableScanDesc scan, TransactionId oldest_xmin,
						double *live_rows, double *dead_rows, TupleTableSlot *slot)
{
	if (!heap_routine->scan_analyze_next_tuple(scan, oldest_xmin, live_rows, dead_rows,
											   slot))
		return false;
	if (warm_is_suspect(((HeapTupleTableSlot *) slot)->tuple->t_data))
		*dead_rows += 1;
	return true;
}
