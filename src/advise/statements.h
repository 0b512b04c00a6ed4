/*
 * The writes that pg_stat_statements has seen.
 */
#ifndef THERMOS_ADVISE_STATEMENTS_H
#define THERMOS_ADVISE_STATEMENTS_H

#include "nodes/pg_list.h"

typedef enum WriteKind
{
	WRITE_INSERT,  /* heap and thermos log each row */
	WRITE_LOAD,	   /* an INSERT whose form lets thermos log a page at a time */
	WRITE_COPY,	   /* both log a page at a time */
	WRITE_CREATE,  /* CREATE TABLE AS: over before the table can be converted */
	WRITE_REFRESH, /* of a materialized view, whose indexes are built afterwards */
	WRITE_UPDATE,
	WRITE_UPSERT /* ON CONFLICT DO UPDATE, or a MERGE that inserts and updates */
} WriteKind;

/* WAL as PostgreSQL counted it. */
typedef struct WalCounts
{
	double bytes;
	double records;
	double images;
} WalCounts;

/* What one statement, in all its calls, did to one table. */
typedef struct SeenWrite
{
	const char *schema; /* NULL if the statement names none */
	const char *table;
	WriteKind kind;
	List *assigned; /* the columns that it may change, as String nodes */
	List *given;	/* those of them whose value comes whole from outside the row */
	double calls;
	double rows;
	bool rows_are_its_own; /* not so in a WITH, as rows counts the outer command's */
	bool wal_is_its_own;   /* not so if the statement writes twice */
	WalCounts wal;
} SeenWrite;

extern List *statements_read(void);

#endif
