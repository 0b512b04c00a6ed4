-- Which versions carry a mark, and that marks stay in their table.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- Temporary, so that no other session's snapshot holds vacuum back.
CREATE TEMP TABLE t (id int PRIMARY KEY, k int, v int);
CREATE INDEX t_k ON t (k);
INSERT INTO t VALUES (1, 1, 0), (2, 2, 0);
UPDATE t SET v = 1 WHERE id = 1;
SELECT marks('t');

-- The whole chain becomes suspect, and stays so if the update rolls back.
BEGIN;
UPDATE t SET k = 10 WHERE id = 1;
ROLLBACK;
SELECT marks('t');
SELECT by_every_plan('SELECT id, k FROM t WHERE k = 10');

-- A plain HOT update inherits the mark, even with WARM turned off.
UPDATE t SET k = 11 WHERE id = 1;
SET thermos.warm_updates = off;
UPDATE t SET v = 2 WHERE id = 1;
RESET thermos.warm_updates;
SELECT marks('t');
SELECT by_every_plan('SELECT id, k FROM t WHERE k > 0');

-- Rows that leave for another table carry no mark.
CREATE TEMP TABLE heap_copy (LIKE t) USING heap;
CREATE TEMP TABLE thermos_copy (LIKE t);
CREATE FUNCTION copy_by(plan text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM prefer(plan, true);
    TRUNCATE heap_copy, thermos_copy;
    EXECUTE 'INSERT INTO heap_copy SELECT * FROM t WHERE k > 0';
    EXECUTE 'INSERT INTO thermos_copy SELECT * FROM t WHERE k > 0';
    EXECUTE 'CREATE TEMP TABLE made USING heap ON COMMIT DROP AS SELECT * FROM t WHERE k > 0';
    RETURN concat_ws(' ', marks('heap_copy'), marks('thermos_copy'), marks('made'));
END $$;
SELECT copy_by('sequential');
SELECT copy_by('index');
SELECT copy_by('bitmap');

TRUNCATE heap_copy;
CREATE FUNCTION log_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO heap_copy SELECT * FROM old_rows;
    INSERT INTO heap_copy SELECT * FROM new_rows;
    RETURN NULL;
END $$;
CREATE TRIGGER log_rows AFTER UPDATE ON t REFERENCING OLD TABLE old_rows NEW TABLE new_rows
EXECUTE FUNCTION log_rows();
UPDATE t SET k = 12 WHERE id = 1;
SELECT marks('heap_copy');
DROP TRIGGER log_rows ON t;

-- A trigger that returns OLD hands its header to the update.
CREATE FUNCTION keep_old() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';
CREATE TRIGGER keep_old BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION keep_old();
UPDATE t SET k = 99 WHERE id = 1;
DROP TRIGGER keep_old ON t;
SELECT by_every_plan('SELECT id, k FROM t WHERE k > 0');

-- Vacuum certifies, and the next version has no mark, or is suspect again.
VACUUM t;
SELECT marks('t'), entries('t_k');
UPDATE t SET v = 3 WHERE id = 1;
SELECT marks('t') !~ 'S', length(replace(marks('t'), '-', ''));
UPDATE t SET k = 13 WHERE id = 1;
SELECT marks('t') !~ 'C';
SELECT by_every_plan('SELECT id, k FROM t WHERE k > 0'), verdict('t');

-- A rewrite leaves no mark.
VACUUM FULL t;
SELECT marks('t'), entries('t_k');
UPDATE t SET k = 14 WHERE id = 1;
ALTER TABLE t SET ACCESS METHOD heap;
SELECT marks('t'), entries('t_k'), verdict('t');

-- After a run of four, as many rows are marked ahead, except one with a shared lock.
CREATE TEMP TABLE queue (id int PRIMARY KEY, k int) WITH (fillfactor = 30);
INSERT INTO queue SELECT i, i FROM generate_series(1, 12) i;
CREATE INDEX ON queue (k);
SELECT count(*) FROM queue;
UPDATE queue SET k = -k WHERE id <= 2;
UPDATE queue SET k = -k WHERE id IN (3, 4);
SELECT left(marks('queue'), 12);
BEGIN;
SELECT id FROM queue WHERE id = 7 FOR SHARE;
UPDATE queue SET k = -k WHERE id = 5;
SELECT left(marks('queue'), 12);

-- Their marks serve as well as their own would, also after a rollback.
UPDATE queue SET k = -k WHERE id = 6;
ROLLBACK;
SELECT by_every_plan('SELECT k FROM queue WHERE k BETWEEN -9 AND 9'), verdict('queue');
VACUUM queue;
SELECT marks('queue') !~ 'S', verdict('queue');

-- A transaction's second record marks the rows that it has locked for update.
CREATE TEMP TABLE batch (id int PRIMARY KEY, k int) WITH (fillfactor = 30);
INSERT INTO batch SELECT i, i FROM generate_series(1, 20) i;
CREATE INDEX ON batch (k);
SELECT count(*) FROM batch;
BEGIN;
SELECT count(*) FROM (SELECT FROM batch WHERE id IN (2, 4, 6, 8) FOR UPDATE) locked;
SELECT id FROM batch WHERE id = 10 FOR KEY SHARE;
UPDATE batch SET k = -k WHERE id IN (2, 4);
SELECT left(marks('batch'), 20);

-- Once it has replaced a quarter of a page's rows, it marks the rest.
UPDATE batch SET k = -k WHERE id IN (6, 12);
SELECT left(marks('batch'), 20);
UPDATE batch SET k = -k WHERE id = 14;
SELECT left(marks('batch'), 20);
UPDATE batch SET k = -k WHERE id IN (8, 20);
ROLLBACK;
SELECT by_every_plan('SELECT count(*), sum(k) FROM batch WHERE k > -99'), verdict('batch');

DROP TABLE t, heap_copy, thermos_copy;
DROP FUNCTION copy_by, log_rows, keep_old;
