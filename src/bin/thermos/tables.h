/*
 * Choosing the tables of a database.
 */
#ifndef THERMOS_BIN_TABLES_H
#define THERMOS_BIN_TABLES_H

#include "options.h"
#include "session.h"

typedef enum Outcome
{
	PENDING,	 /* not tried yet */
	BUSY,		 /* worth another try */
	UNCHECKED,	 /* a shard's check failed, for a reason that may pass */
	DONE,		 /* converted, reverted, or found sound */
	UNCHANGED,	 /* had the wanted access method already */
	PASSED_OVER, /* no run could do anything about it */
	REFUSED,	 /* should have been done, and was not */
	DAMAGED,
	OUTCOME_COUNT
} Outcome;

typedef struct Table
{
	char *oid;	/* it is addressed by this, so that a rename cannot misdirect us */
	char *name; /* qualified and quoted, for the report */
	bool has_shards;
	Outcome outcome;
	char *reason; /* for an outcome that needs one */
} Table;

typedef struct Tables
{
	Table *tables;
	int count;
} Tables;

/* Each is the text of an array of OIDs. */
typedef struct Selection
{
	char *named[SELECTOR_COUNT];
	char *listed; /* the tables that list_tables() has returned */
} Selection;

/* Looks up the options' names, once, since a table may be renamed or dropped later. */
extern bool begin_selection(Session *session, Selection *selection);
extern void end_selection(Selection *selection);

/*
 * Lists the selected tables that it has not listed before, parents first.  It locks none
 * of them.  Those that are not PENDING need not be tried.
 */
extern bool list_tables(Session *session, Selection *selection, Tables *list);

/* Takes over the reason, which may be NULL. */
extern void set_outcome(Table *table, Outcome outcome, char *reason);

#endif
