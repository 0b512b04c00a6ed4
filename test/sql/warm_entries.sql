-- An update adds entries only where they changed, in each kind of btree.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- One of twelve indexes changes: one entry, and few WAL records.
CREATE TABLE wide (id int PRIMARY KEY, c1 int, c2 int, c3 int, c4 int, c5 int, c6 int,
                   c7 int, c8 int, c9 int, c10 int, c11 int, v int);
DO $$ BEGIN
    FOR i IN 1..11 LOOP EXECUTE format('CREATE INDEX ON wide (c%s)', i); END LOOP;
END $$;
INSERT INTO wide VALUES (1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1);
SELECT effect('wide', 'UPDATE wide SET v = 2'), marks('wide');
SELECT effect('wide', 'UPDATE wide SET c5 = 2'), marks('wide');
DO $$
DECLARE plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, WAL, FORMAT JSON) UPDATE wide SET c5 = 3' INTO plan;
    RAISE NOTICE 'at most 3 records: %', (plan -> 0 -> 'Plan' ->> 'WAL Records')::int <= 3;
END $$;
SELECT effect('wide', 'UPDATE wide SET c1 = 2, c2 = NULL, c3 = c3');
SELECT effect('wide', 'UPDATE wide SET c2 = NULL');
SELECT by_every_plan('SELECT c5 FROM wide WHERE c5 > 0');
SELECT by_every_plan('SELECT c2 FROM wide WHERE c2 IS NULL');
SELECT by_every_plan('SELECT c2 FROM wide WHERE c2 IS NOT NULL');
SELECT by_every_plan('SELECT c1, c5 FROM wide WHERE c7 = 1');
SET thermos.warm_updates = off;
SELECT effect('wide', 'UPDATE wide SET v = 3');
SELECT by_every_plan('SELECT c5 FROM wide WHERE c5 > 0');
SELECT effect('wide', 'UPDATE wide SET c5 = 4');
RESET thermos.warm_updates;
SELECT verdict('wide');

-- Several columns, descending, with nulls.
CREATE TABLE pair (id int PRIMARY KEY, a int, b text);
CREATE INDEX pair_ab ON pair (a DESC NULLS LAST, b);
INSERT INTO pair VALUES (1, 1, 'x'), (2, NULL, NULL);
SELECT effect('pair', $$UPDATE pair SET b = 'y'$$);
SELECT effect('pair', 'UPDATE pair SET a = CASE WHEN a IS NULL THEN 1 END');
SELECT by_every_plan('SELECT a, b FROM pair WHERE a = 1');
SELECT by_every_plan('SELECT a, b FROM pair WHERE a IS NULL');
SELECT verdict('pair');

-- A column that old rows do not store.
ALTER TABLE pair ADD COLUMN late int DEFAULT 7;
CREATE INDEX pair_late ON pair (late);
SELECT effect('pair', 'UPDATE pair SET late = id + 6');
SELECT by_every_plan('SELECT late FROM pair WHERE late > 0'), verdict('pair');

-- name is stored in the index as cstring.  In a temporary table no other session's
-- snapshot has a say in whether a scan removes the stale entry that it passes.
CREATE TEMP TABLE named (id int PRIMARY KEY, k name);
CREATE INDEX named_k ON named (k);
INSERT INTO named VALUES (1, 'one');
SELECT effect('named', $$UPDATE named SET k = 'two'$$);
SELECT by_every_plan($$SELECT k FROM named WHERE k > 'a'$$);
SELECT effect('named', $$UPDATE named SET k = 'one'$$);
SELECT by_every_plan($$SELECT k FROM named WHERE k > 'a'$$), verdict('named');

-- Keys that are compressed, or out of line.
CREATE TABLE toasted (id int PRIMARY KEY, packed text, apart text, v int);
ALTER TABLE toasted ALTER apart SET STORAGE external;
CREATE INDEX toasted_packed ON toasted (packed);
CREATE INDEX toasted_apart ON toasted (apart);
INSERT INTO toasted VALUES (1, repeat('a', 9000), repeat('a', 2300), 0);
SELECT effect('toasted', $$UPDATE toasted SET packed = repeat('b', 9000)$$);
SELECT effect('toasted', $$UPDATE toasted SET apart = repeat('b', 2300)$$);
SELECT effect('toasted', $$UPDATE toasted SET apart = repeat('b', 2300)$$);
SELECT effect('toasted', $$UPDATE toasted SET apart = repeat('a', 2300), packed = repeat('a', 9000)$$);
SELECT by_every_plan($$SELECT left(packed, 2) FROM toasted WHERE packed > ''$$);
SELECT by_every_plan($$SELECT left(apart, 2) FROM toasted WHERE apart > ''$$);
SELECT verdict('toasted');

-- A row enters, leaves and re-enters a partial index.
CREATE TEMP TABLE job (id int PRIMARY KEY, k int, state text);
CREATE INDEX job_ready ON job (k) WHERE state = 'ready';
INSERT INTO job VALUES (1, 1, 'new');
SELECT effect('job', $$UPDATE job SET state = 'held', k = 2$$), marks('job');
SELECT effect('job', $$UPDATE job SET state = 'ready'$$), marks('job');
SELECT by_every_plan($$SELECT k FROM job WHERE state = 'ready'$$);
SELECT effect('job', $$UPDATE job SET state = 'done'$$);
SELECT effect('job', $$UPDATE job SET state = 'ready'$$);
SELECT by_every_plan($$SELECT k FROM job WHERE state = 'ready'$$);
SELECT effect('job', 'UPDATE job SET k = 3');
SELECT by_every_plan($$SELECT k FROM job WHERE state = 'ready'$$);
SELECT effect('job', 'UPDATE job SET state = NULL');
SELECT by_every_plan($$SELECT k FROM job WHERE state = 'ready'$$);
SELECT by_every_plan($$SELECT count(*) FROM job WHERE state = 'ready'$$), verdict('job');
-- Leaving is a change even as a chain's first, when it adds no entry anywhere.
TRUNCATE job;
INSERT INTO job VALUES (1, 1, 'ready');
SELECT effect('job', $$UPDATE job SET state = 'done'$$), marks('job');
SELECT by_every_plan($$SELECT k FROM job WHERE state = 'ready'$$), verdict('job');

-- A covering index cannot hold one key and TID with two sets of included values.
CREATE TABLE covered (id int PRIMARY KEY, k int, extra text);
CREATE INDEX covered_k ON covered (k) INCLUDE (extra);
INSERT INTO covered VALUES (1, 1, 'a');
SELECT effect('covered', $$UPDATE covered SET extra = 'b'$$);
SELECT effect('covered', $$UPDATE covered SET k = 2, extra = 'c'$$);
SELECT effect('covered', $$UPDATE covered SET k = 1, extra = 'b'$$);
SELECT effect('covered', $$UPDATE covered SET k = 2, extra = 'd'$$);
SELECT by_every_plan('SELECT k, extra FROM covered WHERE k > 0'), verdict('covered');

-- An expression.
CREATE TABLE person (id int PRIMARY KEY, email text, n int);
CREATE INDEX person_email ON person (lower(email));
CREATE INDEX person_share ON person ((100 / n)) WHERE n <> 0;
CREATE INDEX person_inverse ON person ((100 / (n - 7)));
INSERT INTO person VALUES (1, 'A@x', 1);
SELECT effect('person', $$UPDATE person SET email = 'a@X'$$), marks('person');
SELECT effect('person', $$UPDATE person SET email = 'B@x'$$);
SELECT effect('person', 'UPDATE person SET n = 0');
UPDATE person SET n = 7, email = 'C@x';
SELECT by_every_plan($$SELECT email FROM person WHERE lower(email) > ''$$);
SELECT by_every_plan($$SELECT email FROM person WHERE lower(email) = 'a@x'$$);
SELECT by_every_plan('SELECT n FROM person WHERE n <> 0');
SELECT verdict('person');

-- An expression on the whole row.
CREATE TABLE whole (id int PRIMARY KEY, a int, b int);
CREATE FUNCTION total(whole) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS 'BEGIN RETURN $1.a + $1.b; END';
CREATE INDEX whole_total ON whole (total(whole));
CREATE INDEX whole_a ON whole (a);
INSERT INTO whole VALUES (1, 1, 1);
UPDATE whole SET a = 2;
UPDATE whole SET b = 2;
UPDATE whole SET a = 1, b = 1;
UPDATE whole SET b = 5;
SELECT by_every_plan('SELECT a, b FROM whole WHERE total(whole) > 0'), verdict('whole');

-- An update that fails at its second index leaves the row as it was.
CREATE TABLE failing (id int PRIMARY KEY, k int, word text);
ALTER TABLE failing ALTER word SET STORAGE plain;
CREATE INDEX failing_k ON failing (k);
CREATE INDEX failing_word ON failing (word);
INSERT INTO failing VALUES (1, 1, 'a');
\set VERBOSITY sqlstate
UPDATE failing SET k = 2, word = repeat('x', 3000);
\set VERBOSITY default
SELECT marks('failing'), entries('failing_k'), entries('failing_word');
SELECT by_every_plan('SELECT k, word FROM failing WHERE k > 0'), verdict('failing');

DROP TABLE failing, wide, pair, named, toasted, job, covered, person, whole CASCADE;
