/*
 * What the catalogs and the statistics say of a table and its indexes.
 */
#ifndef THERMOS_ADVISE_FACTS_H
#define THERMOS_ADVISE_FACTS_H

#include "access/attnum.h"
#include "access/htup.h"
#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

#include "warm/index_rules.h"

typedef struct ColumnFacts
{
	const char *name;  /* NULL if it has been dropped */
	double width;	   /* in the row, on average, with nulls as 0 */
	double null_share; /* negative if that is not known */
	double distinct;
	bool ascends; /* with the rows' places, as a sequence's values do */
	bool may_be_large;
	bool is_large; /* all the values that ANALYZE met were */
} ColumnFacts;

/* Sets of columns are offset with COLUMN_MEMBER(). */
typedef struct IndexFacts
{
	const char *name; /* quoted, and qualified if need be */
	Oid method;
	WarmIndexRules rules;
	Bitmapset *keys; /* the columns that can move its entry: all but the included */
	bool is_trusted;
	bool is_ready;
	bool is_plain; /* it has no expression or predicate */
	bool is_partial;
	bool is_unique;
	bool is_sortable; /* its entries can be held (S1) */
	bool
		reads_large_value; /* in its expressions or predicate, so that no update is WARM */

	double held;	 /* the share of the table's rows that it covers */
	double entries;	 /* for each row written: held, or 0 if it keeps none for a row */
	double computed; /* the share of the rows for which its functions must be run */
	double tuple_bytes;	 /* of an entry that stands alone */
	double stored_bytes; /* of the index's size, for each entry */
	double pages;
	double distinct_keys;
	double old_key_pages; /* the pages that entries for existing rows' keys fall on */
	double new_key_pages; /* and those for new keys: few, if the keys ascend */
} IndexFacts;

typedef struct TableName
{
	const char *schema;
	const char *table;
} TableName;

typedef struct TableFacts
{
	Oid oid;
	TableName name;
	List *names; /* TableNames that statements can use: its own, and its ancestors' */
	bool is_thermos;
	bool is_materialized_view;
	bool is_logged;
	bool has_triggers;
	int fillfactor; /* 0 if it has none of its own */
	bool would_make_room;

	AttrNumber column_count;
	ColumnFacts *columns; /* by attribute number, from 1 */
	List *indexes;		  /* IndexFacts, of those that concern updates */
	double rows;
	double pages;
	double row_bytes; /* of a row's values */
	double toast_pages;

	/* Since the statistics were last reset. */
	double inserts;
	double deletes;
	double updates;
	double cold_updates; /* those that were not HOT */
	double
		moved_updates; /* those that left their page; negative if that is not counted */
	double scans;
	double chunks_inserted; /* in its TOAST table */
	double chunks_deleted;
} TableFacts;

/* One over another, within 0 and 1.  0 if there is no whole. */
static inline double
share_of(double part, double whole)
{
	return whole > 0 ? Max(0, Min(part / whole, 1)) : 0;
}

#endif
