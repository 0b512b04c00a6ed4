-- thermos_bloat gives the figures that pgstattuple gives for the same files.
CREATE EXTENSION pgstattuple;
CREATE TABLE swollen (id int PRIMARY KEY, k int, body text)
USING heap WITH (fillfactor = 70, autovacuum_enabled = off);
CREATE INDEX ON swollen (k);
SELECT * FROM thermos_bloat('swollen');

INSERT INTO swollen SELECT g, g, repeat('x', g % 100) FROM generate_series(1, 1000) g;

-- Nothing can be pruned before this transaction ends.
BEGIN;
DELETE FROM swollen WHERE id % 3 = 0;
UPDATE swollen SET k = 0 WHERE id = 1;
CREATE TEMPORARY TABLE as_heap AS SELECT * FROM pgstattuple('swollen');
SELECT thermos_convert('swollen');

-- Some versions of pgstattuple keep back a line pointer's room on each page.
SELECT tuple_count, dead_tuple_count, suspect_count,
       heap.free_space BETWEEN ours.free_space - table_len / 2048 AND ours.free_space AS same_room,
       abs(heap.free_percent - ours.free_percent) < 0.1 AS same_share
FROM thermos_bloat('swollen') ours
JOIN as_heap heap USING (table_len, tuple_count, tuple_len, tuple_percent,
                         dead_tuple_count, dead_tuple_len, dead_tuple_percent);
COMMIT;

UPDATE swollen SET k = -k WHERE id IN (100, 500);
SELECT tuple_count, suspect_count FROM thermos_bloat('swollen');

CREATE ROLE regress_measurer;
GRANT SELECT ON swollen TO regress_measurer;
SET ROLE regress_measurer;
SELECT tuple_count FROM thermos_bloat('swollen');
RESET ROLE;
GRANT pg_stat_scan_tables TO regress_measurer;
SET ROLE regress_measurer;
SELECT tuple_count FROM thermos_bloat('swollen');
RESET ROLE;

CREATE ACCESS METHOD unrelated TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE unrelated () USING unrelated;
SELECT thermos_bloat('unrelated');
SELECT thermos_bloat('swollen_pkey');
SELECT thermos_bloat('pg_stat_thermos');

DROP TABLE swollen, unrelated;
DROP ACCESS METHOD unrelated;
DROP ROLE regress_measurer;
DROP EXTENSION pgstattuple;
