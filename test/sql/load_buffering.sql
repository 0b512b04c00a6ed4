-- Rows that wait in a load's queue are never missed, lost or kept too long (L2).
CREATE EXTENSION pageinspect;
CREATE EXTENSION pg_visibility;
SET default_table_access_method = thermos;
\pset format unaligned
\pset tuples_only on

-- The server writes files here, so this is not for installcheck.
\getenv results PG_ABS_BUILDDIR
\set rows :results '/load_buffering.rows'
COPY (SELECT generate_series(1, 500)) TO :'rows';

-- COPY passes a bulk insert state too, but needs each row's place at once.
BEGIN;
CREATE TABLE t (id int, luck float8 DEFAULT random());
COPY t (id) FROM :'rows';
COMMIT;
SELECT count(*) FROM t;
DROP TABLE t;

-- Nor is it taken for a load whose freezing thermos.freeze_on_load switches off.
BEGIN;
SET LOCAL thermos.freeze_on_load = off;
CREATE TABLE t (id int, luck float8 DEFAULT random());
COPY t (id) FROM :'rows' (FREEZE);
COMMIT;
SELECT bool_and(t_infomask & 768 = 768) AS frozen FROM heap_page_items(get_raw_page('t', 0));
DROP TABLE t;

-- A function in the load's query reads the table, with a new snapshot or the query's.
CREATE FUNCTION rows_by_now() RETURNS int8 LANGUAGE plpgsql
AS $$ BEGIN RETURN (SELECT count(*) FROM t); END $$;
CREATE FUNCTION rows_at_start() RETURNS int8 STABLE LANGUAGE plpgsql
AS $$ BEGIN RETURN (SELECT count(*) FROM t); END $$;
CREATE TABLE t AS SELECT CASE g WHEN 300 THEN rows_by_now() END AS seen FROM generate_series(1, 400) g;
SELECT count(*), max(seen) FROM t;
DROP TABLE t;
CREATE TABLE t WITH (fillfactor = 10, autovacuum_enabled = off) AS
SELECT CASE g WHEN 30000 THEN rows_at_start() END AS seen FROM generate_series(1, 30010) g;
SELECT count(*), max(seen), (SELECT all_visible FROM pg_visibility_map_summary('t')) FROM t;
DROP TABLE t;

-- It opens a cursor before the first row is written.
CREATE FUNCTION open_cursor() RETURNS int STABLE LANGUAGE plpgsql
AS $$ DECLARE c refcursor = 'early'; BEGIN OPEN c FOR SELECT count(*) FROM t; RETURN 0; END $$;
BEGIN;
CREATE TABLE t AS SELECT CASE g WHEN 1 THEN open_cursor() END AS n FROM generate_series(1, 400) g;
FETCH early;
COMMIT;
SELECT count(*) FROM t;
DROP TABLE t;

-- It rewinds such a cursor, which begins no new scan, and finds the rows loaded so far.
CREATE FUNCTION rows_in_cursor(opens bool) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
	c refcursor = 'rewound';
	passed int;
BEGIN
	IF opens THEN
		OPEN c SCROLL FOR SELECT FROM t;
	END IF;
	MOVE ABSOLUTE 0 IN c;
	MOVE FORWARD ALL IN c;
	GET DIAGNOSTICS passed = ROW_COUNT;
	RETURN passed;
END $$;
CREATE TABLE t AS SELECT CASE WHEN g IN (1, 300) THEN rows_in_cursor(g = 1) END AS seen
FROM generate_series(1, 400) g;
SELECT count(*), max(seen) FROM t;
DROP TABLE t;

-- It writes to the table, in a subtransaction that is then rolled back.
CREATE FUNCTION change_and_undo() RETURNS int LANGUAGE plpgsql AS $$
BEGIN
	DELETE FROM t;
	INSERT INTO t VALUES (-1);
	RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
	RETURN 0;
END $$;
CREATE TABLE t AS SELECT CASE g WHEN 300 THEN change_and_undo() ELSE 1 END AS n FROM generate_series(1, 400) g;
SELECT count(*), sum(n) FROM t;
DROP TABLE t;

-- It runs loads of its own, of which some fail.
CREATE FUNCTION load_inside(divisor int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
	CREATE TABLE inside AS SELECT g / CASE g WHEN 50 THEN divisor ELSE 1 END FROM generate_series(1, 60) g;
	RETURN 1;
EXCEPTION WHEN division_by_zero THEN
	RETURN 0;
END $$;
CREATE TABLE t AS
SELECT CASE g WHEN 100 THEN load_inside(0) WHEN 200 THEN load_inside(1) ELSE 1 END AS n
FROM generate_series(1, 400) g;
SELECT count(*), sum(n), (SELECT count(*) FROM inside) FROM t;
DROP TABLE t, inside;

-- Load, roll back to a savepoint, and load again.
CREATE TABLE t (id int PRIMARY KEY);
BEGIN;
SAVEPOINT first;
INSERT INTO t SELECT generate_series(1, 3000);
ROLLBACK TO first;
COPY t FROM :'rows';
CREATE TABLE gone AS SELECT 1 / (g - 50) FROM generate_series(1, 60) g;
ROLLBACK TO first;
INSERT INTO t SELECT generate_series(2001, 4000);
COMMIT;
SELECT count(*), min(id), max(id) FROM (SELECT id + 0 AS id FROM t) by_scan;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SELECT count(*), min(id), max(id) FROM t WHERE id > 0;
SET enable_indexonlyscan = off;
SELECT count(*), min(id), max(id) FROM t WHERE id > 0;
RESET enable_bitmapscan;
SET enable_indexscan = off;
SELECT count(*), min(id), max(id) FROM t WHERE id > 0;
RESET enable_seqscan;
RESET enable_indexscan;
RESET enable_indexonlyscan;
SELECT * FROM thermos_check('t');

DROP TABLE t;

-- Small loads use the table's free space, and take its pages out of the map.
CREATE TEMP TABLE t AS SELECT -g AS id FROM generate_series(1, 4000) g;
DELETE FROM t WHERE id % 2 = 0;
VACUUM t;
SELECT pg_relation_size('t') AS size \gset
INSERT INTO t SELECT generate_series(1, 700);
COPY t FROM :'rows';
INSERT INTO t SELECT unnest(array_fill(1, ARRAY[30]));
SELECT count(*), pg_relation_size('t') - :size AS growth FROM t;
SELECT bool_or(all_visible OR pd_all_visible) FROM pg_visibility('t')
WHERE blkno IN (SELECT (ctid::text::point)[0] FROM t WHERE id > 0);
DROP TABLE t;

-- The statistics count each row once.
BEGIN;
CREATE TABLE t AS SELECT generate_series(1, 1000) AS id;
COPY t FROM :'rows';
INSERT INTO t SELECT generate_series(1, 100);
SELECT n_tup_ins FROM pg_stat_xact_user_tables WHERE relid = 't'::regclass;
ROLLBACK;

-- A row that lacks an added column, or fits no page.
CREATE TABLE short (id int);
INSERT INTO short SELECT generate_series(1, 50);
ALTER TABLE short ADD added int DEFAULT 7;
CREATE TABLE t AS SELECT * FROM short;
INSERT INTO t SELECT * FROM short;
SELECT count(*), sum(added) FROM t;
DROP TABLE t;
SELECT string_agg(format('name ''x'' AS c%s', g), ', ') AS names FROM generate_series(1, 130) g \gset
CREATE TABLE t AS SELECT :names;

-- Rows that thermos inserts lose both marks of the row that they copy (W5).
CREATE FUNCTION marked(t regclass, mark int) RETURNS int8 BEGIN ATOMIC
	SELECT count(*) FROM pg_visibility_map(t), heap_page_items(get_raw_page(t::text, blkno))
	WHERE t_infomask2 & mark <> 0;
END;
CREATE TEMP TABLE warm (id int PRIMARY KEY, k int) WITH (fillfactor = 20);
CREATE INDEX ON warm (k);
INSERT INTO warm SELECT g, g FROM generate_series(1, 100) g;
UPDATE warm SET k = -k WHERE id % 2 = 0;
VACUUM warm;
UPDATE warm SET k = -k WHERE id % 10 = 1;
SELECT marked('warm', 2048) > 0 AS suspect, marked('warm', 4096) > 0 AS certified;
CREATE TABLE t AS SELECT * FROM warm;
INSERT INTO t SELECT * FROM warm;
INSERT INTO t SELECT * FROM warm ORDER BY k % 7;
INSERT INTO t SELECT * FROM warm ON CONFLICT DO NOTHING;
SET thermos.batch_loads = off;
INSERT INTO t SELECT * FROM warm;
RESET thermos.batch_loads;
SELECT count(*), marked('t', 2048 | 4096) FROM t;
SELECT marked('warm', 2048) > 0 AS suspect, marked('warm', 4096) > 0 AS certified;
