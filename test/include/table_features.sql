-- Uses a table in every way, with :method as its access method, in a schema of that name.
-- What each query gives goes to public.seen, for comparing one method with another.
CREATE SCHEMA :method;
SET search_path = :method, public;
SET default_table_access_method = :method;

CREATE TABLE t (id int PRIMARY KEY, k int CHECK (k < 1000), v int, body text,
                twice int GENERATED ALWAYS AS (k * 2) STORED)
WITH (fillfactor = 10, parallel_workers = 1);
ALTER TABLE t ALTER body SET STORAGE external;
CREATE INDEX t_k ON t (k);
CREATE INDEX t_twice ON t (twice);
INSERT INTO t SELECT i, i, 0 FROM generate_series(1, 40) i;

-- Each step begins with fresh stale entries.
\set stir 'CALL stir(''t'')'
\set look 'SELECT id, k, v, twice, length(body) FROM t WHERE k >= 0'

:stir;
INSERT INTO t VALUES (1, 0, 0), (41, 41, 0) ON CONFLICT (id) DO UPDATE SET k = t.k + 100;
INSERT INTO t VALUES (2, 0, 0) ON CONFLICT DO NOTHING;
CALL see('ON CONFLICT', :'look');

:stir;
MERGE INTO t USING (VALUES (3), (4), (5), (77)) s (k) ON t.k = s.k
WHEN MATCHED AND s.k = 3 THEN DELETE
WHEN MATCHED THEN UPDATE SET k = t.k + 1
WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.k, 0);
CALL see('MERGE', :'look');
CALL see('generated column', 'SELECT twice FROM t WHERE twice > 0');

:stir;
CALL see_outcome('CHECK', 'UPDATE t SET k = k * 100');
CALL see_outcome('PRIMARY KEY', 'UPDATE t SET id = 1, k = 0 WHERE id = 2');
CALL see_outcome('UNIQUE', 'ALTER TABLE t ADD UNIQUE (v)');
CALL see('failed constraints', :'look');

:stir;
UPDATE t SET body = repeat('x', 5000 + id), k = k + 1 WHERE id < 9;
:stir;
UPDATE t SET body = 'short', k = k + 1 WHERE id < 4;
CALL see('TOAST', :'look');

CREATE FUNCTION adjust() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_WHEN = 'BEFORE' THEN
        NEW.k := NEW.k + 3;
    ELSIF pg_trigger_depth() < 3 THEN
        UPDATE t SET v = (SELECT count(*) FROM t WHERE k > NEW.k) WHERE id = NEW.id;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER before BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION adjust();
CREATE TRIGGER after AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION adjust();
UPDATE t SET v = 1 WHERE id = 10;
DROP FUNCTION adjust CASCADE;
CALL see('triggers', :'look');

CREATE TABLE child (id int PRIMARY KEY, k int REFERENCES t ON UPDATE CASCADE ON DELETE CASCADE)
WITH (fillfactor = 10);
CREATE INDEX ON child (k);
INSERT INTO child SELECT i, 20 + i FROM generate_series(1, 8) i;
SELECT FROM prefer('index');
UPDATE child SET k = k + 1;
:stir;
UPDATE t SET id = 99 WHERE id = 23;
DELETE FROM t WHERE id = 25;
CALL see_outcome('FOREIGN KEY', 'UPDATE child SET k = 25');
CALL see('cascades', 'SELECT id, k FROM child WHERE k > 0');

BEGIN;
:stir;
INSERT INTO seen (step, result)
SELECT 'row locks', array_agg(id ORDER BY id) FROM (SELECT id FROM t WHERE k < 20 FOR KEY SHARE) s;
SAVEPOINT s;
SELECT count(*) AS locked FROM (SELECT FROM t WHERE k < 10 FOR UPDATE) s \gset
:stir;
ROLLBACK TO s;
DECLARE c CURSOR FOR SELECT FROM t WHERE k > 0 AND id = 12 FOR UPDATE;
MOVE c;
UPDATE t SET k = 500 WHERE CURRENT OF c;
UPDATE t SET k = 501 WHERE CURRENT OF c;
COMMIT;
CALL see('WHERE CURRENT OF', :'look');

BEGIN ISOLATION LEVEL SERIALIZABLE;
:stir;
CALL see('SERIALIZABLE', :'look');
PREPARE TRANSACTION 'kept';
CALL see('beside a prepared transaction', :'look');
COMMIT PREPARED 'kept';
BEGIN;
:stir;
PREPARE TRANSACTION 'undone';
VACUUM t;
ROLLBACK PREPARED 'undone';
CALL see('two-phase commit', :'look');

:stir;
CALL see_outcome('TABLESAMPLE', 'SELECT id, k FROM t TABLESAMPLE SYSTEM (100)
                                 UNION ALL SELECT id, k FROM t TABLESAMPLE BERNOULLI (100)');
CALL see_outcome('TID scans', $$SELECT id, k FROM t WHERE ctid = ANY (ARRAY(SELECT ctid FROM t))
                                UNION ALL SELECT id, k FROM t WHERE ctid > '(0,0)'$$);

BEGIN;
:stir;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_index_scan_size = 0;
CALL see('parallel scans', :'look');
COMMIT;

-- The table's parallel_workers makes the btree builds parallel.
:stir;
CREATE INDEX t_plain ON t (k, v);
CALL see('CREATE INDEX', :'look');
:stir;
CREATE INDEX CONCURRENTLY t_concurrent ON t (v, k);
CALL see('CREATE INDEX CONCURRENTLY', 'SELECT v, k FROM t WHERE v = 0');
BEGIN;
:stir;
REINDEX TABLE t;
CALL see('REINDEX', :'look');
COMMIT;
:stir;
REINDEX INDEX CONCURRENTLY t_k;
CALL see('REINDEX CONCURRENTLY', :'look');
:stir;
SET enable_sort = off;
CLUSTER t USING t_k;
RESET enable_sort;
CALL see_outcome('order after CLUSTER', 'SELECT array_agg(k ORDER BY ctid) FROM t');
:stir;
VACUUM FULL t;
CALL see('VACUUM FULL', :'look');
:stir;
ALTER TABLE t SET LOGGED, ALTER v TYPE bigint, ADD later int DEFAULT 1;
:stir;
ALTER TABLE t DROP later;
CALL see('ALTER TABLE', :'look');

CREATE MATERIALIZED VIEW summary WITH (fillfactor = 10) AS SELECT id, k FROM t WHERE k >= 0;
CREATE UNIQUE INDEX ON summary (id);
CREATE INDEX ON summary (k);
:stir;
REFRESH MATERIALIZED VIEW CONCURRENTLY summary;
CALL see('materialized view', 'SELECT id, k FROM summary WHERE k >= 0');

CREATE TEMP TABLE temporary (id int PRIMARY KEY, k int) WITH (fillfactor = 10);
CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY, k int) WITH (fillfactor = 10);
CREATE TABLE parted (id int PRIMARY KEY, k int) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (20) WITH (fillfactor = 10);
CREATE TABLE high (k int, id int NOT NULL) WITH (fillfactor = 10);
ALTER TABLE parted ATTACH PARTITION high DEFAULT;
SELECT format('CREATE INDEX ON %s (k)', name),
       format('INSERT INTO %s SELECT id, k FROM t', name),
       format('CALL stir(%L)', name),
       format('UPDATE %s SET id = id + 200 WHERE id %% 7 = 0', name),
       format('CALL see(%L, $$SELECT id, k FROM %1$s WHERE k >= 0$$)', name),
       format('VACUUM %s', name),
       format('CALL see(%L, $$SELECT k FROM %s WHERE k >= 0$$)', name || ', vacuumed', name)
FROM unnest('{temporary, unlogged, parted}'::text[]) name \gexec
DROP TABLE temporary;
RESET search_path;
