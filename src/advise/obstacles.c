/*
 * Saying what stands in the way of a table's gain.  Nothing is blamed on a guess.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "commands/defrem.h"
#include "lib/stringinfo.h"

#include "advise/estimate.h"
#include "advise/obstacles.h"
#include "advise/prospects.h"
#include "stats/counters.h"
#include "warm/columns.h"

#define FILLFACTOR_OBSTACLE                                                            \
	"fillfactor %d leaves updates too little room; without it the table would make its own"

static char *
column_list(const TableFacts *table, const Bitmapset *columns)
{
	StringInfoData list;

	initStringInfo(&list);
	for (AttrNumber number = 1; number <= table->column_count; number++)
		if (bms_is_member(COLUMN_MEMBER(number), columns) &&
			table->columns[number].name != NULL)
			appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "",
							 table->columns[number].name);
	return list.data;
}

/* The word that goes before "index", or NULL if its kind is no obstacle. */
static const char *
kind_of_obstacle(const IndexFacts *index)
{
	const char *method;

	switch (index->rules.obstacle)
	{
		case WARM_OBSTACLE_NONE:
			break;
		case WARM_OBSTACLE_INVALID:
			return "invalid";
		case WARM_OBSTACLE_WHOLE_ROW:
			return "whole-row";
		case WARM_OBSTACLE_SETTINGS:
			return "setting-dependent";
		case WARM_OBSTACLE_METHOD:
			method = get_am_name(index->method);
			return method != NULL ? method : "dropped";
		case WARM_OBSTACLE_EXCLUSION:
			return "exclusion";
		case WARM_OBSTACLE_UNIQUE:
			return "unique";
	}
	return index->is_trusted ? NULL : "unvetted";
}

static char *
blame_index(const TableFacts *table, const IndexFacts *index, const Bitmapset *columns)
{
	const char *kind = kind_of_obstacle(index);
	bool allows_same_entry =
		index->rules.tolerance != WARM_NOTHING && index->is_trusted;

	if (index->reads_large_value)
		return psprintf(
			"index %s blocks WARM for every update, as it is computed from a large value",
			index->name);
	if (kind == NULL)
		return psprintf(
			"index %s blocks WARM for updates of (%s), which change only its INCLUDE columns",
			index->name, column_list(table, columns));
	if (bms_is_member(COLUMN_MEMBER(0), index->rules.columns))
		return psprintf("%s index %s blocks WARM for every update", kind, index->name);
	return psprintf("%s index %s blocks WARM for updates %s (%s)%s", kind, index->name,
					allows_same_entry ? "that change its entry" : "of",
					column_list(table, columns),
					index->rules.obstacle == WARM_OBSTACLE_NONE ?
						"; see thermos.trust_index_functions" :
						"");
}

/* A statement whose updates were mostly HOT sets its columns to what they were. */
static bool
changes_what_it_sets(const Write *write)
{
	return write->key_updates * 2 > write->updates;
}

static List *
add_indexes(List *texts, const TableFacts *table, List *writes)
{
	ListCell *index_cell;
	ListCell *cell;

	foreach(index_cell, table->indexes)
	{
		const IndexFacts *index = lfirst(index_cell);
		Bitmapset *columns = NULL;
		double blocked = 0;

		foreach(cell, writes)
		{
			const Write *write = lfirst(cell);
			double share =
				changes_what_it_sets(write) ? index_block_share(index, write) : 0;

			blocked += share * write->key_updates;
			if (share > 0)
				columns = bms_join(columns,
								   bms_intersect(write->columns, index->rules.columns));
		}
		if (blocked > NOTABLE_SHARE * table->cold_updates)
			texts = lappend(texts, makeString(blame_index(table, index, columns)));
	}

	foreach(cell, writes)
	{
		const Write *write = lfirst(cell);

		if (write->shows_changes && changes_what_it_sets(write) &&
			write->key_updates > NOTABLE_SHARE * table->cold_updates &&
			changes_every_index(table, write))
			texts = list_append_unique(
				texts, makeString(psprintf("updates of (%s) change every index",
										   column_list(table, write->columns))));
	}
	return texts;
}

static List *
of_heap_table(const TableFacts *table, const ServerFacts *server, List *writes)
{
	List *texts = add_indexes(NIL, table, writes);
	Estimate estimate = estimate_table(table, server, writes);
	double unchanged_chunks = 0;
	ListCell *cell;

	if (!table->would_make_room)
	{
		TableFacts without = *table;

		without.would_make_room = true;
		if (estimate_table(&without, server, writes).saved - estimate.saved >
			NOTABLE_SHARE * estimate.heap)
			texts = lappend(
				texts, makeString(psprintf(FILLFACTOR_OBSTACLE, table->fillfactor)));
	}

	foreach(cell, writes)
	{
		const Write *write = lfirst(cell);

		if (write->seen != NULL)
			unchanged_chunks += write->chunks_rewritten * write->unchanged_share;
	}
	if (XLogLogicalInfoActive() && table->is_logged && unchanged_chunks > 0)
		texts = lappend(
			texts,
			makeString(pstrdup(
				"wal_level = logical has unchanged large values written again")));
	return texts;
}

/* A thermos table has counted why its updates were not WARM. */
static List *
of_thermos_table(const TableFacts *table, List *writes)
{
	int64 counts[THERMOS_COUNTERS] = {0};
	List *texts = NIL;
	double notable;
	Slot *slot;

	counters_publish();
	slot = slots_find(table->oid);
	if (slot == NULL)
		return NIL;
	for (int counter = 0; counter < THERMOS_COUNTERS; counter++)
		counts[counter] = (int64) pg_atomic_read_u64(&slot->counts[counter]);
	slots_release(slot);

	notable = NOTABLE_SHARE *
			  (double) (counts[COUNT_HOT_UPDATES] + counts[COUNT_WARM_UPDATES] +
						counts[COUNT_ORDINARY_UPDATES]);
	if (counts[COUNT_NOT_WARM_INDEX] > notable)
		texts = add_indexes(texts, table, writes);
	if (counts[COUNT_NOT_WARM_OLD_SNAPSHOT] > notable)
		texts =
			lappend(texts, makeString(psprintf("old snapshots kept " INT64_FORMAT
											   " updates from being WARM",
											   counts[COUNT_NOT_WARM_OLD_SNAPSHOT])));
	if (counts[COUNT_NOT_WARM_PAGE_FULL] > notable && !table->would_make_room)
		texts = lappend(texts,
						makeString(psprintf(FILLFACTOR_OBSTACLE, table->fillfactor)));
	return texts;
}

static int
compare_texts(const ListCell *a, const ListCell *b)
{
	return strcmp(strVal(lfirst(a)), strVal(lfirst(b)));
}

/* Sentences, as String nodes, in a fixed order. */
List *
obstacles_of_table(const TableFacts *table, const ServerFacts *server, List *writes)
{
	List *texts = table->is_thermos ? of_thermos_table(table, writes) :
									  of_heap_table(table, server, writes);

	list_sort(texts, compare_texts);
	return texts;
}
