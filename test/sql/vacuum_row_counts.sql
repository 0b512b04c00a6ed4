-- Vacuum counts the rows, and records the free space, of pages that were marked without it (W16).
CREATE EXTENSION pg_freespacemap;
CREATE EXTENSION pg_visibility;
SET default_table_access_method = thermos;

-- Are pg_class and the statistics within a twentieth of the truth?
CREATE FUNCTION is_counted(t regclass, OUT all_marked bool, OUT in_pg_class bool, OUT in_statistics bool)
LANGUAGE plpgsql AS $$
DECLARE
	truth float8;
BEGIN
	EXECUTE format('SELECT count(*) FROM %s', t) INTO truth;
	SELECT relallvisible = relpages, abs(reltuples - truth) <= truth / 20,
		abs(pg_stat_get_live_tuples(t) - truth) <= truth / 20
	INTO all_marked, in_pg_class, in_statistics FROM pg_class WHERE oid = t;
END $$;

CREATE FUNCTION forget_rows(t regclass, pages int) RETURNS void LANGUAGE sql AS
	'UPDATE pg_class SET reltuples = 0, relpages = pages WHERE oid = t';

-- A table that was empty when it was last counted, and one that never was counted.
BEGIN;
CREATE TABLE copied (k int);
ANALYZE copied;
COPY copied FROM PROGRAM 'seq 20000';
COMMIT;
CREATE TABLE created AS TABLE copied;
SELECT pg_stat_force_next_flush();
VACUUM copied, created;
SELECT * FROM is_counted('copied') UNION ALL SELECT * FROM is_counted('created');

-- A table too large to be read, with pages of three densities, and without statistics.
CREATE TABLE uneven WITH (fillfactor = 10) AS
SELECT n, repeat('x', CASE WHEN n < 1000 THEN 500 WHEN n < 5000 THEN 100 ELSE 1 END) FROM generate_series(1, 20000) n;
SELECT pg_stat_force_next_flush();
SELECT pg_stat_reset_single_table_counters('uneven'::regclass);
VACUUM uneven;
SELECT * FROM is_counted('uneven');

-- A wrong count is mended, though the table has not changed.  A right one is left as it is.
SELECT forget_rows(oid, relpages) FROM pg_class WHERE relname = 'uneven';
VACUUM uneven;
SELECT * FROM is_counted('uneven');
ANALYZE uneven;
SELECT pg_stat_force_next_flush();
SELECT pg_stat_get_blocks_fetched('uneven'::regclass) AS fetched \gset
VACUUM uneven;
SELECT pg_stat_force_next_flush();
SELECT reltuples, pg_stat_get_blocks_fetched(oid) - :fetched < relpages / 2 AS reads_few
FROM pg_class WHERE relname = 'uneven';

-- Rows on so few pages that the sample misses them are known from the statistics.
CREATE TABLE sparse WITH (fillfactor = 10, vacuum_truncate = off) AS
SELECT n, repeat('x', 500) FROM generate_series(1, 3000) n;
DELETE FROM sparse WHERE n <> 1500;
SELECT pg_stat_force_next_flush();
VACUUM sparse;
SELECT forget_rows(oid, relpages) FROM pg_class WHERE relname = 'sparse';
VACUUM sparse;
SELECT * FROM is_counted('sparse');

-- Two rows leave a quarter of each page free.
CREATE TABLE roomy (id int PRIMARY KEY, body text);
ALTER TABLE roomy ALTER body SET STORAGE plain;
INSERT INTO roomy SELECT n, repeat('x', 3000) FROM generate_series(1, 2000) n;
VACUUM (FREEZE) roomy;
CLUSTER roomy USING roomy_pkey;
SELECT pg_stat_force_next_flush();
SELECT all_visible FROM pg_visibility_map_summary('roomy');
VACUUM roomy;
SELECT count(*) = 1000 AS recorded FROM pg_freespace('roomy') WHERE avail > 2000;
SELECT * FROM is_counted('roomy');
INSERT INTO roomy SELECT n, repeat('x', 1000) FROM generate_series(2001, 2900) n;
SELECT pg_relation_size('roomy') / 8192 AS pages;

-- A few pages are enough to confirm the count of an even table.
CREATE TABLE even WITH (fillfactor = 10) AS SELECT generate_series(1, 30000);
SELECT pg_stat_force_next_flush() \gset
SELECT pg_stat_get_blocks_fetched('even'::regclass) AS fetched \gset
VACUUM even;
SELECT pg_stat_force_next_flush() \gset
SELECT reltuples, pg_stat_get_blocks_fetched(oid) - :fetched < 100 AS reads_few
FROM pg_class WHERE relname = 'even';
