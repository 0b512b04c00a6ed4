-- Unique, exclusion, GIN, GiST, SP-GiST, hash and BRIN indexes block only a changed entry.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

CREATE TABLE t (id int PRIMARY KEY, k int, email text, doc jsonb, span int4range,
                spot point, word text, live boolean, code int);
CREATE INDEX t_k ON t (k);
CREATE UNIQUE INDEX t_email ON t (lower(email));
CREATE UNIQUE INDEX t_code ON t (code) WHERE live;
CREATE INDEX t_tags ON t USING gin ((doc -> 'tags'));
CREATE INDEX t_spot ON t USING spgist (spot);
CREATE INDEX t_word ON t USING hash (word);
ALTER TABLE t ADD EXCLUDE USING gist (span WITH &&);
INSERT INTO t VALUES (1, 1, 'A', '{"tags": ["x"], "n": 1}', '[1,2)', '(1,1)', 'w', false, 1),
                     (2, 2, 'B', '{"tags": ["y"], "n": 1}', '[5,6)', '(2,2)', 'z', true, 2);

-- Entries that stay the same, or absent, cost nothing and leave no mark.
SELECT effect('t', $$UPDATE t SET email = 'a' WHERE id = 1$$);
SELECT effect('t', $$UPDATE t SET doc = doc || '{"n": 2}' WHERE id = 1$$);
SELECT effect('t', 'UPDATE t SET code = 2 WHERE id = 1');
SELECT effect('t', 'UPDATE t SET live = NULL WHERE id = 1'), marks('t');

-- Nor do they stand in the way of a btree's change, and their scans still find the row.
SELECT effect('t', $$UPDATE t SET k = k + 10, email = upper(email), doc = doc || '{"n": 3}'$$);
SELECT by_every_plan($$SELECT id, k FROM t WHERE lower(email) = 'a'$$);
SELECT by_every_plan($$SELECT id, k, doc FROM t WHERE doc -> 'tags' ? 'x'$$);
SELECT by_every_plan($$SELECT id, k FROM t WHERE span @> 1$$);
SELECT by_every_plan($$SELECT spot FROM t WHERE spot <@ box '(0,0),(1,1)'$$);
SELECT by_every_plan($$SELECT id, k FROM t ORDER BY spot <-> '(3,3)' LIMIT 1$$);
SELECT by_every_plan($$SELECT id, k FROM t WHERE word = 'w'$$);
SELECT by_every_plan($$SELECT id FROM t WHERE word = 'w' AND k = 1 OR k = 2$$);

-- The constraints hold against rows with marks.
\set VERBOSITY sqlstate
INSERT INTO t (id) VALUES (1);
INSERT INTO t (id, email) VALUES (3, 'a');
INSERT INTO t (id, span) VALUES (3, '[0,3)');
UPDATE t SET live = true, k = 0 WHERE id = 1;
UPDATE t SET email = 'b', k = 0 WHERE id = 1;
UPDATE t SET span = '[5,9)', k = 0 WHERE id = 1;
\set VERBOSITY default

-- A changed entry takes heap's path.
SELECT effect('t', $$UPDATE t SET email = 'c' WHERE id = 1$$);
SELECT effect('t', 'UPDATE t SET live = false WHERE id = 2');
SELECT effect('t', 'UPDATE t SET live = true WHERE id = 1');
SELECT effect('t', $$UPDATE t SET doc = '{"tags": ["q"]}' WHERE id = 1$$);
SELECT effect('t', $$UPDATE t SET span = '[2,3)' WHERE id = 1$$);
SELECT effect('t', $$UPDATE t SET spot = '(9,9)' WHERE id = 1$$);
SELECT effect('t', $$UPDATE t SET word = 'v', k = 5 WHERE id = 1$$);
SELECT by_every_plan($$SELECT id FROM t WHERE doc -> 'tags' ?| '{x,q}'$$);
SELECT by_every_plan($$SELECT span FROM t WHERE span && '[0,4)'$$);
SELECT by_every_plan($$SELECT id FROM t WHERE word IN ('v', 'w')$$);
SELECT by_every_plan('SELECT code FROM t WHERE live'), verdict('t');

-- A btree exclusion constraint, and a deferred unique one.
CREATE TABLE guarded (id int PRIMARY KEY, k int, a int, b int UNIQUE DEFERRABLE INITIALLY DEFERRED,
                      EXCLUDE (a WITH =) DEFERRABLE INITIALLY DEFERRED);
CREATE INDEX guarded_k ON guarded (k);
INSERT INTO guarded VALUES (1, 1, 1, 1);
SELECT effect('guarded', 'UPDATE guarded SET a = 2');
\set VERBOSITY sqlstate
BEGIN;
INSERT INTO guarded VALUES (2, 2, 9, 1);
SELECT effect('guarded', 'UPDATE guarded SET k = 3 WHERE id = 2');
COMMIT;
BEGIN;
INSERT INTO guarded VALUES (2, 2, 2, 9);
SELECT effect('guarded', 'UPDATE guarded SET k = 3 WHERE id = 2');
COMMIT;
\set VERBOSITY default
SELECT verdict('guarded');

-- BRIN hears of a new value, whether or not the update stays in its chain.
CREATE TABLE ranged (id int PRIMARY KEY, k int, at int, flag boolean);
INSERT INTO ranged VALUES (1, 1, 1, false);
CREATE INDEX ranged_k ON ranged (k);
CREATE INDEX ranged_at ON ranged USING brin (at);
SELECT effect('ranged', 'UPDATE ranged SET k = 2');
UPDATE ranged SET k = 3, at = 1000;
SELECT by_every_plan('SELECT id, k FROM ranged WHERE at = 1000');
UPDATE ranged SET at = 2000;
SELECT by_every_plan('SELECT id, k FROM ranged WHERE at = 2000');
DROP INDEX ranged_at;
CREATE INDEX ranged_flagged ON ranged USING brin (at) WHERE flag;
UPDATE ranged SET k = 4, flag = true;
SELECT by_every_plan('SELECT id, k FROM ranged WHERE at = 2000 AND flag');
SELECT by_every_plan('SELECT id, k FROM ranged WHERE k > 0'), verdict('ranged');

-- Where every index changes, or the page is full, WARM has nothing to save.
CREATE TABLE lone (k int, filler text);
ALTER TABLE lone ALTER filler SET STORAGE plain;
CREATE INDEX lone_k ON lone (k);
INSERT INTO lone VALUES (1, repeat('x', 3000));
SELECT effect('lone', 'UPDATE lone SET k = 2'), marks('lone');
CREATE TABLE tight (id int PRIMARY KEY, k int, filler text);
ALTER TABLE tight ALTER filler SET STORAGE plain;
CREATE INDEX tight_k ON tight (k);
INSERT INTO tight VALUES (1, 1, repeat('x', 5000));
SELECT effect('tight', 'UPDATE tight SET k = 2');
SELECT verdict('lone'), verdict('tight');

DROP TABLE t, guarded, ranged, lone, tight;
