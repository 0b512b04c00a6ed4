-- However few rows the stale entries belong to, they bring vacuum, and vacuum removes them (W15).
-- The tables are temporary, so that no other session's snapshot keeps anything.
SET default_table_access_method = thermos;

-- What autovacuum goes by, as ANALYZE leaves it when the statistics have been lost.
CREATE FUNCTION dead_rows(t regclass) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_stat_reset_single_table_counters(t);
	EXECUTE format('ANALYZE %s', t);
	RETURN pg_stat_get_dead_tuples(t);
END $$;

-- Two rows get 1,500 new keys each, on leaves that no writer visits again.
CREATE PROCEDURE beat() LANGUAGE plpgsql AS $$
BEGIN
	FOR n IN 1..3000 LOOP
		UPDATE sessions SET seen = n * 7919 % 10007 WHERE id = n % 2 + 1;
		COMMIT;
	END LOOP;
	PERFORM pg_stat_force_next_flush();
END $$;

CREATE TEMPORARY TABLE sessions (id int PRIMARY KEY, account int, seen int) WITH (fillfactor = 50);
INSERT INTO sessions SELECT n, n, n FROM generate_series(1, 10000) n;
CREATE INDEX by_account ON sessions (account);
CREATE INDEX by_seen ON sessions (seen) WITH (fillfactor = 10);
VACUUM sessions;
SELECT * FROM thermos_backlog('sessions') WHERE stale_entries + empty_leaves > 0;

CALL beat();
SELECT index, round(entries, -3) AS entries, round(stale_entries, -3) AS stale, empty_leaves
FROM thermos_backlog('sessions');
SELECT round(dead_rows('sessions'), -3) AS dead_rows;

-- One page in a hundred has work, which alone would not be worth reading the indexes for.
VACUUM sessions;
SELECT sum(stale_entries) AS stale, dead_rows('sessions') FROM thermos_backlog('sessions');

-- The same when the rows are gone.
CALL beat();
DELETE FROM sessions WHERE id <= 2;
SELECT pg_stat_force_next_flush();
SELECT round(dead_rows('sessions'), -3) AS dead_rows;
VACUUM sessions;
SELECT sum(stale_entries) AS stale, dead_rows('sessions') FROM thermos_backlog('sessions');

-- Dead rows have entries too, and count once.
DELETE FROM sessions WHERE id % 4 = 0;
SELECT pg_stat_force_next_flush();
SELECT dead_rows('sessions');

-- Scans delete the stale entries, and leave the leaves for vacuum.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
CREATE TEMPORARY TABLE jobs (id int PRIMARY KEY, due int) WITH (fillfactor = 10);
INSERT INTO jobs SELECT n, n FROM generate_series(1, 1000) n;
CREATE INDEX by_due ON jobs (due);
DO $$ BEGIN FOR n IN 1..7 LOOP UPDATE jobs SET due = due + 1000; END LOOP; END $$;
SELECT pg_stat_force_next_flush();
VACUUM (INDEX_CLEANUP off) jobs;
SELECT count(*) FROM jobs WHERE due <= 7000;
SELECT stale_entries < 500 AS few_stale, empty_leaves > 15 AS many_empty FROM thermos_backlog('jobs');
SELECT dead_rows('jobs') BETWEEN 5000 AND 9000 AS as_before_the_scan;
VACUUM jobs;
SELECT stale_entries, empty_leaves, dead_rows('jobs') FROM thermos_backlog('jobs');

-- A suspect keeps its page from being all-visible, even if it has no stale entry.
CREATE TEMPORARY TABLE flagged (id int PRIMARY KEY, flag bool) WITH (fillfactor = 30);
CREATE INDEX ON flagged (id) WHERE flag;
INSERT INTO flagged SELECT generate_series(1, 50), false;
UPDATE flagged SET flag = true;
SELECT pg_stat_force_next_flush();
VACUUM (INDEX_CLEANUP off) flagged;
SELECT stale_entries, dead_rows('flagged') FROM thermos_backlog('flagged');

-- An expression that fails where heap's ANALYZE would not run it does not fail ANALYZE.
CREATE FUNCTION fragile(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN k; END';
CREATE INDEX by_fragile ON jobs (fragile(due));
ALTER INDEX by_fragile ALTER 1 SET STATISTICS 0;
SET thermos.trust_index_functions = on;
UPDATE jobs SET due = -due WHERE id <= 100;
CREATE OR REPLACE FUNCTION fragile(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN k / 0; END';
ANALYZE jobs;
\set VERBOSITY terse
SELECT * FROM thermos_backlog('jobs');

CREATE ROLE regress_onlooker;
GRANT SELECT ON sessions TO regress_onlooker;
SET ROLE regress_onlooker;
SELECT count(*) FROM thermos_backlog('sessions');
RESET ROLE;
SELECT * FROM thermos_backlog('by_seen');

DROP TABLE sessions, jobs, flagged;
DROP ROLE regress_onlooker;
