-- Which loads are born frozen (L4), and that their pages are marked (L5).
CREATE EXTENSION pageinspect;
CREATE EXTENSION pg_visibility;
SET default_table_access_method = thermos;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on

-- The server writes files here, so this is not for installcheck.
\getenv results PG_ABS_BUILDDIR
\set rows :results '/load_born_frozen.rows'
\set wide :results '/load_born_frozen.wide'
CREATE TABLE source USING heap AS SELECT g AS id, 'row ' || g AS body FROM generate_series(1, 2500) g;
CREATE TABLE wide_source USING heap AS
SELECT g AS id, (SELECT string_agg(md5(g || '.' || n), '') FROM generate_series(1, g % 4 * 100) n) AS body
FROM generate_series(1, 150) g;
COPY source TO :'rows';
COPY wide_source TO :'wide';

CREATE FUNCTION share(part int8, whole int8) RETURNS text
RETURN CASE part WHEN 0 THEN 'no' WHEN whole THEN 'all' ELSE 'some' END;

-- Heap leaves empty pages at a table's end, which do not count.
CREATE FUNCTION state(t regclass) RETURNS text BEGIN ATOMIC
	SELECT format('%s rows frozen, %s pages marked, %s false marks',
		share(sum(frozen)::int8, sum(live)::int8),
		share(count(*) FILTER (WHERE all_visible AND all_frozen AND pd_all_visible), count(*)),
		count(*) FILTER (WHERE (all_frozen AND frozen < live) OR (all_visible AND NOT pd_all_visible)))
	FROM pg_visibility(t), LATERAL (
		SELECT count(*) AS live, count(*) FILTER (WHERE t_infomask & 768 = 768 AND t_xmax = 0) AS frozen
		FROM heap_page_items(get_raw_page(t::text, blkno)) WHERE lp_flags = 1) page
	WHERE live > 0;
END;
CREATE FUNCTION toast_state(t regclass) RETURNS text
RETURN state((SELECT reltoastrelid FROM pg_class WHERE oid = t));

--
-- Every route.
--
CREATE TABLE t AS SELECT * FROM source;
SELECT state('t');
DROP TABLE t;
SELECT * INTO TEMP t FROM source;
SELECT state('t');
DROP TABLE t;
PREPARE everything AS SELECT * FROM source;
CREATE UNLOGGED TABLE t AS EXECUTE everything;
SELECT state('t');
DROP TABLE t;
DO $$ BEGIN CREATE TABLE t AS SELECT * FROM source; END $$;
SELECT state('t');
DROP TABLE t;
BEGIN ISOLATION LEVEL REPEATABLE READ;
CREATE TABLE t AS SELECT * FROM source;
SELECT state('t');
ROLLBACK;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
CREATE TABLE t AS SELECT * FROM source;
SELECT state('t'), count(*) FROM t;
ROLLBACK;
CREATE MATERIALIZED VIEW v WITH (autovacuum_enabled = off) AS SELECT * FROM source;
SELECT state('v');
REFRESH MATERIALIZED VIEW v;
SELECT state('v');

CREATE TABLE t USING heap AS SELECT * FROM wide_source;
ALTER TABLE t SET ACCESS METHOD thermos;
SELECT state('t'), toast_state('t');
DROP TABLE t;

BEGIN;
CREATE TABLE t (id int PRIMARY KEY CHECK (id > 0), body text, at timestamptz DEFAULT now(), n serial);
COPY t (id, body) FROM :'rows';
SELECT state('t');
COMMIT;
BEGIN;
TRUNCATE t;
COPY t (id, body) FROM :'wide';
COPY t (id, body) FROM :'rows' WHERE id > 150;
SELECT state('t'), toast_state('t');
COMMIT;
DROP TABLE t;

-- More partitions than COPY keeps buffers for, each visited many times.
BEGIN;
CREATE TABLE t (id int, body text) PARTITION BY HASH (id);
DO $$ BEGIN
	FOR i IN 0..39 LOOP
		EXECUTE format('CREATE TABLE t%s PARTITION OF t FOR VALUES WITH (MODULUS 40, REMAINDER %1$s) WITH (fillfactor = 10)', i);
	END LOOP;
END $$;
COPY t FROM :'rows';
SELECT DISTINCT state(relid) FROM pg_partition_tree('t') WHERE isleaf;
ROLLBACK;

-- A volatile default makes COPY insert one row at a time, and never say that it has finished.
BEGIN;
CREATE TABLE t (id int, body text, luck float8 DEFAULT random());
COPY t (id, body) FROM :'rows' WHERE id < 11;
COPY t (id, body) FROM :'wide' (FREEZE);
COMMIT;
SELECT state('t'), toast_state('t');
DROP TABLE t;

-- INSERT ... SELECT: in batches, with wide rows among them, row by row, and through a parent.
BEGIN;
CREATE TABLE t (id int PRIMARY KEY, body text);
INSERT INTO t TABLE source;
SELECT state('t');
TRUNCATE t;
INSERT INTO t TABLE wide_source UNION ALL SELECT * FROM source WHERE id > 150;
SELECT state('t'), toast_state('t');
TRUNCATE t;
ALTER TABLE t SET (fillfactor = 10);
INSERT INTO t SELECT hashint4(id), body FROM source;
SELECT state('t');
DROP TABLE t;
CREATE TABLE t (id int, body text) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF t DEFAULT;
INSERT INTO t TABLE source;
SELECT state('part');
TRUNCATE t;
INSERT INTO t VALUES (1), (2);
INSERT INTO t TABLE source ON CONFLICT DO NOTHING;
SELECT state('part');
ROLLBACK;

-- No other transaction sees a temporary table, so nothing holds back its rewrite's freezing.
CREATE TEMP TABLE t (id int PRIMARY KEY, body text);
INSERT INTO t SELECT * FROM wide_source;
SELECT state('t'), toast_state('t');
VACUUM FULL t;
SELECT state('t'), toast_state('t');
BEGIN;
DELETE FROM t WHERE id = 1;
CLUSTER t USING t_pkey;
SELECT state('t'), toast_state('t');
ROLLBACK;
SELECT count(*) FROM t JOIN wide_source w ON t.id = w.id AND t.body IS NOT DISTINCT FROM w.body;
DROP TABLE t;

--
-- The switches.
--
SET thermos.freeze_on_load = off;
CREATE TABLE t AS SELECT * FROM wide_source;
SELECT state('t'), toast_state('t');
REFRESH MATERIALIZED VIEW v;
SELECT state('v');
BEGIN;
TRUNCATE t;
COPY t FROM :'rows';
SELECT state('t');
TRUNCATE t;
COPY t FROM :'rows' (FREEZE);
SELECT state('t');
COMMIT;
DROP TABLE t;
RESET thermos.freeze_on_load;

SET thermos.batch_loads = off;
CREATE TABLE t AS SELECT * FROM wide_source;
SELECT state('t'), toast_state('t');
BEGIN;
TRUNCATE t;
COPY t FROM :'rows';
COPY t FROM :'rows' WHERE id = 1;
SELECT state('t');
COMMIT;
DROP TABLE t;
RESET thermos.batch_loads;

--
-- Storage that would outlive a rollback of the load.
--
CREATE TABLE t (id int, body text) WITH (autovacuum_enabled = off);
COPY t FROM :'rows';
SELECT state('t');
BEGIN;
TRUNCATE t;
SAVEPOINT load;
COPY t FROM :'rows';
ROLLBACK TO load;
SELECT count(*) FROM t;
COPY t FROM :'rows' WHERE id <= 7;
COMMIT;
SELECT count(*) FROM t;

-- A file that a load has filled can take another.  One that CLUSTER has filled cannot.
COPY t FROM :'rows';
BEGIN;
ALTER TABLE t ALTER id TYPE int8;
COPY t FROM :'rows';
SELECT state('t');
ROLLBACK;
BEGIN;
TRUNCATE t;
CREATE INDEX by_id ON t (id);
CLUSTER t USING by_id;
COPY t FROM :'rows';
SELECT state('t');
ROLLBACK;
DROP TABLE t;

--
-- Neither a cursor, a query around the load nor SERIALIZABLE stands in its way.
--
BEGIN ISOLATION LEVEL SERIALIZABLE;
DECLARE earlier CURSOR FOR SELECT 1;
CREATE FUNCTION create_t() RETURNS text LANGUAGE plpgsql
AS $$ BEGIN CREATE TABLE t AS SELECT * FROM source; RETURN 'created'; END $$;
SELECT create_t();
SELECT state('t');
ROLLBACK;

--
-- Pages that change before they are marked.  With compression, even a short run of pages
-- can be marked without being read.
--
SET wal_compression = pglz;
BEGIN;
CREATE TABLE t (id int PRIMARY KEY, body text, parent int DEFAULT 1 REFERENCES t);
COPY t (id, body) FROM :'rows' (FREEZE);
SELECT state('t');
ROLLBACK;
BEGIN;
CREATE TABLE t (id int, body text, luck float8 DEFAULT random());
COPY t (id, body) FROM :'rows' WHERE id <= 500;
DELETE FROM t WHERE id = 1;
CREATE TABLE dropped (LIKE t INCLUDING DEFAULTS);
COPY dropped (id, body) FROM :'rows' WHERE id <= 500;
DROP TABLE dropped;
COMMIT;
SELECT state('t');
DROP TABLE t;

-- Marks are pending for one file when a subtransaction loads a larger one, and fails.
CREATE TABLE t (id int PRIMARY KEY, body text, luck float8 DEFAULT random());
COPY (SELECT least(id, 2499), body FROM source) TO :'wide';
\set ECHO none
SELECT format($f$ DO $$ BEGIN
	TRUNCATE t;
	COPY t (id, body) FROM %L WHERE id < 5;
	BEGIN
		TRUNCATE t;
		COPY t (id, body) FROM %L;
	EXCEPTION WHEN unique_violation THEN NULL;
	END;
END $$ $f$, :'rows', :'wide') \gexec
\set ECHO all
SELECT state('t'), all_visible, pg_relation_size('t') / 8192 FROM pg_visibility_map_summary('t');
INSERT INTO t (id) SELECT generate_series(5, 2000);
SELECT state('t');
