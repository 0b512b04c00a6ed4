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

CREATE FUNCTION thermos_index_rules(
    index oid,
    OUT reads smallint[],
    OUT keys smallint[],
    OUT obstacle text,
    OUT allows_same_entry boolean)
RETURNS SETOF record AS 'MODULE_PATHNAME' LANGUAGE C STRICT STABLE ROWS 1;
COMMENT ON FUNCTION thermos_index_rules(oid) IS 'for thermos_advise()';

CREATE FUNCTION thermos_row_width(schemaname name, relname name) RETURNS float8
AS 'MODULE_PATHNAME' LANGUAGE C STRICT SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION thermos_row_width(name, name) IS 'for thermos_advise()';

CREATE FUNCTION thermos_newpage_updates(relid oid) RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION thermos_newpage_updates(oid) IS 'for thermos_advise()';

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

CREATE OR REPLACE FUNCTION @schema@.thermos_advise(
    OUT relation regclass,
    OUT entries_avoidable bigint,
    OUT reason text,
    OUT obstacles text[],
    OUT sql text)
RETURNS SETOF record LANGUAGE sql SET jit = off
BEGIN ATOMIC
WITH tables AS (
    SELECT c.oid, c.relkind, c.relpages, c.reltuples, c.relnatts, n.nspname, c.relname,
           c.relpersistence, c.reltoastrelid,
           format('%I.%I', n.nspname, c.relname) AS name,
           am.amname = 'heap' AS is_heap,
           coalesce((SELECT @schema@.thermos_option_as_integer(option_value)
                     FROM pg_options_to_table(c.reloptions)
                     WHERE option_name = 'fillfactor'), 100) AS fillfactor,
           pg_stat_get_tuples_inserted(c.oid) AS inserts,
           pg_stat_get_tuples_deleted(c.oid) AS deletes,
           pg_stat_get_tuples_updated(c.oid) AS updates,
           pg_stat_get_tuples_updated(c.oid) - pg_stat_get_tuples_hot_updated(c.oid)
               AS cold_updates,
           @schema@.thermos_newpage_updates(c.oid) AS moved_updates
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_am am ON am.oid = c.relam
    WHERE c.relkind IN ('r', 'm') AND c.oid >= 16384 AND c.relpersistence <> 't'
      AND am.amname IN ('heap', 'thermos')
),
-- src/advise/advice.c explains the rules' columns.  "share" is the part of the table's
-- rows that an index has entries for, or 0 if that is unknown.
indexes AS (
    SELECT t.oid, i.indisprimary, i.indisready, columns.*,
           -- regclass would print a number for an index that has just been dropped.
           CASE WHEN pg_table_is_visible(c.oid) THEN quote_ident(c.relname)
                ELSE format('%I.%I', t.nspname, c.relname) END AS index,
           rules.obstacle, rules.allows_same_entry, 0 = ANY (rules.reads) AS blocks_all,
           CASE WHEN am.amname = 'brin' OR NOT i.indisready THEN 0
                WHEN i.indpred IS NULL THEN 1
                WHEN t.reltuples > 0 THEN least(1, greatest(0, c.reltuples) / t.reltuples)
                ELSE 0 END::numeric AS share
    FROM tables t
    JOIN pg_catalog.pg_index i ON i.indrelid = t.oid
    JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
    JOIN pg_catalog.pg_am am ON am.oid = c.relam,
    @schema@.thermos_index_rules(i.indexrelid) rules,
    LATERAL (
        SELECT array_agg(attname::text ORDER BY attnum) AS reads,
               array_agg(attname::text) FILTER (WHERE attnum = ANY (rules.keys)) AS keys
        FROM pg_catalog.pg_attribute
        WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped
          AND (attnum = ANY (rules.reads) OR 0 = ANY (rules.reads))) columns
    WHERE t.cold_updates > 0
),
-- What pg_stat_statements saw assigned, in the table or through its parents.
-- A statement that writes back a whole row does not show what changes.
assignments AS (
    SELECT t.oid, s.columns, sum(s.rows) AS rows, sum(s.calls) AS calls
    FROM tables t,
    LATERAL (SELECT t.oid UNION SELECT relid FROM pg_partition_ancestors(t.oid)) named (oid)
    JOIN pg_catalog.pg_class c ON c.oid = named.oid
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN @schema@.thermos_statement_updates() s
        ON s.relname = c.relname AND coalesce(s.schemaname = n.nspname, true),
    LATERAL (SELECT array_agg(attname::text) AS names FROM pg_catalog.pg_attribute
             WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped) present
    WHERE t.cold_updates > 0 AND s.columns <@ present.names
      AND cardinality(s.columns) < greatest(cardinality(present.names) - 1, 4)
    GROUP BY t.oid, s.columns
),
effects AS (
    SELECT a.oid, a.columns, a.rows, a.calls,
           count(*) FILTER (WHERE i.reads && a.columns) AS changed,
           count(*) FILTER (WHERE NOT coalesce(i.reads && a.columns, false)) AS spared,
           sum(i.share) FILTER (WHERE NOT coalesce(i.reads && a.columns, false)) AS spared_share,
           bool_or(i.reads && a.columns
                   AND (i.obstacle IS NOT NULL OR (i.keys && a.columns) IS NOT TRUE)) AS blocked
    FROM assignments a JOIN indexes i ON i.oid = a.oid
    GROUP BY a.oid, a.columns, a.rows, a.calls
),
-- Without statements, suppose that each update changes one btree that allows WARM.
-- But one that found its page full may have changed no index, and with room would have
-- been HOT on heap too.  The updates that did have room show how many change one.
gains AS (
    SELECT t.oid, i.indexes, i.shares, e.oid IS NOT NULL AS is_observed,
           CASE WHEN e.oid IS NOT NULL
                THEN least(t.cold_updates, t.updates * e.indexed_rows / e.rows)
                     * e.entries_spared / e.indexed_rows
                WHEN i.allow_warm
                THEN least(t.cold_updates, t.updates::numeric * (t.cold_updates - t.moved_updates)
                                           / nullif(t.updates - t.moved_updates, 0))
                     * greatest(0, i.shares - 1)
           END::bigint AS entries
    FROM tables t
    JOIN (SELECT oid, count(*) FILTER (WHERE indisready) AS indexes, sum(share) AS shares,
                 bool_or(obstacle IS NULL) AND NOT bool_or(blocks_all) AS allow_warm
          FROM indexes GROUP BY oid) i ON i.oid = t.oid
    LEFT JOIN (SELECT oid, sum(rows) AS rows,
                      sum(rows) FILTER (WHERE changed > 0) AS indexed_rows,
                      sum(rows * spared_share) FILTER (WHERE changed > 0 AND NOT blocked)
                          AS entries_spared
               FROM effects GROUP BY oid) e ON e.oid = t.oid
),
-- Pages that keep no room for one more version, and a fillfactor that fits two.
crowded AS (
    SELECT t.oid, version.bytes,
           least(90, greatest(50, 100 - 5 * ceil(40.0 * version.bytes / page.bytes)))::int
               AS better_fillfactor
    FROM tables t JOIN gains g ON g.oid = t.oid,
    LATERAL (SELECT current_setting('block_size')::int) page (bytes),
    LATERAL (SELECT coalesce(
                 @schema@.thermos_row_width(t.nspname, t.relname) + 28,
                 CASE WHEN t.reltuples > 0 AND t.relpages > 1
                      THEN t.relpages / t.reltuples * page.bytes * t.fillfactor / 100
                 END)::bigint) version (bytes)
    WHERE t.fillfactor > 50
      AND page.bytes * (100 - t.fillfactor) / 100 < coalesce(version.bytes, 1)
),
-- The updates' share of the TOAST chunks that were deleted, where it is worth a mention.
-- No statistic shows how many of those values were written back unchanged.
large_values AS (
    SELECT t.oid, replaced.chunks,
           t.relpersistence = 'p' AND current_setting('wal_level') = 'logical' AS is_decoded
    FROM tables t,
    LATERAL (SELECT round(pg_stat_get_tuples_deleted(t.reltoastrelid)::numeric * t.updates
                          / nullif(t.updates + t.deletes, 0))) replaced (chunks)
    WHERE t.reltoastrelid <> 0 AND replaced.chunks >= 1000
),
obstacles (oid, text) AS (
    SELECT i.oid, format('%s index %s blocks WARM for %s%s', i.obstacle, i.index,
                         format(CASE WHEN i.blocks_all THEN 'every update'
                                     WHEN i.allows_same_entry THEN 'updates that change its entry (%s)'
                                     ELSE 'updates of (%s)' END,
                                array_to_string(i.reads, ', ')),
                         CASE i.obstacle WHEN 'unvetted'
                              THEN '; see thermos.trust_index_functions' END)
    FROM indexes i JOIN gains g ON g.oid = i.oid
    WHERE i.obstacle IS NOT NULL AND i.reads IS NOT NULL
      AND CASE WHEN g.is_observed
               THEN EXISTS (SELECT FROM effects e WHERE e.oid = i.oid AND e.columns && i.reads)
               ELSE NOT i.indisprimary END
    UNION
    SELECT i.oid, format('index %s blocks WARM for updates of (%s), which change only its INCLUDE columns',
                         i.index, array_to_string(e.columns, ', '))
    FROM indexes i JOIN effects e ON e.oid = i.oid
    WHERE i.obstacle IS NULL AND i.reads && e.columns AND (i.keys && e.columns) IS NOT TRUE
    UNION
    SELECT oid, format('updates of (%s) change every index', array_to_string(columns, ', '))
    FROM effects WHERE spared = 0
    UNION
    SELECT oid, format('updates of (%s) change %s rows at a time, which can use up a page''s room',
                       array_to_string(columns, ', '), round(rows / calls))
    FROM effects WHERE changed > 0 AND rows / calls >= 1000
    UNION
    SELECT t.oid, format('fillfactor %s leaves no room for a new version%s', t.fillfactor,
                         coalesce(' of a ' || c.bytes || '-byte row', ''))
    FROM crowded c JOIN tables t ON t.oid = c.oid
    UNION
    SELECT oid, 'wal_level = logical makes updates store unchanged large values again'
    FROM large_values WHERE is_decoded
    UNION
    SELECT t.oid, format('%s kept %s updates from being WARM', cause, missed)
    FROM tables t, @schema@.pg_stat_get_thermos(t.oid) s,
    LATERAL (VALUES ('old snapshots', s.not_warm_old_snapshot),
                    ('full pages', s.not_warm_page_full)) causes (cause, missed)
    WHERE NOT t.is_heap AND missed * 10 > s.warm_updates + s.ordinary_updates
),
advice AS (
    SELECT t.oid, t.name, t.inserts, t.cold_updates, o.texts,
           CASE WHEN t.is_heap THEN coalesce(g.entries, 0) ELSE 0 END AS entries,
           CASE WHEN NOT t.is_heap THEN NULL
                WHEN g.entries > 0
                THEN format('%s of %s updates wrote to %s %s indexes; %s',
                            t.cold_updates, t.updates,
                            CASE WHEN g.shares < g.indexes THEN 'up to' ELSE 'all' END, g.indexes,
                            CASE WHEN g.is_observed
                                 THEN 'pg_stat_statements shows which columns they set'
                                 ELSE 'supposing that each changed one' END)
                WHEN NOT v.is_decoded
                THEN format('updates replaced %s TOAST chunks; values that come back unchanged can stay in place',
                            v.chunks)
                WHEN t.relkind = 'm' AND t.inserts >= 10000
                THEN format('refreshes wrote %s rows, with a WAL record for each', t.inserts)
                WHEN t.inserts >= 10000 AND t.updates + t.deletes <= t.inserts / 100
                THEN format('%s rows were inserted and hardly changed, so their pages can be written once',
                            t.inserts)
           END AS gain,
           CASE WHEN t.is_heap THEN 'would gain nothing as it stands'
                ELSE 'already uses thermos' END AS no_gain,
           c.better_fillfactor
    FROM tables t
    LEFT JOIN gains g ON g.oid = t.oid
    LEFT JOIN crowded c ON c.oid = t.oid
    LEFT JOIN large_values v ON v.oid = t.oid
    LEFT JOIN (SELECT oid, array_agg(text ORDER BY text COLLATE "C") AS texts
               FROM obstacles GROUP BY oid) o ON o.oid = t.oid
)
SELECT oid::regclass, entries,
       coalesce(gain, format('%s; %s updates wrote to every index', no_gain, cold_updates)),
       coalesce(texts, '{}'),
       nullif(concat_ws(' ',
           'ALTER TABLE ' || name || ' SET (fillfactor = ' || better_fillfactor || ');',
           -- Without the cast, a thermos_convert(text) would be preferred.
           CASE WHEN gain IS NOT NULL
                THEN format('SELECT %s.thermos_convert(%L::regclass);', our.schema, name) END), '')
FROM advice,
     (SELECT extnamespace::regnamespace FROM pg_catalog.pg_extension
      WHERE extname = 'thermos') our (schema)
WHERE gain IS NOT NULL OR texts IS NOT NULL
ORDER BY entries DESC, gain IS NULL, CASE WHEN gain IS NULL THEN cold_updates ELSE inserts END DESC, name;
END;

$definitions$, '@schema@', quote_ident(our_schema));
PERFORM set_config('search_path', our_path, true);
END
$do$;

DROP FUNCTION thermos_index_is_trusted(regclass);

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
    'thermos_index_rules(pg_catalog.oid)',
    'thermos_row_width(pg_catalog.name, pg_catalog.name)',
    'thermos_newpage_updates(pg_catalog.oid)']
LOOP
    EXECUTE pg_catalog.format('ALTER FUNCTION %s OWNER TO %s', signature, owner);
END LOOP;
END
$do$;
