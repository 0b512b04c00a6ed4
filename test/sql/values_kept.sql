-- A large value that is written back unchanged is kept, and the row is as it is on heap (T1, T2).
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/large_values.sql

-- Each line gives the values that thermos kept, and how both tables now store the columns.
CALL twins('a text, b text');
SELECT on_both($$INSERT INTO @@ VALUES (1, 0, noise(9000), prose(40000)), (2, 0, prose(3000), 'short')$$);
SELECT on_both($$UPDATE @@ SET n = 1, a = a || '', b = b || ''$$);
SELECT on_both($$UPDATE @@ SET n = 2$$);

-- A change is found wherever it is: in the first byte, around a chunk's end, or in the last.
SELECT DISTINCT on_both(format($$UPDATE @@ SET a = altered(a, %s), b = b || '' WHERE id = 1$$, at))
FROM unnest('{1, 1996, 1997, 8999, 9000}'::int[]) at;
SELECT on_both($$UPDATE @@ SET a = a || 'x', b = left(b, -1) WHERE id = 1$$);
SELECT on_both($$UPDATE @@ SET a = NULL, b = b || '' WHERE id = 1$$);
SELECT on_both($$UPDATE @@ SET a = noise(9000), b = b || '' WHERE id = 1$$);

-- In compressed data too, among literals, and short, long and overlapping repeats.
SELECT finds_every_change('pglz');
SELECT CASE WHEN has_lz4() THEN finds_every_change('lz4') ELSE true END;

-- RETURNING, and triggers before and after.
CALL twins('a text, b text');
SELECT on_both($$INSERT INTO @@ VALUES (1, 0, noise(9000), prose(3000))$$);
SELECT on_both($$UPDATE @@ SET a = a || '', b = b || ''
                 RETURNING md5(a), pg_column_size(a), pg_column_size(b), pg_column_compression(b), ctid,
                           xmin = pg_current_xact_id()::xid, xmax, tableoid = '@@'::regclass$$);
SELECT on_both($$INSERT INTO @@ VALUES (1, 1, noise(9000), prose(3000)) ON CONFLICT (id)
                 DO UPDATE SET a = excluded.a, b = excluded.b RETURNING xmax <> '0', md5(a)$$);
SELECT on_both($$MERGE INTO @@ USING (VALUES (1, noise(9000))) s (id, a) ON @@.id = s.id
                 WHEN MATCHED THEN UPDATE SET a = s.a$$);
CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_LEVEL = 'ROW' THEN
        RAISE NOTICE '% % % %', TG_WHEN, md5(OLD.a), md5(NEW.a), pg_column_size(NEW.b);
    ELSE
        RAISE NOTICE 'STATEMENT %', (SELECT md5(o.a) || ' ' || md5(n.a) FROM olds o, news n);
    END IF;
    RETURN NEW;
END $$;
SELECT on_both($$CREATE TRIGGER b BEFORE UPDATE ON @@ FOR EACH ROW EXECUTE FUNCTION witness();
                 CREATE TRIGGER a AFTER UPDATE ON @@ FOR EACH ROW EXECUTE FUNCTION witness();
                 CREATE TRIGGER s AFTER UPDATE ON @@ REFERENCING OLD TABLE olds NEW TABLE news
                 EXECUTE FUNCTION witness()$$);
SELECT on_both($$UPDATE @@ SET a = a || '', b = b || ''$$);

-- Rollbacks, and vacuum of the versions that shared the chunks.
CALL twins('a text');
SELECT on_both($$INSERT INTO @@ VALUES (1, 0, noise(9000))$$);
BEGIN;
SELECT on_both($$UPDATE @@ SET a = noise(9000)$$);
SAVEPOINT s;
SELECT on_both($$UPDATE @@ SET a = altered(a, 5)$$);
SELECT on_both($$UPDATE @@ SET a = a || ''$$);
ROLLBACK TO s;
SELECT on_both($$UPDATE @@ SET a = noise(9000)$$);
COMMIT;
BEGIN;
SELECT on_both($$UPDATE @@ SET a = noise(9000)$$);
SELECT on_both($$DELETE FROM @@$$);
ROLLBACK;
VACUUM t;
SELECT on_both($$SELECT md5(a) = md5(noise(9000)) FROM @@$$), chunks('t');
VACUUM FULL t;
SELECT on_both($$UPDATE @@ SET a = noise(9000)$$), chunks('t');

-- Values that come as pointers into another table, compressed or not, or expanded.
CREATE TABLE staged (a text, b text, c text) USING heap;
ALTER TABLE staged ALTER c SET STORAGE external;
INSERT INTO staged VALUES (noise(9000), prose(40000), prose(40000));
CALL twins('a text, b text');
SELECT on_both($$INSERT INTO @@ SELECT 1, 0, a, b FROM staged$$);
SELECT on_both($$UPDATE @@ SET a = s.a, b = s.b FROM staged s$$);
SELECT on_both($$UPDATE @@ SET b = s.c FROM staged s$$);
UPDATE staged SET a = altered(a, 9000), b = altered(b, 40000);
SELECT on_both($$UPDATE @@ SET a = s.a, b = s.b FROM staged s$$);
CALL twins('a int[]');
SELECT on_both($$INSERT INTO @@ VALUES (1, 0, array_fill(7, '{9000}'))$$);
SELECT on_both($$UPDATE @@ SET a[5] = 7$$);
SELECT on_both($$DO 'DECLARE v int[] := (SELECT a FROM @@); BEGIN v[1] := 7; UPDATE @@ SET a = v; END'$$);

-- Two columns with one value have chunks of their own.
CALL twins('a text, b text');
SELECT on_both($$INSERT INTO @@ VALUES (1, 0, noise(9000), noise(9000))$$);
SELECT on_both($$UPDATE @@ SET a = b, b = a || ''$$);
SELECT on_both($$UPDATE @@ SET b = NULL$$);
VACUUM t;
SELECT on_both($$SELECT md5(a) = md5(noise(9000)) FROM @@$$), chunks('t');

-- A generated column, in a row that is older than one column and has outlived another.
CALL twins('gone text, a text, loud text GENERATED ALWAYS AS (upper(a)) STORED');
SELECT on_both($$INSERT INTO @@ VALUES (1, 0, noise(3000), noise(9000))$$);
ALTER TABLE t DROP gone, ADD added text DEFAULT repeat('x', 3000);
UPDATE t SET a = a || '', added = added || '';
VACUUM t;
SELECT kept('t'), chunks('t'), a = noise(9000), loud = upper(a), added = repeat('x', 3000) FROM t;

-- A row that moves to another partition is inserted there.
DROP TABLE t, twin;
CREATE TABLE t (id int, n int, a text) PARTITION BY LIST (n);
CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0) USING thermos;
CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1) USING thermos;
INSERT INTO t VALUES (1, 0, noise(9000));
UPDATE t SET a = noise(9000);
UPDATE t SET a = noise(9000), n = 1;
VACUUM t;
SELECT tableoid::regclass, a = noise(9000), kept('t0'), kept('t1'), chunks('t0'), chunks('t1') FROM t;

-- Writing a value back applies the column's storage.
CALL twins('a text');
SELECT on_both($$INSERT INTO @@ VALUES (1, 0, prose(3000)), (2, 0, prose(7000)), (3, 0, noise(7000))$$);
SELECT storage, on_both(format($$ALTER TABLE @@ ALTER a SET STORAGE %s; UPDATE @@ SET a = a || ''$$, storage))
FROM unnest('{external, external, extended, extended, main, extended, plain, extended}'::text[]) storage;

-- Also where the column's catalog row is new and the data is older, as after pg_upgrade.
CALL twins('a text');
SELECT on_both($$ALTER TABLE @@ ALTER a SET STORAGE external; INSERT INTO @@ VALUES (1, 0, prose(7000));
                 ALTER TABLE @@ ALTER a SET STORAGE extended$$);
WITH old AS (DELETE FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = 'a' RETURNING *)
INSERT INTO pg_attribute SELECT * FROM old;
SELECT on_both($$UPDATE @@ SET a = a || ''$$);

-- And its compression, whether the column or the session names that.
CREATE FUNCTION applies_compression() RETURNS boolean LANGUAGE plpgsql AS $f$
BEGIN
    CALL twins('a text');
    -- Only LZ4 is content with what the third value gains.
    PERFORM on_both($$INSERT INTO @@ VALUES (1, 0, prose(3000)), (2, 0, prose(40000)),
                                            (3, 0, noise(9000) || repeat('x', 900))$$);
    RETURN ARRAY(SELECT split_part(on_both(change || $$; UPDATE @@ SET a = a || ''$$), ':', 1)
                 FROM unnest(ARRAY['SET LOCAL default_toast_compression = lz4', 'SELECT',
                                   'ALTER TABLE @@ ALTER a SET COMPRESSION pglz', 'SELECT']) change)
           = '{kept 0, kept 3, kept 0, kept 3}';
END $f$;
SELECT CASE WHEN has_lz4() THEN applies_compression() ELSE true END;

-- And the row's target size, or a row that has shrunk.
CALL twins('a text, pad text');
SELECT on_both($$INSERT INTO @@ VALUES (1, 0, noise(3000), ''), (2, 0, prose(3000), '')$$);
SELECT target, on_both(format($$ALTER TABLE @@ SET (toast_tuple_target = %s); UPDATE @@ SET a = a || ''$$, target))
FROM unnest('{8000, 2000, 2000, 128, 128}'::int[]) target;
SELECT on_both($$ALTER TABLE @@ RESET (toast_tuple_target); TRUNCATE @@;
                 INSERT INTO @@ VALUES (1, 0, prose(1500), noise(1000))$$);
SELECT on_both($$UPDATE @@ SET a = a || ''$$);
SELECT on_both($$UPDATE @@ SET a = a || '', pad = ''$$);

-- No index sees a change, whatever its kind.
CALL twins('a text, doc jsonb');
CREATE FUNCTION loud_length(text) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN RAISE NOTICE 'computed'; RETURN length($1); END $$;
INSERT INTO t VALUES (1, 0, prose(3000), jsonb_build_object('k', 1, 'text', noise(9000)));
CREATE INDEX t_n ON t (n);
CREATE INDEX t_a_n ON t (a, n);
CREATE INDEX ON t USING gin (doc jsonb_path_ops);
CREATE INDEX ON t (loud_length(a));
SELECT effect('t', $$UPDATE t SET a = a || '', doc = doc || '{}'$$);
SELECT effect('t', $$UPDATE t SET a = a || '', doc = doc || '{}', n = 1$$);
SELECT by_every_plan($$SELECT n FROM t WHERE a = prose(3000) AND n >= 0$$);
SELECT effect('t', $$UPDATE t SET a = a || '', doc = doc || '{"k": 2}'$$);
SELECT by_every_plan($$SELECT n FROM t WHERE doc @> '{"k": 2}'$$);

-- What is saved, and the setting.
CALL twins('a text');
SELECT FROM on_both($$INSERT INTO @@ SELECT i, 0, noise(20000) FROM generate_series(1, 20) i$$);
SELECT wal_of($$UPDATE twin SET a = a || ''$$) AS heap, wal_of($$UPDATE t SET a = a || ''$$) AS thermos \gset
SELECT :heap > 10 * :thermos, wal_bytes_saved BETWEEN 400000 AND :heap - :thermos
FROM pg_stat_thermos WHERE relid = 't'::regclass;
-- Where images are compressed, heap need not log a value's bytes in full.
SELECT FROM pg_stat_thermos_reset('t');
SET wal_compression = pglz;
UPDATE t SET a = a || '';
RESET wal_compression;
SELECT large_values_kept, wal_bytes_saved BETWEEN 10000 AND 20000 FROM pg_stat_thermos WHERE relid = 't'::regclass;
SET thermos.keep_large_values = off;
SELECT split_part(on_both($$UPDATE @@ SET a = a || ''$$), ':', 1);
RESET thermos.keep_large_values;

-- The copy of the row must fit in work_mem.
CALL twins('a text, b text');
SET work_mem = '64kB';
SELECT on_both($$INSERT INTO @@ VALUES (1, 0, noise(100000), '')$$);
SELECT on_both($$UPDATE @@ SET a = a || '', b = noise(60000)$$);
SELECT on_both($$UPDATE @@ SET a = a || '', b = noise(70000)$$);
RESET work_mem;

-- A column that keeps changing is compared less often, until a value is kept again.
CALL twins('a text, b text');
INSERT INTO t SELECT i, 0, noise(3000), noise(3000) FROM generate_series(1, 600) i;
UPDATE t SET a = altered(a, 1), b = b || '';
SELECT kept('t');
UPDATE t SET a = a || '';
SELECT kept('t') - 600 BETWEEN 600 - 32 AND 599;

-- So is a table whose rows have nothing to keep, for fewer rows.
CALL twins('a text');
INSERT INTO t SELECT i, 0, noise(3000) FROM generate_series(1, 400) i;
UPDATE t SET a = a || CASE WHEN id <= 100 OR id % 4 = 1 THEN '!' ELSE '' END;
SELECT kept('t') BETWEEN 225 - 30 AND 224;

-- Writing a value back repairs damage to its chunks, as it does on heap.
SET client_min_messages = warning;
CREATE PROCEDURE damage(value text, statement text) LANGUAGE plpgsql AS $$
BEGIN
    CALL twins('a text');
    INSERT INTO t VALUES (1, 0, value);
    UPDATE pg_class SET relkind = 'r' WHERE oid = toast_of('t');
    EXECUTE replace(statement, '@@', toast_of('t')::text);
    UPDATE pg_class SET relkind = 't' WHERE oid = toast_of('t');
END $$;
SET allow_system_table_mods = on;
\set ECHO none
SELECT format('CALL damage(%s, %L)', value, statement), 'VACUUM t', 'UPDATE t SET a = ' || value,
       format($$SELECT %L, kept('t'), a = %s FROM t$$, name, value)
FROM (VALUES ('no damage', 'noise(9000)', 'SELECT'),
             ('a lost chunk', 'noise(9000)', 'DELETE FROM @@ WHERE chunk_seq = 4'),
             ('a wrong number', 'noise(9000)', 'UPDATE @@ SET chunk_seq = 5 WHERE chunk_seq = 4'),
             ('a long chunk', 'noise(9000)', $$UPDATE @@ SET chunk_data = chunk_data || 'x' WHERE chunk_seq = 4$$),
             ('a chunk too many', 'noise(9000)', $$INSERT INTO @@ SELECT chunk_id, 5, 'x' FROM @@ LIMIT 1$$),
             ('a wrong size', 'prose(40000)', 'UPDATE @@ SET chunk_data = set_byte(chunk_data, 1, 1) WHERE chunk_seq = 0'),
             ('a repeat of nothing', 'prose(40000)',
              'UPDATE @@ SET chunk_data = set_byte(chunk_data, 4, 255) WHERE chunk_seq = 0')) v (name, value, statement)
\gexec
\set ECHO all

-- Comparing takes no memory: a new session peaks no higher than for heap's update.
-- Each session first loads thermos and its statistics.  Only Linux reports the peak.
CALL twins('a text, b text');
SELECT FROM on_both($$ALTER TABLE @@ ALTER a SET STORAGE external$$);
INSERT INTO twin VALUES (1, 0, repeat('x', 10000000), repeat('x', 3000000));
INSERT INTO t TABLE twin;
CREATE FUNCTION peak_kb() RETURNS bigint LANGUAGE sql
RETURN coalesce(substring(pg_read_file('/proc/self/status', 0, 9000, true) FROM 'VmPeak:\s*(\d+)')::bigint, 0);
\c
UPDATE t SET n = 0;
UPDATE twin SET a = repeat('x', 10000000 + n), b = repeat('x', 3000000 + n);
SELECT peak_kb() AS heap \gset
\c
UPDATE t SET n = 0;
UPDATE t SET a = repeat('x', 10000000 + n), b = repeat('x', 3000000 + n);
SELECT peak_kb() <= :heap + 1000;
SELECT kept('t');

SET client_min_messages = warning;
DROP TABLE t, twin, staged;
DROP ROUTINE damage, peak_kb, witness, applies_compression, loud_length, finds_every_change, on_both, forms, twins,
             wal_of, chunks, toast_of, kept, has_lz4, altered, prose, noise;
