-- pg_stat_thermos tells HOT, WARM and ordinary updates apart, and says why.
CREATE TABLE counted (id int PRIMARY KEY, a int, b int, note text)
USING thermos WITH (fillfactor = 30, autovacuum_enabled = off);
CREATE INDEX ON counted (a);
CREATE INDEX ON counted (b);
INSERT INTO counted SELECT g, g, g FROM generate_series(1, 20) g;
CREATE VIEW counts AS
SELECT relname, hot_updates AS hot, warm_updates AS warm, ordinary_updates AS ordinary,
       not_warm_index AS index, not_warm_page_full AS page_full, entries_avoided AS avoided
FROM pg_stat_thermos WHERE relname IN ('counted', 'crowded') ORDER BY 1;
TABLE counts;

-- PostgreSQL's own count of HOT updates includes the WARM ones.
BEGIN;
UPDATE counted SET note = 'hot' WHERE id <= 5;
UPDATE counted SET a = -a WHERE id BETWEEN 6 AND 8;
UPDATE counted SET id = -id WHERE id BETWEEN 9 AND 10;
TABLE counts;
SELECT n_tup_upd, n_tup_hot_upd FROM pg_stat_xact_user_tables WHERE relname = 'counted';
COMMIT;

-- Work that is rolled back was still done.
BEGIN;
UPDATE counted SET a = -a, b = -b WHERE id = 11;
ROLLBACK;
TABLE counts;

CREATE TABLE crowded (id int PRIMARY KEY, a int) USING thermos;
CREATE INDEX ON crowded (a);
INSERT INTO crowded SELECT g, g FROM generate_series(1, 1000) g;
UPDATE crowded SET a = 0 WHERE id = 1;
TABLE counts;

-- An entry counts as avoided only if heap would surely have written it: here in the
-- primary key and the GIN index, and for the second row in the hash index.
CREATE TABLE jobs (id int PRIMARY KEY, beat int, state text, owner int, tags int[])
USING thermos WITH (fillfactor = 30);
CREATE INDEX ON jobs (beat);
CREATE INDEX ON jobs (id) WHERE state = 'failed';
CREATE INDEX ON jobs (id) WHERE beat < 0;
CREATE INDEX ON jobs USING hash (owner);
CREATE INDEX ON jobs USING hash (nullif(state, 'running'));
CREATE INDEX ON jobs USING gin (tags);
CREATE INDEX ON jobs USING brin (id);
INSERT INTO jobs VALUES (1, 0, 'running', NULL), (2, 0, 'running', 7);
UPDATE jobs SET beat = 1 WHERE id = 1;
SELECT warm_updates, entries_avoided FROM pg_stat_thermos WHERE relname = 'jobs';
UPDATE jobs SET beat = 1 WHERE id = 2;
SELECT warm_updates, entries_avoided FROM pg_stat_thermos WHERE relname = 'jobs';
DROP TABLE jobs;

-- Anyone may look, but not reset.
CREATE ROLE regress_watcher;
SET ROLE regress_watcher;
SELECT warm_updates FROM pg_stat_thermos WHERE relname = 'counted';
SELECT pg_stat_thermos_reset();
SELECT pg_stat_thermos_reset('counted');
RESET ROLE;

SELECT now() AS before \gset
SELECT pg_stat_thermos_reset('counted');
TABLE counts;
SELECT relname FROM pg_stat_thermos WHERE stats_since >= :'before';
SELECT pg_stat_thermos_reset();
TABLE counts;

DROP TABLE crowded;
TABLE counts;
DROP VIEW counts;
DROP TABLE counted;
DROP ROLE regress_watcher;
