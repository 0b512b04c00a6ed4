-- A statement whose rows keep changing every index is no longer planned row by row (W2).
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- Temporary, so that no other session's snapshot matters.
CREATE TEMP TABLE t (id int, a int, b int, note text) WITH (fillfactor = 10);
INSERT INTO t SELECT g, g, g FROM generate_series(1, 200) g;
CREATE INDEX t_a ON t (a);
CREATE INDEX t_b ON t (b);
CREATE TEMP VIEW counts AS
SELECT hot_updates, warm_updates, not_warm_index FROM pg_stat_get_thermos('t'::regclass);

-- Row 40 is suspect.  It comes in the middle of a run, and its update changes no index.
UPDATE t SET a = 1040 WHERE id = 40;
UPDATE t SET a = CASE id WHEN 40 THEN a ELSE -a END, b = CASE id WHEN 40 THEN b ELSE -b END
WHERE id <= 50;
TABLE counts;
SELECT by_every_plan('SELECT id, a FROM t WHERE a IN (40, 1040)'), verdict('t');

-- When the run ends, WARM updates begin again at the next row that is planned.
TRUNCATE t;
INSERT INTO t SELECT g, g, g FROM generate_series(1, 200) g;
SELECT pg_stat_thermos_reset('t');
UPDATE t SET a = -a, b = CASE WHEN id <= 40 THEN -b ELSE b END;
TABLE counts;
SELECT by_every_plan('SELECT count(*) FROM t WHERE a < 0'), verdict('t');

-- A run does not outlast its statement.
SELECT pg_stat_thermos_reset('t');
BEGIN;
UPDATE t SET a = -a, b = -b WHERE id <= 40;
UPDATE t SET a = -a WHERE id = 100;
COMMIT;
TABLE counts;

-- Full pages alone make no run: the rows after them that have room are all WARM.
CREATE TEMP TABLE crowded (id int, a int, b int) WITH (fillfactor = 100);
INSERT INTO crowded SELECT g, g, g FROM generate_series(1, 185) g;
ALTER TABLE crowded SET (fillfactor = 10);
INSERT INTO crowded SELECT g, g, g FROM generate_series(186, 250) g;
CREATE INDEX ON crowded (a);
CREATE INDEX ON crowded (b);
UPDATE crowded SET a = -a;
SELECT warm_updates, not_warm_page_full, not_warm_index FROM pg_stat_get_thermos('crowded'::regclass);
