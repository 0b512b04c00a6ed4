-- A bitmap scan keeps the rows that its indexes gave it, whatever the settings are by then.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- What a cursor gives if the time zone changes after its first row.
CREATE FUNCTION across_zones(query text) RETURNS int[] LANGUAGE plpgsql SET TimeZone = 'UTC' AS $$
DECLARE
    rows refcursor;
    id int;
    ids int[];
BEGIN
    ASSERT plan_of(query) LIKE '%Bitmap Heap Scan%';
    OPEN rows FOR EXECUTE query;
    LOOP
        FETCH rows INTO id;
        EXIT WHEN NOT FOUND;
        ids := ids || id;
        SET LOCAL TimeZone = 'America/New_York';
    END LOOP;
    ASSERT current_setting('TimeZone') = 'America/New_York' AND now()::timetz::text !~ '\+00';
    RETURN ids;
END $$;

SET TimeZone = 'UTC';
CREATE TABLE t (id int PRIMARY KEY, at timestamptz, a int);
CREATE INDEX ON t (at);
CREATE INDEX ON t (a);
INSERT INTO t SELECT n, '2020-01-02 01:00', n FROM generate_series(1, 5) n;
SELECT effect('t', $$UPDATE t SET at = '2020-01-02 02:00' WHERE id = 4$$);
SELECT effect('t', $$UPDATE t SET at = '2020-01-02 06:00' WHERE id = 5$$);
CREATE TABLE oracle (LIKE t INCLUDING INDEXES) USING heap;
INSERT INTO oracle SELECT * FROM t ORDER BY id;
SELECT FROM prefer('bitmap');

\set ECHO errors
SELECT query, across_zones(format(query, 'oracle')), across_zones(format(query, 't')) FROM (VALUES
    ($$SELECT id FROM %I WHERE at >= timestamp '2020-01-02 00:00'$$),
    ($$SELECT id FROM %I WHERE at <= timestamp '2020-01-02 01:30'$$),
    ($$SELECT id FROM %I WHERE at >= date '2020-01-02' OR a = 0$$),
    ($$SELECT id FROM %I WHERE at = ANY ('{2020-01-02 01:00, 2020-01-02 02:00}'::timestamp[])$$),
    -- The second scan begins in the second zone.
    ($$SELECT id FROM unnest('{2020-01-02 01:00, 2020-01-02 01:00}'::timestamp[]) wanted,
        LATERAL (SELECT id FROM %I WHERE at = wanted OFFSET 0) found$$)) v (query);
\set ECHO all

-- The index was built in another zone than the one in which it is read.
CREATE FUNCTION day_of(timestamptz) RETURNS date IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1::date; END';
CREATE INDEX ON t (day_of(at));
CREATE INDEX ON oracle (day_of(at));
SELECT effect('t', 'UPDATE t SET a = -a');
SET TimeZone = 'America/New_York';
SELECT (SELECT count(*) FROM oracle WHERE day_of(at) = '2020-01-02'),
       (SELECT count(*) FROM t WHERE day_of(at) = '2020-01-02');

DROP TABLE t, oracle;
DROP FUNCTION across_zones, day_of;

-- Scans take the other operators of built-in btree families for immutable, without a lookup.
SELECT count(*) > 0, count(*) FILTER (WHERE (amoplefttype = 'timestamptz'::regtype) = (amoprighttype = 'timestamptz'::regtype))
FROM pg_amop JOIN pg_am am ON am.oid = amopmethod JOIN pg_operator o ON o.oid = amopopr JOIN pg_proc p ON p.oid = oprcode
WHERE amname = 'btree' AND amopfamily < 10000 AND provolatile <> 'i';
