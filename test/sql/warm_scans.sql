-- Each way of scanning an index passes over stale entries.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

CREATE TABLE t (id int PRIMARY KEY, k int, j int) WITH (fillfactor = 10, autovacuum_enabled = off);
CREATE INDEX t_k ON t (k);
CREATE INDEX t_jk ON t (j, k);
INSERT INTO t SELECT i, i, i % 2 FROM generate_series(1, 8) i;

-- No scan can remove the stale entries while their transaction is open.
BEGIN;
SELECT effect('t', 'UPDATE t SET k = 9 - k');
SELECT effect('t', 'UPDATE t SET k = k + 2, j = 1 - j WHERE id % 3 = 0');
SELECT by_every_plan('SELECT id, k FROM t WHERE k BETWEEN 2 AND 6');
SELECT by_every_plan('SELECT k FROM t WHERE k = ANY (ARRAY[1, 3, 8, 9])');
SELECT by_every_plan('SELECT j, k FROM t WHERE (j, k) > (0, 6)');
SELECT by_every_plan('SELECT j, k FROM t WHERE j IN (0, 1) AND k IN (1, 2, 3)');
SELECT by_every_plan('SELECT id FROM t WHERE k = 1 OR j = 1 AND k > 6');
SELECT by_every_plan('SELECT id FROM t WHERE k < 4 AND id < 7');
SELECT by_every_plan('SELECT min(k), max(k) FROM t');
SELECT by_every_plan('SELECT array_agg(id) FROM (SELECT id FROM t ORDER BY j DESC, k DESC, id) s');
SELECT by_every_plan('SELECT count(*) FROM t WHERE k > 0');
-- Rescans.
SELECT by_every_plan('SELECT i, (SELECT array_agg(id ORDER BY id) FROM t WHERE k = i) FROM generate_series(1, 8) i');
-- Mark and restore.
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_material = off;
SET LOCAL enable_sort = off;
SELECT by_every_plan('SELECT count(*), sum(a.id * b.id) FROM t a JOIN t b USING (k)');
SELECT by_every_plan('SELECT count(*), sum(a.k * b.k) FROM t a JOIN t b USING (j)');
-- Both directions.
SELECT prefer('index', true);
DECLARE c SCROLL CURSOR FOR SELECT k FROM t ORDER BY k;
FETCH 3 FROM c;
FETCH BACKWARD 2 FROM c;
FETCH LAST FROM c;
FETCH PRIOR FROM c;
-- An open scan does not see the entries that its own transaction goes on to add.
UPDATE t SET k = k + 1;
FETCH FIRST FROM c;
FETCH ALL FROM c;
-- Nor does an update meet its rows a second time.
SELECT effect('t', 'UPDATE t SET k = k + 1 WHERE k > 0');
SELECT by_every_plan('SELECT id, k FROM t WHERE k > 0'), verdict('t');
COMMIT;

-- In parallel, whichever process reads the index.
BEGIN;
UPDATE t SET k = -k;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL min_parallel_index_scan_size = 0;
ALTER TABLE t SET (parallel_workers = 2);
SELECT prefer('bitmap', true), plan_of('SELECT k FROM t WHERE k > -5') ~ 'Parallel Aware: true';
SELECT by_every_plan('SELECT k FROM t WHERE k > -5');
SET LOCAL parallel_leader_participation = off;
SELECT by_every_plan('SELECT k FROM t WHERE k > -5');
ROLLBACK;

-- An index's relcache entry is rebuilt without its table's.
TRUNCATE t;
INSERT INTO t VALUES (1, 0, 0);
DO $$ BEGIN
    FOR i IN 1..1000 LOOP UPDATE t SET k = i WHERE id = 1; COMMIT; END LOOP;
END $$;
ANALYZE t;
SELECT by_every_plan('SELECT count(*) FROM t WHERE k >= 0');
BEGIN;
UPDATE t SET k = 1001;
SELECT prefer('index', true);
DECLARE c CURSOR FOR SELECT k FROM t WHERE k >= 0;
ALTER INDEX t_k RENAME TO t_renamed;
FETCH ALL FROM c;
SELECT by_every_plan('SELECT count(*) FROM t WHERE k >= 0');
COMMIT;

-- A connection's first statement.
UPDATE t SET k = 1002;
\setenv PGOPTIONS '-c enable_seqscan=off -c enable_bitmapscan=off'
\connect
SELECT k FROM t WHERE k >= 0;
SET default_table_access_method = thermos;

-- A bitmap scan rechecks only what a stale entry can have brought in.
CREATE TABLE mixed (id int PRIMARY KEY, kind text, val text, k int, body text);
CREATE FUNCTION noisy_words(body text) RETURNS text[] IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'splitting "%"', body;
    RETURN string_to_array(body, ' ');
END $$;
CREATE INDEX ON mixed ((val::int)) WHERE kind = 'num';
CREATE INDEX ON mixed (k);
INSERT INTO mixed VALUES (1, 'num', '4', 1, 'a b'), (2, 'text', 'abc', 0, 'b c');
CREATE INDEX ON mixed USING gin (noisy_words(body));
SELECT prefer('bitmap');
SELECT id FROM mixed WHERE (kind = 'num' AND val::int = 4) OR k = 0;
SELECT id FROM mixed WHERE noisy_words(body) @> '{b}';
SELECT effect('mixed', 'UPDATE mixed SET k = 2 WHERE id = 1');
SELECT id FROM mixed WHERE noisy_words(body) @> '{b}';
-- Nor when the page changes under the scan.
BEGIN;
DECLARE c CURSOR FOR SELECT id FROM mixed WHERE noisy_words(body) @> '{b}';
UPDATE mixed SET k = 3 WHERE id = 1;
FETCH ALL FROM c;
COMMIT;

DROP TABLE t, mixed;
DROP FUNCTION noisy_words;
