/*
 * Tables whose rows another extension keeps elsewhere: TimescaleDB in chunks, which are
 * inheritance children, and Citus in shards on other servers.
 */
#ifndef THERMOS_COMMON_REMOTE_ROWS_H
#define THERMOS_COMMON_REMOTE_ROWS_H

#include "nodes/pg_list.h"

extern bool table_is_hypertable(Oid table);

/* The tables that hold a hypertable's or a chunk's compressed rows.  None is locked. */
extern List *compressed_tables_of(Oid table);

/* Is it a table of Citus's: distributed, reference, or local but in its metadata? */
extern bool table_has_shards(Oid table);

/* Asks each shard's server.  One that gives no answer counts as using another method. */
extern bool shards_all_use(Oid table, const char *access_method);

#endif
