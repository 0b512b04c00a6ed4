\echo Use "ALTER EXTENSION thermos UPDATE TO '0.2'" to load this file. \quit

-- CREATE EXTENSION runs thermos--0.1.sql and then this script.

-- pg_upgrade looks for a library under the very name that its functions give, and
-- "$libdir/" would keep it from searching dynamic_library_path.
UPDATE pg_catalog.pg_proc SET probin = 'MODULE_PATHNAME'
WHERE probin OPERATOR(pg_catalog.=) '$libdir/thermos';

-- Keeping users' tables from being dropped with the extension; see src/admin/README.md.
-- Nothing in the extension may depend on an object that can be dropped, except for its
-- schema: not on PL/pgSQL, and not on a system view.

CREATE FUNCTION thermos_before_drop() RETURNS event_trigger
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION thermos_before_drop() IS 'for the event trigger';

CREATE EVENT TRIGGER thermos_before_drop ON ddl_command_start
WHEN TAG IN ('DROP SCHEMA', 'DROP OWNED', 'DROP VIEW')
EXECUTE FUNCTION thermos_before_drop();
COMMENT ON EVENT TRIGGER thermos_before_drop IS
    'keeps thermos tables from being dropped with the extension''s schema or owner';

-- Tools that empty a database often set session_replication_role first.
ALTER EVENT TRIGGER thermos_before_drop ENABLE ALWAYS;

-- From heap and back, with all of a table's descendants or with none

CREATE FUNCTION thermos_convert(relation regclass, children boolean) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION thermos_revert(relation regclass, children boolean) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

-- Statistics

CREATE FUNCTION thermos_backlog(
    relation regclass,
    OUT index regclass,
    OUT entries bigint,
    OUT stale_entries bigint,
    OUT empty_leaves bigint)
RETURNS SETOF record AS 'MODULE_PATHNAME' LANGUAGE C STRICT ROWS 5;
COMMENT ON FUNCTION thermos_backlog(regclass) IS
    'estimates what vacuum would remove from each non-unique btree';

-- pg_stat_get_thermos() cannot get more columns without being dropped, and users' views
-- may depend on it.
CREATE FUNCTION pg_stat_get_thermos_savings(
    relid oid,
    OUT wal_bytes_saved bigint,
    OUT entries_sorted bigint,
    OUT room_kept integer,
    OUT large_values_kept bigint)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION pg_stat_get_thermos_savings(oid) IS 'the last columns of pg_stat_thermos';

-- Advice

CREATE OR REPLACE FUNCTION thermos_advise(
    OUT relation regclass,
    OUT entries_avoidable bigint,
    OUT reason text,
    OUT obstacles text[],
    OUT sql text)
RETURNS SETOF record AS 'MODULE_PATHNAME' LANGUAGE C ROWS 100;
COMMENT ON FUNCTION thermos_advise() IS 'which tables would gain, best first';

-- A function of its own, as thermos_advise() too cannot get more columns.
CREATE FUNCTION thermos_estimate(
    OUT relation regclass,
    OUT wal_bytes bigint,
    OUT wal_bytes_saved bigint,
    OUT by_updates bigint,
    OUT by_sorting bigint,
    OUT by_large_values bigint,
    OUT by_loads bigint,
    OUT by_freezing bigint,
    OUT percent_seen integer)
RETURNS SETOF record AS 'MODULE_PATHNAME' LANGUAGE C ROWS 100;
COMMENT ON FUNCTION thermos_estimate() IS 'the WAL that each heap table would save';

DROP FUNCTION thermos_statement_updates(), thermos_index_is_trusted(regclass),
    thermos_option_as_integer(text);

-- Parsed without our schema on the path, for the reason that thermos--0.1.sql gives.

DO LANGUAGE plpgsql $do$
DECLARE
    our_schema pg_catalog.name := pg_catalog.current_schema();
    our_path pg_catalog.text := pg_catalog.current_setting('search_path');
BEGIN
SET LOCAL search_path = pg_catalog, pg_temp;
EXECUTE replace($definitions$

CREATE OR REPLACE VIEW @schema@.pg_stat_thermos AS
SELECT c.oid AS relid, n.nspname AS schemaname, c.relname, counts.*, savings.*
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN LATERAL @schema@.pg_stat_get_thermos(c.oid) counts
CROSS JOIN LATERAL @schema@.pg_stat_get_thermos_savings(c.oid) savings
WHERE c.relkind IN ('r', 'm')
  AND c.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'thermos');

$definitions$, '@schema@', quote_ident(our_schema));
PERFORM set_config('search_path', our_path, true);
END
$do$;

-- Only a superuser can own an event trigger, so one that the installing role owned
-- would make REASSIGN OWNED fail.  Whoever owned its function could replace that, and
-- would then run code in every role's DROP.  And what an update adds must not belong
-- to a role that DROP OWNED can name.  OID 10 is the bootstrap superuser.
DO LANGUAGE plpgsql $do$
DECLARE
    owner pg_catalog.text := pg_catalog.quote_ident(pg_catalog.pg_get_userbyid(10));
    signature pg_catalog.text;
BEGIN
EXECUTE pg_catalog.concat('ALTER EVENT TRIGGER thermos_before_drop OWNER TO ', owner);
FOREACH signature IN ARRAY ARRAY[
    'thermos_before_drop()',
    'thermos_convert(pg_catalog.regclass, pg_catalog.bool)',
    'thermos_revert(pg_catalog.regclass, pg_catalog.bool)',
    'thermos_backlog(pg_catalog.regclass)',
    'pg_stat_get_thermos_savings(pg_catalog.oid)',
    'thermos_estimate()']
LOOP
    EXECUTE pg_catalog.format('ALTER FUNCTION %s OWNER TO %s', signature, owner);
END LOOP;
END
$do$;
