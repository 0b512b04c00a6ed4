-- Entries are sorted in the btree's own order, whatever their type, and leaves of every shape
-- take them (S4, S7).
-- This uses settings that only a build for tests has, so it is not for installcheck.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/sorted.sql
SET client_min_messages = warning;
SET thermos.hold_after_rows = 0;

-- # stands for a number from 0 to 999.  Each type has its extremes, and NULLs.
CREATE TYPE mood AS ENUM ('low', 'high');
ALTER TYPE mood ADD VALUE 'middle' BEFORE 'high';
CREATE FUNCTION nth(n int, choices text[]) RETURNS text IMMUTABLE LANGUAGE sql
RETURN coalesce(choices[1 + n % 20], (n - 500)::text);
CREATE FUNCTION try_type(value text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    rows text := format('SELECT CASE WHEN g %% 37 > 0 THEN %s END AS k, scattered(g, 3) AS j, g AS id
                         FROM generate_series(1, 500) g', replace(value, '#', 'scattered(g, 1000)'));
BEGIN
    PERFORM on_both(format('DROP TABLE IF EXISTS t; CREATE TABLE t AS %s LIMIT 0;
        CREATE INDEX ON t (k); CREATE INDEX ON t (k DESC NULLS LAST, j); CREATE INDEX ON t (j DESC, k NULLS FIRST)',
        rows));
    PERFORM on_both('INSERT INTO t ' || rows);
    RETURN sorting('INSERT INTO t ' || rows) || ', ' || state_of('t');
END $$;
SELECT try_type(value), count(*) FROM (VALUES
    ($$nth(#, '{-32768, 32767}')::int2$$), ($$nth(#, '{-2147483648, 2147483647}')::int4$$),
    ($$nth(#, '{-9223372036854775808, 9223372036854775807}')::int8$$),
    ($$nth(#, '{0, 4294967295}')::oid$$), ('# % 2 = 0'),
    ($$nth(#, '{NaN, -NaN, Infinity, -Infinity, 0, -0, 1e-40}')::float4$$),
    ($$nth(#, '{NaN, -NaN, Infinity, -Infinity, 0, -0, 1e-320}')::float8$$),
    ($$nth(#, '{NaN, Infinity, -Infinity, 1.0, 1.00, 1e200, 2e200, -1e200, 1e-200, 0}')::numeric$$),
    ($$CASE WHEN # < 9 THEN '-infinity' WHEN # < 19 THEN 'infinity' ELSE date '2000-01-01' + (# - 500) END$$),
    ($$CASE WHEN # < 9 THEN '-infinity' WHEN # < 19 THEN 'infinity'
            ELSE timestamptz '2000-01-01' + (# - 500) * interval '1 hour' END$$),
    ($$time '00:00' + # * interval '1 minute'$$), ($$(# - 500) * interval '1 day'$$),
    ($$md5(#::text)::uuid$$), ($$decode(left(md5(#::text), # % 9 * 2), 'hex')$$),
    ($$('same beginning ' || #) COLLATE "C"$$), ($$chr(65 + # % 58) || #$$), ($$(#::text)::name$$),
    ($$(#::text)::char(5)$$), ($$('10.0.' || # % 7 || '.' || # / 7 || '/' || 8 + # % 25)::inet$$),
    ($$(enum_range(NULL::mood))[1 + # % 3]$$), ($$jsonb_build_object('n', # % 50)$$)) v (value)
GROUP BY 1;

-- Equal keys that differ in their bytes, included columns, long keys that repeat, and compressed ones.
SELECT on_both($$DROP TABLE t;
    CREATE TABLE t (id int, price numeric, kind int, long text);
    CREATE INDEX ON t (price);
    CREATE INDEX ON t (kind) INCLUDE (id);
    CREATE INDEX t_kind ON t (kind);
    CREATE INDEX t_plain ON t (kind) WITH (deduplicate_items = off, fillfactor = 30);
    CREATE INDEX ON t (long) WHERE id % 5 = 0$$);
CREATE FUNCTION add_rows(first int, last int) RETURNS text LANGUAGE sql RETURN on_both(format($$
    INSERT INTO t SELECT g, round(scattered(g, 5), scattered(g, 3)), scattered(g, 7),
        CASE WHEN g %% 5 > 0 THEN '' WHEN g %% 3 = 0 THEN repeat('ab', 3000) || scattered(g, 9)
             ELSE (SELECT string_agg(md5(n::text || scattered(g, 40)), '') FROM generate_series(1, 2 * scattered(g, 40)) n) END
    FROM generate_series(%s, %s) g$$, first, last));
SELECT add_rows(1, 3000), state_of('t');
SELECT count(add_rows(g, g + 2 * (g % 19))), state_of('t') FROM generate_series(3001, 3030) g;

-- New TIDs fall inside the posting lists that are there, for few entries and for many.
SELECT on_both('DELETE FROM t WHERE id % 2 = 0');
VACUUM heap.t, thermos.t;
SELECT add_rows(4001, 4040), add_rows(4041, 5000), state_of('t');
SELECT on_both('ALTER INDEX t_kind SET (deduplicate_items = off)');
SELECT add_rows(5001, 7000), state_of('t');
SELECT max(cardinality(tids)) IS NULL
FROM generate_series(1, pg_relation_size('thermos.t_plain') / 8192 - 1) block, bt_page_items('thermos.t_plain', block);
SELECT pg_relation_size('thermos.t_kind') <= 1.2 * pg_relation_size('heap.t_kind');

-- Entries that scans have hinted dead are deleted, not brought back.
SELECT on_both('DROP TABLE t; CREATE TABLE t (id int, k int); CREATE INDEX t_k ON t (k)');
SELECT on_both('INSERT INTO t SELECT g, 2 * g FROM generate_series(1, 350) g');
SELECT on_both('DELETE FROM t WHERE id > 1');
SELECT prefer('index');
SELECT on_both('SELECT count(id) FROM t WHERE k > 0');
SELECT on_both('INSERT INTO t SELECT g, 2 * g + 1 FROM generate_series(1, 300) g'), entries('thermos.t_k');

-- So are old versions, where updates that keep the key would split a leaf.
SELECT prefer('sequential');
SELECT on_both('DROP TABLE t; CREATE TABLE t (id int, k int) WITH (fillfactor = 100);
                CREATE UNIQUE INDEX ON t (id); CREATE INDEX t_k ON t (k) WITH (deduplicate_items = off)');
SELECT on_both('INSERT INTO t SELECT g, g FROM generate_series(1, 100) g');
SELECT $$SELECT FROM on_both('UPDATE t SET id = id + 100')$$ FROM generate_series(1, 6) \gexec
SELECT pg_relation_size('thermos.t_k') / 8192, state_of('t');

-- Many times more entries than memory holds: runs are merged, or else each is flushed.
SELECT on_both('DROP TABLE t; CREATE UNLOGGED TABLE t (id int, k text);
                CREATE INDEX ON t (k); CREATE INDEX ON t (id)');
SET maintenance_work_mem = '1MB';
SELECT sorting('INSERT INTO t SELECT g, md5((g % 20000)::text) FROM generate_series(1, 30000) g');
SET temp_file_limit = '64kB';
SELECT sorting('INSERT INTO t SELECT g, md5(g::text) FROM (SELECT generate_series(1, 10000) g) s');
RESET temp_file_limit;
SELECT state_of('t');
