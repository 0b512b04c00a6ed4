-- Index scans of rows whose old versions and stale entries must all stay (W6, W10).
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

CREATE PROCEDURE make(name text, kind text, method text, rows int) LANGUAGE plpgsql
SET client_min_messages = warning AS $$
BEGIN
    EXECUTE format($sql$
        DROP TABLE IF EXISTS %1$I;
        CREATE %2$s TABLE %1$I (id int PRIMARY KEY, k int, v int DEFAULT 0) USING %3$I
        WITH (fillfactor = 10, autovacuum_enabled = off);
        INSERT INTO %1$I SELECT id, id FROM generate_series(1, %4$s) id;
        CREATE INDEX ON %1$I (k)$sql$, name, kind, method, rows);
END $$;
CREATE PROCEDURE on_both(statement text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(statement, 't');
    EXECUTE format(statement, 'oracle');
END $$;
CREATE VIEW remembered AS
SELECT coalesce(sum(total_bytes), 0) AS bytes FROM pg_backend_memory_contexts WHERE name = 'thermos long chains';
SELECT FROM prefer('index');

-- The open transaction keeps every version.  Keys rise, fall and return, in chains of all
-- lengths, and some rows end deleted.
CALL make('t', '', 'thermos', 300);
CALL make('oracle', '', 'heap', 300);
BEGIN;
DO $$ BEGIN
    FOR round IN 1..7 LOOP
        CALL on_both('UPDATE %I SET k = mod(hashint4(id + mod(v, 5) * 1000), 500), v = v + 1 WHERE mod(id, 8) > v');
    END LOOP;
END $$;
CALL on_both('DELETE FROM %I WHERE mod(id, 7) = 0');
SELECT count(*), rows_of('SELECT * FROM t ORDER BY k') = rows_of('SELECT * FROM oracle ORDER BY k'),
       array(SELECT k FROM t ORDER BY k DESC) = array(SELECT k FROM oracle ORDER BY k DESC),
       rows_of('SELECT * FROM oracle o JOIN t USING (k)') = rows_of('SELECT * FROM oracle o JOIN oracle USING (k)')
FROM t;

-- A scan remembers those chains, and a lookup of one row does not.
DECLARE c CURSOR FOR SELECT * FROM t WHERE k = (SELECT k FROM oracle WHERE id = 15);
MOVE ALL c;
SELECT bytes > 0 FROM remembered;
DECLARE d CURSOR FOR SELECT * FROM t ORDER BY k;
MOVE 200 d;
SELECT bytes > 0 FROM remembered;
COMMIT;
SELECT bytes > 0 FROM remembered;

-- It forgets them rather than exceed work_mem.
CALL make('t', '', 'thermos', 3000);
BEGIN;
UPDATE t SET k = k + 10000;
UPDATE t SET k = k + 10000;
SET LOCAL work_mem = '64kB';
DECLARE c CURSOR FOR SELECT id, k FROM t ORDER BY k;
FETCH 2 c;
SELECT bytes BETWEEN 1 AND 64 * 1024 FROM remembered;
MOVE ALL c;
\echo :ROW_COUNT
COMMIT;

-- The cursor passes all the stale entries.  It then sees what the UPDATE that opened it writes.
CREATE FUNCTION open_cursor(name text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    c refcursor := name;
BEGIN
    OPEN c FOR EXECUTE format('SELECT v FROM %I ORDER BY k', name);
    MOVE c;
    RETURN 0;
END $$;
CREATE FUNCTION later_writes_seen(kind text, method text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    c refcursor := 't';
    seen int := 0;
    value int;
BEGIN
    CALL make('t', kind, method, 60);
    UPDATE t SET k = k + 100;
    UPDATE t SET k = k + 100;
    UPDATE t SET v = 1 WHERE id > (SELECT open_cursor('t'));
    LOOP
        FETCH c INTO value;
        EXIT WHEN NOT FOUND;
        seen := seen + value;
    END LOOP;
    CLOSE c;
    RETURN seen;
END $$;
SELECT kind, later_writes_seen(kind, 'heap'), later_writes_seen(kind, 'thermos')
FROM unnest('{"", UNLOGGED}'::text[]) kind;

-- A scan tests few of the entries that must stay.  Behind them it skips at most 255 that could go.
CALL make('t', 'TEMP', 'thermos', 3000);
UPDATE t SET k = k + 10000 WHERE id > 2200;
BEGIN;
UPDATE t SET k = k + 10000 WHERE id <= 2200;
SELECT count(v) FROM t WHERE k < 10000;
SELECT entries('t_k_idx') - 3000 - 2200 BETWEEN 10 AND 255;
COMMIT;
SELECT count(v) FROM t WHERE k < 10000;
SELECT entries('t_k_idx') - 3000 < 10, verdict('t');
