-- Stale entries go without waiting for vacuum, and they call autovacuum.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- Temporary tables, so that no other session's snapshot keeps a version alive.
CREATE TEMP TABLE t (id int PRIMARY KEY, k int) WITH (fillfactor = 30);
CREATE INDEX t_k ON t (k);
INSERT INTO t SELECT i, i FROM generate_series(1, 1000) i;
ANALYZE t;
CREATE FUNCTION estimated_rows(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN (plan -> 0 -> 'Plan' -> 'Plan Rows')::numeric;
END $$;
CREATE PROCEDURE raise_and_lower() LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..5000 LOOP
        UPDATE t SET k = 1000 + i WHERE id = 1;
        COMMIT;
    END LOOP;
    UPDATE t SET k = 1 WHERE id = 1;
END $$;

-- A scan removes those that it passes, so the next is cheap.
CALL raise_and_lower();
SELECT max(k) FROM t;
SELECT buffers('SELECT max(k) FROM t') < 40, entries('t_k') <= 1002;

-- So does the planner's probe for the end of the index.
CALL raise_and_lower();
SELECT count(plan_of('SELECT * FROM t WHERE k > ' || 995 + i % 2)) FROM generate_series(1, 5) i;
SELECT entries('t_k') <= 1002, verdict('t');

-- The probe walks on past a version with another key, to the one that has the entry's.
BEGIN;
UPDATE t SET k = 1000000 WHERE id = 1;
SELECT estimated_rows('SELECT * FROM t WHERE k > 2000') > 5;
ROLLBACK;

-- A queue's polls do not slow down.
CREATE TEMP TABLE queue (id int PRIMARY KEY, due int, state text) WITH (fillfactor = 30);
CREATE INDEX queue_ready ON queue (due) WHERE state = 'ready';
INSERT INTO queue SELECT i, i, 'ready' FROM generate_series(1, 600) i;
\set poll 'SELECT id FROM queue WHERE state = ''ready'' ORDER BY due LIMIT 1'
SELECT prefer('index');
DO $$ BEGIN
    FOR i IN 1..500 LOOP
        UPDATE queue SET state = 'done'
        WHERE id = (SELECT id FROM queue WHERE state = 'ready' ORDER BY due LIMIT 1);
        COMMIT;
    END LOOP;
END $$;
SELECT buffers(:'poll') < 15, entries('queue_ready') <= 102, marks('queue') ~ 'S';
SELECT by_every_plan(:'poll'), verdict('queue');
SELECT prefer('any');

-- A leaf sheds them before it splits, so an index that nobody reads stays small.
TRUNCATE t;
INSERT INTO t SELECT i, hashint4(i) FROM generate_series(1, 2000) i;
SELECT pg_relation_size('t_k') AS loaded \gset
DO $$ BEGIN
    FOR round IN 1..25 LOOP
        UPDATE t SET k = hashint4(id + round * 2000);
        COMMIT;
    END LOOP;
END $$;
SELECT pg_relation_size('t_k') < 5 * :loaded, verdict('t');

-- nbtree's own deletion copes with a leaf that has one TID many times.
TRUNCATE t;
INSERT INTO t SELECT i, i FROM generate_series(1, 60) i;
BEGIN;
UPDATE t SET k = k + 100;
UPDATE t SET k = k + 100;
DELETE FROM t;
COMMIT;
SELECT entries('t_k');
SELECT by_every_plan('SELECT count(*) FROM t WHERE k < 30');
INSERT INTO t SELECT i, 1000 + i FROM generate_series(1, 330) i;
SELECT entries('t_k'), pg_relation_size('t_k') / 8192, verdict('t');

-- So does its bottom-up deletion, when only the unique key changes.
DO $$ BEGIN
    FOR round IN 1..20 LOOP
        UPDATE t SET k = -k;
        COMMIT;
        UPDATE t SET id = -id;
        COMMIT;
    END LOOP;
END $$;
SELECT entries('t_k') < 3000, verdict('t');

-- A WARM update counts as a dead row, whatever pruning and ANALYZE find, until its stale entry is gone.
CREATE TEMP TABLE counted (id int PRIMARY KEY, k int) WITH (fillfactor = 30);
CREATE INDEX ON counted (k);
INSERT INTO counted SELECT i, i FROM generate_series(1, 50) i;
DO $$ BEGIN
    FOR round IN 1..20 LOOP UPDATE counted SET k = k + 50; COMMIT; END LOOP;
END $$;
SELECT pg_stat_force_next_flush();
SELECT n_tup_hot_upd, n_live_tup, n_dead_tup >= 1000 FROM pg_stat_all_tables WHERE relid = 'counted'::regclass;
VACUUM (INDEX_CLEANUP off) counted;
ANALYZE counted;
SELECT n_live_tup, n_dead_tup > 50, n_dead_tup = stale_entries
FROM pg_stat_all_tables, thermos_backlog('counted') WHERE relid = 'counted'::regclass;
VACUUM counted;
SELECT pg_stat_force_next_flush();
SELECT n_live_tup, n_dead_tup FROM pg_stat_all_tables WHERE relid = 'counted'::regclass;

DROP TABLE t, queue, counted;
DROP ROUTINE raise_and_lower, estimated_rows;
