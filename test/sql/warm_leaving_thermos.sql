-- Rows and files that pass from a thermos table to a heap one give heap's answers there.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- As a tool does that rewrites a table online.
CREATE PROCEDURE swap_files(a regclass, b regclass) LANGUAGE sql AS $$
    UPDATE pg_class c SET relfilenode = other.relfilenode
    FROM pg_class other WHERE (c.oid, other.oid) IN ((a, b), (b, a))
$$;
CREATE PROCEDURE make_tables(method text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE original (id int PRIMARY KEY, k int) USING %s', method);
    CREATE INDEX original_k ON original (k);
    CREATE TABLE copy (id int PRIMARY KEY, k int);
    CREATE INDEX copy_k ON copy (k);
    INSERT INTO copy VALUES (1, 1), (2, 2);
    UPDATE copy SET k = k + 10;
END $$;
CREATE PROCEDURE swap_tables() LANGUAGE plpgsql AS $$
BEGIN
    CALL swap_files('original', 'copy');
    CALL swap_files('original_pkey', 'copy_pkey');
    CALL swap_files('original_k', 'copy_k');
END $$;

CALL make_tables('heap');
SELECT entries('copy_k');
CALL swap_tables();
SELECT entries('original_k'), by_every_plan('SELECT id, k FROM original WHERE k > 0');
DROP TABLE original, copy;

-- The copy may come and go in the transaction of the swap.
BEGIN;
CALL make_tables('heap');
CALL swap_tables();
DROP TABLE copy;
COMMIT;
SELECT entries('original_k'), by_every_plan('SELECT id, k FROM original WHERE k > 0');
DROP TABLE original;

-- A thermos table needs no new indexes, and nor does one that keeps its own files.
CALL make_tables('thermos');
SELECT pg_relation_filenode('copy_k') AS file \gset
CALL swap_tables();
SELECT pg_relation_filenode('original_k') = :file, by_every_plan('SELECT id, k FROM original WHERE k > 0');
SELECT thermos_revert('original');
SELECT pg_relation_filenode('original_k') = :file, by_every_plan('SELECT id, k FROM original WHERE k > 0');
DROP TABLE original, copy;

-- A trigger passes marked rows to a heap table whole.
CREATE TABLE source (id int PRIMARY KEY, k int);
CREATE INDEX ON source (k);
CREATE TABLE target (id int PRIMARY KEY, k int) USING heap;
CREATE INDEX ON target (k);
INSERT INTO source VALUES (1, 1), (2, 2);
UPDATE source SET k = k + 10;
CREATE FUNCTION take_from_source() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    whole record;
BEGIN
    SELECT s.* INTO whole FROM source s WHERE id = NEW.id;
    RETURN whole;
END $$;
CREATE TRIGGER take BEFORE INSERT ON target FOR EACH ROW EXECUTE FUNCTION take_from_source();
BEGIN;
SELECT FROM prefer('sequential', true);
INSERT INTO target VALUES (1), (2);
COMMIT;
SELECT marks('target');
UPDATE target SET id = id WHERE id = 1;
VACUUM (FREEZE) target;
SELECT marks('target'), by_every_plan('SELECT k FROM target WHERE k > 0'),
       (SELECT count(*) FROM verify_heapam('target'));
-- They are as harmless once that table is a thermos table.
SELECT thermos_convert('target');
SELECT by_every_plan('SELECT k FROM target WHERE k > 0'), verdict('target');
SELECT effect('target', 'UPDATE target SET k = k + 10');
SELECT by_every_plan('SELECT k FROM target WHERE k > 0'), verdict('target');

DROP TABLE source, target;
DROP ROUTINE swap_files, make_tables, swap_tables, take_from_source;
