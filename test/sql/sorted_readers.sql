-- The writing transaction never misses a row whose entry is held, and no entry outlives its
-- row (S5, S6).
-- The server runs a program here, so this is not for installcheck.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/sorted.sql
SET client_min_messages = warning;

-- Runs the command when a statement comes to its row 600, and keeps the result.
CREATE FUNCTION at_row(id int, command text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    IF id = 600 THEN
        EXECUTE command INTO result;
        PERFORM set_config('test.result', result, false);
    END IF;
    RETURN id;
END $$;
CREATE FUNCTION in_mid_insert(command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM on_both('DROP TABLE IF EXISTS t; CREATE TABLE t (id int, k numeric, v int) WITH (fillfactor = 50);
                     CREATE INDEX t_k ON t (k); CREATE INDEX t_v ON t (v)');
    RETURN on_both(format($query$
        WITH added AS (INSERT INTO t SELECT at_row(g, %L), g FROM generate_series(1, 1000) g RETURNING id)
        SELECT current_setting('test.result') FROM added WHERE id = 1000$query$, command))
        || ', ' || state_of('t');
END $$;

-- A function reads the table, by each plan.
SELECT plan, in_mid_insert('SELECT count(k) FROM t WHERE k > 0')
FROM unnest('{index, index-only, bitmap}'::text[]) plan, prefer(plan);
SELECT prefer('index');
SELECT in_mid_insert('SELECT max(k) FROM t');

-- It checks the table.
SELECT in_mid_insert($$SELECT count(bt_index_check('t_k', true))$$);
SELECT in_mid_insert($$SELECT count(*) FROM thermos_check((SELECT max(oid) FROM pg_class
                       WHERE oid = 't'::regclass AND relnamespace = 'thermos'::regnamespace))$$);

-- It changes a key to another, and then to one that is equal to the first, but is rolled back.
CREATE FUNCTION change_and_undo() RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    UPDATE t SET k = 0 WHERE id = 500;
    UPDATE t SET k = 500.00 WHERE id = 500;
    RAISE SQLSTATE 'T0001';
EXCEPTION WHEN SQLSTATE 'T0001' THEN
    RETURN 0;
END $$;
SELECT prefer('sequential');
SELECT in_mid_insert('SELECT change_and_undo()');
VACUUM heap.t, thermos.t;
SELECT prefer('index-only');
SELECT on_both('SELECT k FROM t WHERE k = 500');

-- It adds rows of its own, which are rolled back.  The outer rows keep their entries.
CREATE FUNCTION add_and_undo() RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO t SELECT g, 1 / (3000 - g) FROM generate_series(2001, 3000) g ON CONFLICT DO NOTHING;
EXCEPTION WHEN division_by_zero THEN
    RETURN 0;
END $$;
SELECT in_mid_insert('SELECT add_and_undo()');
SELECT entries('thermos.t_k') BETWEEN 1000 AND 1200;
VACUUM thermos.t;
SELECT entries('thermos.t_k');

-- A statement that reads the index which it writes does not flush it.
SELECT prefer('index');
CREATE FUNCTION note_entries() RETURNS int STABLE LANGUAGE sql
RETURN set_config('test.entries', entries_sorted()::text, false)::int;
SELECT entries_sorted() AS before \gset
INSERT INTO thermos.t SELECT id, k + 0.5, CASE id WHEN 1000 THEN note_entries() END FROM thermos.t WHERE k > 0;
SELECT current_setting('test.entries')::int - :before, entries_sorted() - :before > 1000;

-- Each row's function reads the index: holding backs off.
SELECT prefer('index');
CREATE FUNCTION has_key(key int) RETURNS int LANGUAGE plpgsql
AS 'BEGIN RETURN (SELECT count(*) FROM t WHERE k = key); END';
SELECT on_both('TRUNCATE t');
SELECT sorting('INSERT INTO t SELECT g, g, has_key(g - 1) FROM generate_series(1, 3000) g');
SELECT on_both('SELECT sum(v) FROM t');

-- A COPY that loads the library is not seen to end if it inserts a row at a time.
DROP TABLE thermos.t;
CREATE TABLE t (id int);
CREATE INDEX t_id ON t (id);
CREATE FUNCTION keep_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER keep_row BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION keep_row();
\set load '\\connect \\\\ TRUNCATE t; \\connect \\\\ BEGIN; COPY t FROM PROGRAM ''seq 1000'';'
:load
SELECT entries('t_id') < 1000;
COMMIT;
SELECT entries('t_id');

:load
REINDEX INDEX t_id;
COMMIT;
SELECT entries('t_id');

:load
SELECT prefer('index', true), set_config(name, 'on', true)
FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
SELECT count(*) FROM t WHERE id IS NOT NULL;
COMMIT;

:load
PREPARE TRANSACTION 'loaded';
SELECT entries('t_id');
COMMIT PREPARED 'loaded';

-- With the library loaded, it is.
BEGIN;
COPY t FROM PROGRAM 'seq 1000';
SELECT entries('t_id');
COMMIT;

-- Rows of COPY FREEZE are seen even by a snapshot from before the COPY.
DROP TRIGGER keep_row ON t;
CREATE FUNCTION count_rows() RETURNS trigger STABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING '% rows', (SELECT count(*) FROM t WHERE id > 0);
    RETURN NULL;
END $$;
CREATE TRIGGER count_rows AFTER INSERT ON t EXECUTE FUNCTION count_rows();
SELECT prefer('index');
BEGIN;
TRUNCATE t;
COPY t FROM PROGRAM 'seq 1000' (FREEZE);
COMMIT;
