\echo Use "CREATE EXTENSION thermos" to load this file. \quit

CREATE FUNCTION thermos_handler(internal) RETURNS table_am_handler
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE ACCESS METHOD thermos TYPE TABLE HANDLER thermos_handler;
COMMENT ON ACCESS METHOD thermos IS 'heap''s pages with a fraction of the writes';

-- Statistics

CREATE FUNCTION pg_stat_get_thermos(
    relid oid,
    OUT hot_updates bigint,
    OUT warm_updates bigint,
    OUT ordinary_updates bigint,
    OUT not_warm_index bigint,
    OUT not_warm_page_full bigint,
    OUT not_warm_old_snapshot bigint,
    OUT entries_avoided bigint,
    OUT stale_entries_met bigint,
    OUT stale_entries_removed bigint,
    OUT chains_certified bigint,
    OUT pages_born_frozen bigint,
    OUT pages_settled bigint,
    OUT pages_frozen_by_vacuum bigint,
    OUT stats_since timestamptz)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;

CREATE VIEW pg_stat_thermos AS
SELECT c.oid AS relid, n.nspname AS schemaname, c.relname, counts.*
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN LATERAL pg_stat_get_thermos(c.oid) counts
WHERE c.relkind IN ('r', 'm')
  AND c.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'thermos');
COMMENT ON VIEW pg_stat_thermos IS 'what thermos did to each table';
GRANT SELECT ON pg_stat_thermos TO PUBLIC;

CREATE FUNCTION pg_stat_thermos_reset() RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION pg_stat_thermos_reset(relation regclass) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
REVOKE ALL ON FUNCTION pg_stat_thermos_reset(), pg_stat_thermos_reset(regclass)
FROM PUBLIC;
