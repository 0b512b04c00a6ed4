/*
 * SQL about Citus's shards and TimescaleDB's chunks.  The program includes this too, so
 * it needs nothing of the server's.
 */
#ifndef THERMOS_COMMON_REMOTE_SQL_H
#define THERMOS_COMMON_REMOTE_SQL_H

/*
 * Commands for run_command_on_placements.  They run with the caller's rights on the
 * worker's own search path, where other roles may create objects.  So every name and
 * operator in them must be qualified.
 *
 * Citus fills in the shard's name, but leaves out the schema if that is public.
 */
#define THE_SHARD                                                                      \
	"CASE WHEN pg_catalog.cardinality(pg_catalog.parse_ident(%1$L))"                   \
	" OPERATOR(pg_catalog.=) 1 THEN pg_catalog.concat('public.', %1$L)"                \
	" ELSE %1$L END::pg_catalog.regclass"

/* As a literal. */
#define ASK_SHARDS_METHOD                                                              \
	"$command$SELECT amname FROM pg_catalog.pg_class c, pg_catalog.pg_am a"            \
	" WHERE a.oid OPERATOR(pg_catalog.=) relam"                                        \
	" AND c.oid OPERATOR(pg_catalog.=) " THE_SHARD "$command$"

/*
 * A chunk's compressed rows are in a table that inherits from neither the chunk nor its
 * hypertable.  The two queries give the OIDs of each chunk and that table.  Older versions
 * of TimescaleDB fail the condition, and need the second.
 */
#define HAS_COMPRESS_RELID                                                             \
	"EXISTS (SELECT FROM pg_attribute JOIN pg_class c ON c.oid = attrelid"             \
	" JOIN pg_namespace n ON n.oid = relnamespace WHERE (nspname, relname, attname)"   \
	" = ('_timescaledb_catalog', 'compression_settings', 'compress_relid'))"

#define COMPRESSED_BY_RELID                                                            \
	"SELECT relid::oid, compress_relid::oid"                                           \
	" FROM _timescaledb_catalog.compression_settings WHERE compress_relid IS NOT NULL"

#define COMPRESSED_BY_CHUNK_ID                                                         \
	"WITH chunks AS (SELECT c.oid, id, compressed_chunk_id"                            \
	" FROM _timescaledb_catalog.chunk, pg_class c, pg_namespace n"                     \
	" WHERE n.oid = relnamespace AND (schema_name, table_name) = (nspname, relname))"  \
	" SELECT a.oid, b.oid FROM chunks a JOIN chunks b ON b.id = a.compressed_chunk_id"

#endif
