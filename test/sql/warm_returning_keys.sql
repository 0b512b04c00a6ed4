-- A key that comes back finds its old entry, which must be there exactly once.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

CREATE TABLE t (id int PRIMARY KEY, k int) WITH (fillfactor = 30, autovacuum_enabled = off);
CREATE INDEX t_k ON t (k);
INSERT INTO t VALUES (1, 1);
SELECT effect('t', 'UPDATE t SET k = 2');
SELECT effect('t', 'UPDATE t SET k = 1');
SELECT effect('t', 'UPDATE t SET k = 2');
SELECT by_every_plan('SELECT k FROM t WHERE k > 0'), verdict('t');

-- The entry was left by a rollback, of a transaction or to a savepoint.
BEGIN;
SELECT effect('t', 'UPDATE t SET k = 3');
ROLLBACK;
SELECT effect('t', 'UPDATE t SET k = 3');
BEGIN;
SAVEPOINT s;
SELECT effect('t', 'UPDATE t SET k = 4');
ROLLBACK TO s;
SELECT effect('t', 'UPDATE t SET k = 4');
COMMIT;
SELECT by_every_plan('SELECT k FROM t WHERE k > 0'), verdict('t');

-- A scan has met the entry while it was stale, and must not have marked it dead.
UPDATE t SET k = 5;
SELECT by_every_plan('SELECT k FROM t WHERE k = 4');
UPDATE t SET k = 4;
SELECT by_every_plan('SELECT k FROM t WHERE k = 4'), verdict('t');
-- The same where the scan could not delete it, as another version needed it.
BEGIN;
UPDATE t SET k = 5;
SELECT by_every_plan('SELECT k FROM t WHERE k = 4');
ROLLBACK;
SELECT by_every_plan('SELECT k FROM t WHERE k = 4'), verdict('t');

-- In posting lists: at the start, in the middle and at the end, and splitting them.
TRUNCATE t;
INSERT INTO t SELECT i, i % 2 FROM generate_series(1, 600) i;
REINDEX INDEX t_k;
SELECT bool_and(tids IS NOT NULL) FROM bt_page_items('t_k', 1);
SELECT effect('t', 'UPDATE t SET k = 1 - k WHERE id IN (1, 2, 101, 300, 599, 600)');
SELECT effect('t', 'UPDATE t SET k = 1 - k WHERE id IN (1, 2, 101, 300, 599, 600)');
SELECT effect('t', 'UPDATE t SET k = 1 - k WHERE id IN (1, 2, 101, 300, 599, 600)');
SELECT by_every_plan('SELECT k, count(*), sum(id) FROM t WHERE k >= 0 GROUP BY k'), verdict('t');

-- Across many leaves and their splits.
CREATE TABLE long_keys (id int PRIMARY KEY, k text) WITH (fillfactor = 10);
CREATE INDEX ON long_keys (k);
INSERT INTO long_keys SELECT i, lpad((i % 7)::text, 150) FROM generate_series(1, 300) i;
DO $$ BEGIN
    FOR round IN 2..7 LOOP
        UPDATE long_keys SET k = lpad(((id + round % 3) % 7)::text, 150);
    END LOOP;
END $$;
SELECT marks('long_keys') ~ '^S+$';
SELECT by_every_plan($$SELECT trim(k), count(*) FROM long_keys WHERE k > '' GROUP BY k$$);
SELECT verdict('long_keys');

DROP TABLE t, long_keys;
