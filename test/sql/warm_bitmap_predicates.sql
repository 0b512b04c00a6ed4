-- A bitmap scan runs no more of a predicate than the query has, and runs that before the keys.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

BEGIN;
CREATE ROLE regress_predicate_reader;
SET LOCAL thermos.trust_index_functions = on;
CREATE FUNCTION private(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 > 0; END';
CREATE FUNCTION same(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
REVOKE EXECUTE ON FUNCTION private FROM PUBLIC;
SELECT FROM prefer('bitmap', true);

-- What another user gets, when of two rows the second has been changed.
CREATE FUNCTION outcome(method text, index text, change text, condition text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    -- The table is not the query's first.
    query text := 'SELECT id FROM (SELECT 1 OFFSET 0) first, t WHERE ' || condition;
    path text;
BEGIN
    EXECUTE format('CREATE TABLE t (id int PRIMARY KEY, a int, b int, flag bool, s text COLLATE "C") USING %s;
                    CREATE INDEX ON t %s', method, index);
    INSERT INTO t VALUES (1, 5, 0, true, '12'), (2, 5, 0, true, '12');
    GRANT SELECT ON t TO regress_predicate_reader;
    path := effect('t', format('UPDATE t SET %s WHERE id = 2', change));
    ASSERT method = 'heap' OR path LIKE 'same chain%';
    ASSERT plan_of(query) LIKE '%Bitmap Heap Scan%';
    SET LOCAL ROLE regress_predicate_reader;
    RAISE '%', rows_of(query);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;

\set ECHO errors
SELECT index, outcome('heap', index, change, condition), outcome('thermos', index, change, condition)
FROM (VALUES
    -- The keys imply the predicate, or the clauses that they were derived from do.
    ('(a) WHERE private(b) OR a > 0', 'a = 0', 'a = 5'),
    ('(a) WHERE (private(b) OR a > 0) AND same(b) = 0', 'b = 1', 'a = 5 AND same(b) = 0'),
    ('(a) WHERE private(b) OR a > 0', 'a = 0', 'a = 5 OR id = 3'),
    ('(flag) WHERE private(b) OR flag', 'flag = false', 'flag'),
    ($$(s) WHERE private(b) OR s LIKE '1%2'$$, $$s = '13'$$, $$s LIKE '1%2'$$),
    -- The query has it.
    ('(a) WHERE private(b + 1)', 'b = -1', 'a = 5 AND private(b + 1)'),
    ('(a) WHERE same(b) = 0', 'b = 1', 'a = 5 AND same(b) = 0 OR id = 3'),
    -- An expression that fails outside the predicate.
    ('((10 / a), a) WHERE private(b) OR a > 0', 'a = 0', '10 / a = 2 AND a = 5'),
    ('((10 / a), same(a)) WHERE same(a) > 0', 'a = 0', '10 / a = 2 AND same(a) = 5'),
    ('((s::int), a) WHERE a > 0 AND s::int > 0 OR private(b)', $$a = 0, s = 'x'$$, 's::int = 12 AND a = 5'),
    ($$((s::int)) WHERE s IS NOT NULL AND s ~ '^[0-9]+$'$$, $$s = 'x'$$, $$s ~ '^[0-9]+$' AND s::int = 12$$),
    ('((10 / same(a))) WHERE same(a) IS NOT NULL AND b = 0', 'a = 0, b = 1', 'b = 0 AND 10 / same(a) = 2'),
    ($$(same(s::int), s) WHERE s LIKE '1%2' OR b > 0$$, $$s = '1x'$$, $$s LIKE '1%2' AND same(s::int) = 12$$),
    ($$(s, (s::int)) WHERE s LIKE '1%2' OR private(b)$$, $$s = '1x'$$, $$s LIKE '1%2' AND s::int = 12$$),
    ('((s::int)) WHERE flag', $$flag = NULL, s = 'x'$$, 's::int = 12 AND flag'),
    ($$(s, (s::int)) WHERE s LIKE '1%2' OR b > 0$$, $$s = '1x'$$, $$s LIKE '1%2' AND s::int = 12$$))
    v (index, change, condition);
\set ECHO all

-- EXECUTE is checked as a query starts, and never again.
CREATE TABLE t (id int PRIMARY KEY, a int, b int);
CREATE INDEX ON t (a) WHERE same(b) = 0;
INSERT INTO t VALUES (1, 5, 0), (2, 5, 0);
SELECT effect('t', 'UPDATE t SET b = 1 WHERE id = 2');
GRANT SELECT ON t TO regress_predicate_reader;
SET ROLE regress_predicate_reader;
DECLARE c CURSOR FOR SELECT id FROM t WHERE a = 5 AND same(b) = 0;
RESET ROLE;
REVOKE EXECUTE ON FUNCTION same FROM PUBLIC;
FETCH ALL c;
ROLLBACK;
