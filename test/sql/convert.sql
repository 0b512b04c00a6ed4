-- thermos_convert and thermos_revert change the catalog and nothing else, and
-- refuse with a reason what they cannot change.
CREATE SCHEMA converting;
SET search_path = converting, public;
SET default_table_access_method = heap;

CREATE VIEW methods AS
SELECT relname, amname,
       (SELECT count(*) FROM pg_depend
        WHERE objid = c.oid AND refclassid = 'pg_am'::regclass) AS dependencies
FROM pg_class c JOIN pg_am a ON a.oid = relam
WHERE relnamespace = 'converting'::regnamespace AND relkind IN ('r', 'm') ORDER BY 1;

CREATE TABLE plain (id int PRIMARY KEY, k int, body text) WITH (fillfactor = 50);
CREATE INDEX ON plain (k);
ALTER TABLE plain ALTER body SET STORAGE external;
INSERT INTO plain VALUES (1, 1, repeat('x', 10000));
CREATE TABLE heir () INHERITS (plain);
CREATE MATERIALIZED VIEW summary AS SELECT id, k FROM plain;
SELECT pg_relation_filenode('plain') AS file \gset

-- A cached plan follows the table there and back.
PREPARE bump AS UPDATE ONLY plain SET k = k + 1 WHERE id = 1 RETURNING k, length(body);
EXECUTE bump;
SELECT thermos_convert('plain'), thermos_convert('summary');
TABLE methods;
EXECUTE bump;
SELECT warm_updates FROM pg_stat_thermos WHERE relid = 'plain'::regclass;
REFRESH MATERIALIZED VIEW summary;
SELECT thermos_convert('plain');
SELECT thermos_revert('plain');
SELECT thermos_revert('summary');
SELECT thermos_revert('plain');
EXECUTE bump;
TABLE summary;
TABLE methods;
SELECT pg_relation_filenode('plain') = :file AS same_file;
-- The totals that the revert's vacuum stored are kept.
SELECT relpages, reltuples FROM pg_class WHERE oid = 'plain'::regclass;

-- Inheritance children change only on request, and then at any depth.
CREATE TABLE grandchild () INHERITS (heir);
SELECT thermos_convert('plain', children => true);
SELECT relname FROM methods WHERE amname = 'thermos';
SELECT * FROM thermos_check('plain');
SELECT thermos_revert('heir', children => false);
SELECT relname FROM methods WHERE amname = 'thermos';
SELECT thermos_revert('heir', children => true);
SELECT thermos_revert('plain', children => true);
SELECT relname FROM methods WHERE amname = 'thermos';
DROP TABLE grandchild, heir;

-- A conversion that is rolled back leaves no stale entry under heap.
BEGIN;
SELECT thermos_convert('plain');
EXECUTE bump;
ROLLBACK;
BEGIN;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SELECT id, k FROM plain WHERE k > 0;
COMMIT;

CREATE TEMPORARY TABLE scratch (k int);
SELECT thermos_convert('scratch');
SELECT thermos_revert('scratch');

-- Partitions, at any depth, change all together or not at all.
CREATE TABLE tree (id int, k int) PARTITION BY RANGE (id);
CREATE TABLE leaf PARTITION OF tree FOR VALUES FROM (0) TO (10);
CREATE TABLE branch PARTITION OF tree FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
CREATE TABLE twig PARTITION OF branch DEFAULT;
CREATE FOREIGN DATA WRAPPER nothing;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
CREATE FOREIGN TABLE remote PARTITION OF tree FOR VALUES FROM (20) TO (30) SERVER nowhere;
CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE stranger PARTITION OF tree FOR VALUES FROM (30) TO (40) USING other;
SELECT thermos_convert('tree');
SELECT thermos_revert('stranger');
DROP TABLE stranger;
TABLE methods;
SELECT thermos_convert('tree');
TABLE methods;

-- From 17 on, new partitions follow their parent.
CREATE TABLE sprout PARTITION OF tree DEFAULT;
SELECT (amname = 'thermos') = (current_setting('server_version_num')::int >= 170000) AS as_expected
FROM methods WHERE relname = 'sprout';
SELECT thermos_revert('tree');
SELECT count(*) FROM pg_depend JOIN pg_class c ON c.oid = objid
WHERE refclassid = 'pg_am'::regclass AND relnamespace = 'converting'::regnamespace;

-- What is not a user's table.
SELECT thermos_convert('pg_class');
SELECT thermos_convert('information_schema.sql_parts');
SELECT thermos_convert('methods');
SELECT thermos_revert('remote');
SELECT thermos_convert('plain_pkey');
SELECT thermos_convert(0);

-- Ownership, of every partition too.
CREATE ROLE regress_converter;
GRANT ALL ON SCHEMA converting TO regress_converter;
GRANT ALL ON plain TO regress_converter;
ALTER TABLE branch OWNER TO regress_converter;
ALTER TABLE leaf OWNER TO regress_converter;
SET ROLE regress_converter;
SELECT thermos_convert('plain');
SELECT thermos_revert('plain');
SELECT thermos_convert('branch');
SELECT thermos_convert('leaf');
SELECT thermos_revert('leaf');
RESET ROLE;

-- Open scans, and transactions that may not write.
SELECT thermos_convert('plain') FROM plain;
BEGIN READ ONLY;
SELECT thermos_convert('plain');
ROLLBACK;
SELECT thermos_convert('plain');
BEGIN;
DECLARE reader CURSOR FOR TABLE plain;
SELECT thermos_revert('plain');
ROLLBACK;

-- A revert vacuums, which a rollback would not undo.
BEGIN;
DROP INDEX plain_k_idx;
SELECT thermos_revert('plain');
ROLLBACK;
BEGIN;
ALTER INDEX plain_k_idx SET (fillfactor = 50);
SELECT thermos_revert('plain');
ROLLBACK;

-- Several tables in one statement.
SELECT thermos_convert('tree');
SELECT count(thermos_revert(relid)) FROM pg_stat_thermos WHERE schemaname = 'converting';
TABLE methods;

SET client_min_messages = warning;
DROP SCHEMA converting CASCADE;
DROP FOREIGN DATA WRAPPER nothing CASCADE;
DROP ACCESS METHOD other;
DROP ROLE regress_converter;
