-- A bitmap scan tests marked rows against the values that its indexes were searched for.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- track_functions would miss the calls that an index makes.
CREATE UNLOGGED SEQUENCE tally;
GRANT USAGE ON tally TO PUBLIC;
CREATE FUNCTION counted(anyelement) RETURNS anyelement STABLE LANGUAGE plpgsql
    AS $$ BEGIN PERFORM nextval('public.tally'); RETURN $1; END $$;
CREATE FUNCTION calls() RETURNS numeric LANGUAGE sql AS 'SELECT last_value FROM tally';

-- Integers whose comparisons are counted.
CREATE FUNCTION counted_equal(int, int) RETURNS bool IMMUTABLE STRICT LANGUAGE plpgsql
    AS $$ BEGIN PERFORM nextval('public.tally'); RETURN $1 = $2; END $$;
CREATE FUNCTION counted_less(int, int) RETURNS bool IMMUTABLE STRICT LANGUAGE plpgsql
    AS $$ BEGIN PERFORM nextval('public.tally'); RETURN $1 < $2; END $$;
CREATE FUNCTION counted_order(int, int) RETURNS int IMMUTABLE STRICT LANGUAGE plpgsql
    AS $$ BEGIN PERFORM nextval('public.tally'); RETURN btint4cmp($1, $2); END $$;
CREATE OPERATOR === (FUNCTION = counted_equal, LEFTARG = int, RIGHTARG = int);
CREATE OPERATOR <<< (FUNCTION = counted_less, LEFTARG = int, RIGHTARG = int);
CREATE OPERATOR >>> (FUNCTION = int4gt, LEFTARG = int, RIGHTARG = int);
CREATE OPERATOR CLASS counted_ops FOR TYPE int USING btree AS
    OPERATOR 1 <<<, OPERATOR 3 ===, OPERATOR 5 >>>, FUNCTION 1 counted_order(int, int);

CREATE TABLE t (id int PRIMARY KEY, k int, j int, s text, c int, h int, tags int[])
    WITH (fillfactor = 30, autovacuum_enabled = off);
INSERT INTO t SELECT i, i, i % 20, 's' || i, i, i % 50, ARRAY[i % 70] FROM generate_series(1, 1000) i;
CREATE INDEX ON t (k);
CREATE INDEX ON t (j DESC, s);
CREATE INDEX ON t (lower(s));
CREATE INDEX ON t (c counted_ops);
CREATE INDEX ON t USING hash (h);
CREATE INDEX ON t USING gin (tags);
CREATE TABLE oracle (LIKE t INCLUDING INDEXES) USING heap WITH (fillfactor = 30, autovacuum_enabled = off);
INSERT INTO oracle TABLE t;
ANALYZE t, oracle;

-- The rows of a query on %I, and the calls made for them.
CREATE FUNCTION outcome(query text, t name, OUT rows text, OUT calls numeric) LANGUAGE plpgsql AS $$
BEGIN
    calls := calls();
    PERFORM plan_of(format(query, t));
    calls := 2 * calls() - calls;    -- the planner's do not count
    rows := rows_of(format(query, t));
    calls := calls() - calls;
END $$;
CREATE FUNCTION compared(query text, allowance int DEFAULT 1) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN plan_of(format(query, 't')) !~ 'Bitmap Heap Scan' THEN 'WRONG: no bitmap scan'
                WHEN t.rows <> o.rows THEN format('WRONG: %s, not %s', t.rows, o.rows)
                WHEN t.calls > o.calls * allowance THEN format('WRONG: %s calls, not %s', t.calls, o.calls)
                ELSE t.rows END
    FROM outcome(query, 't') t, outcome(query, 'oracle') o
$$;

BEGIN;
\set change 'SET k = nullif(1001 - k, 7), j = (j + 1) % 20, s = ''S'' || id + 1, c = 1001 - c'
UPDATE oracle :change;
UPDATE t :change;
SELECT marks('t') ~ '^S+$';
SELECT FROM prefer('bitmap', true);

\set ECHO errors
SELECT condition, compared('SELECT count(*), sum(id) FROM %I WHERE ' || condition) FROM (VALUES
    ('j = counted(3)'),
    ('counted(10) > k'),
    ('k > counted(5) AND k <= counted(20::int8)'),
    ($$lower(s) = counted('s12'::text)$$),
    ($$(j, s) > (counted(18), counted('S5'::text))$$),
    ($$(j, s) <= (1, counted(NULL::text))$$),
    ('k IS NULL OR j = counted(3)'),
    ('k = counted(NULL::int) OR j = counted(3)'),
    ('k = ANY (counted(ARRAY[1, NULL, 7, 995]))'),
    ('k = ANY (counted(NULL::int[])) OR j = 3'),
    ($$k = ANY (counted('{}'::int[])) OR j = 3$$),
    ('k = ANY (counted(ARRAY[9, 3, NULL, 5, 3, 1, 8, 2, 40, 7, 1000, 5000000000]))'),
    ('k IN (9, 3, 5, 1, 8, 2, 40, 7, 1000, 12)'),
    ('k < ANY (counted(ARRAY[9, 3, 5, 1, 30, 2, 4, 7, 6, 8]))'),
    ('k <= ANY (counted(ARRAY[9, 3, 5, 1, 30, 2, 4, 7, 6, 8]))'),
    ('k > ANY (counted(ARRAY[999, 993, 995, 991, 970, 992, 994, 997, 996]))'),
    ($$lower(s) = ANY (counted(ARRAY(SELECT 's' || i FROM generate_series(30, 2, -2) i)))$$),
    ('k < counted(10) OR h = counted(3) OR tags @> counted(ARRAY[5])'),
    ('k < counted(10) OR h = ANY (counted(ARRAY[9, 3, NULL, 5, 1, 30, 2, 4, 7, 6, 8]))'),
    ($$k < counted(10) OR h = ANY (counted('{}'::int[]))$$)) v (condition);
\set ECHO all

-- Each rescan brings new values.
SELECT compared('SELECT i, (SELECT sum(id) FROM %I WHERE j = counted(i)) FROM generate_series(1, 3) i');
SELECT compared('SELECT i, (SELECT sum(id) FROM %I WHERE k = ANY (ARRAY(SELECT generate_series(i, 40, i))))
                 FROM generate_series(1, 6) i');
-- An AND stops at an empty input, so the keys of its next are missing or old.
SELECT plan_of('SELECT i, (SELECT sum(id) FROM t WHERE h = i AND j = counted(i + 1) OR k < 9) FROM generate_series(1, 3) i') ~ 'BitmapAnd';
SELECT compared('SELECT i, (SELECT sum(id) FROM %I WHERE h = i AND j = counted(i + 1) OR k < 9)
                 FROM unnest(ARRAY[NULL, 1, NULL, 2]) i');
-- An array is not walked for each row.
SELECT compared('SELECT count(*) FROM %I WHERE c === ANY (ARRAY(SELECT generate_series(1, 1000)))', 10);
SELECT compared('SELECT count(*) FROM %I WHERE c <<< ANY (ARRAY(SELECT generate_series(1, 1000)))', 10);

-- A cursor keeps the value that it began with.
SET LOCAL app.j = 1;
DECLARE of_heap CURSOR FOR SELECT j FROM oracle WHERE j = current_setting('app.j')::int;
DECLARE of_thermos CURSOR FOR SELECT j FROM t WHERE j = current_setting('app.j')::int;
FETCH of_heap;
FETCH of_thermos;
SET LOCAL app.j = 2;
MOVE ALL of_heap;
\echo :ROW_COUNT
MOVE ALL of_thermos;
\echo :ROW_COUNT

-- EXECUTE is asked of the user who opens a cursor, and not of the one who reads it.
CREATE ROLE regress_bitmap_reader;
REVOKE EXECUTE ON FUNCTION counted, counted_equal FROM PUBLIC;
DECLARE by_value CURSOR FOR SELECT id FROM t WHERE k = counted(1);
DECLARE by_operator CURSOR FOR SELECT id FROM t WHERE c === 1;
SET ROLE regress_bitmap_reader;
FETCH ALL by_value;
FETCH ALL by_operator;
ROLLBACK;

DROP TABLE t, oracle;
DROP OPERATOR FAMILY counted_ops USING btree;
DROP OPERATOR === (int, int), <<< (int, int), >>> (int, int);
DROP FUNCTION counted, counted_equal, counted_less, counted_order, calls, outcome, compared;
DROP SEQUENCE tally;

-- Around a change of clocks, local times are not in the order of their instants.
SET TimeZone = 'America/New_York';
SELECT FROM prefer('bitmap');
CREATE TABLE times (id int PRIMARY KEY, at timestamptz) WITH (fillfactor = 30);
CREATE INDEX ON times (at);
INSERT INTO times SELECT i, '2000-01-01' FROM generate_series(0, 400) i;
UPDATE times SET at = '2024-03-10 05:00+00'::timestamptz + id * interval '1 min';
CREATE TABLE heap_times (LIKE times INCLUDING INDEXES) USING heap;
INSERT INTO heap_times TABLE times;
SELECT count(*), count(DISTINCT rows_of(format($$SELECT id FROM %I WHERE at = ANY (ARRAY(
    SELECT generate_series('2024-03-10 00:00'::timestamp, '2024-03-10 06:00', '7 min')))$$, name)))
FROM unnest('{times, heap_times}'::name[]) name;
