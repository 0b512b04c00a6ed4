-- What the tests of large values use: a thermos table t, its heap twin, and values for them.
\ir warm.sql
\set ECHO none

-- Text that does not compress, and text that does by about two thirds.
CREATE OR REPLACE FUNCTION noise(length int) RETURNS text IMMUTABLE LANGUAGE sql
RETURN (SELECT left(string_agg(encode(sha256(int4send(i)), 'base64'), '' ORDER BY i), length)
        FROM generate_series(0, length / 44) i);
CREATE OR REPLACE FUNCTION prose(length int) RETURNS text IMMUTABLE LANGUAGE sql
RETURN (SELECT left(string_agg('the number is ' || left(md5(i::text), 4), ', ' ORDER BY i), length)
        FROM generate_series(0, length / 20) i);

-- The same size, and another character at one place.
CREATE OR REPLACE FUNCTION altered(value text, at int) RETURNS text IMMUTABLE LANGUAGE sql
RETURN overlay(value PLACING CASE substr(value, at, 1) WHEN '!' THEN '?' ELSE '!' END FROM at);

CREATE OR REPLACE FUNCTION has_lz4() RETURNS boolean LANGUAGE sql
RETURN (SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression');

CREATE OR REPLACE FUNCTION kept(t regclass) RETURNS bigint LANGUAGE sql
AS 'SELECT large_values_kept FROM pg_stat_thermos WHERE relid = t';

CREATE OR REPLACE FUNCTION toast_of(t regclass) RETURNS regclass LANGUAGE sql
RETURN (SELECT reltoastrelid FROM pg_class WHERE oid = t);

CREATE OR REPLACE FUNCTION chunks(t regclass) RETURNS text LANGUAGE sql
RETURN rows_of('SELECT count(*) FROM ' || toast_of(t));

CREATE OR REPLACE FUNCTION wal_of(statement text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, WAL, FORMAT JSON) ' || statement INTO plan;
    RETURN plan -> 0 -> 'Plan' ->> 'WAL Bytes';
END $$;

CREATE OR REPLACE PROCEDURE twins(columns text) LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS t, twin;
    EXECUTE format('CREATE TABLE t (id int PRIMARY KEY, n int, %s) USING thermos', columns);
    EXECUTE format('CREATE TABLE twin (id int PRIMARY KEY, n int, %s) USING heap', columns);
END $$;

-- For each row, the size and compression of each value after id and n.
CREATE OR REPLACE FUNCTION forms(t regclass) RETURNS text LANGUAGE sql
RETURN rows_of(format('SELECT id, %s FROM %s',
                      (SELECT string_agg(format('concat(pg_column_size(%1$I), pg_column_compression(%1$I))',
                                                attname), ', ' ORDER BY attnum)
                       FROM pg_attribute WHERE attrelid = t AND attnum > 2), t));

-- Runs statements, in which @@ is the table, on t and on its twin.  Says what differs, or else
-- how many values were kept, how the values are stored, and what a query or RETURNING gave.
CREATE OR REPLACE FUNCTION on_both(statements text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    kept_before bigint := kept('t');
    name text;
    returned record;
    shown text;
    outcomes text[];
BEGIN
    FOREACH name IN ARRAY '{twin, t}'::text[] LOOP
        IF statements ~ 'RETURNING|^SELECT .* FROM' THEN
            EXECUTE replace(statements, '@@', name) INTO returned;
            shown := ' gives ' || returned::text;
        ELSE
            EXECUTE replace(statements, '@@', name);
        END IF;
        outcomes := outcomes || concat(forms(name), shown, ' ', rows_of('SELECT md5(r::text) FROM ' || name || ' r'),
                                       chunks(name));
    END LOOP;
    IF outcomes[1] <> outcomes[2] THEN
        RETURN format('WRONG: heap has %s, thermos %s', outcomes[1], outcomes[2]);
    END IF;
    RETURN concat('kept ', kept('t') - kept_before, ': ', forms('t'), shown);
END $$;

-- Is a compressed value kept each time that it is written back, and never with a byte changed?
CREATE OR REPLACE FUNCTION finds_every_change(method text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    value text;
    at int;
    changed text;
    writes int := 0;
BEGIN
    CALL twins('a text COMPRESSION ' || method);
    INSERT INTO t VALUES (1, 0, '');
    FOREACH value IN ARRAY ARRAY[prose(2500), repeat('x', 2100), repeat('abc', 700) || noise(300),
                                 prose(9000) || noise(600) || repeat(noise(2500), 3)] LOOP
        FOR at IN SELECT generate_series(1, length(value), length(value) / 40) UNION SELECT length(value) LOOP
            UPDATE t SET a = value;
            UPDATE t SET a = value;
            writes := writes + 1;
            changed := altered(value, at);
            UPDATE t SET a = changed;
            ASSERT (SELECT a = changed AND pg_column_compression(a) = method FROM t),
                   format('byte %s of %s', at, length(value));
        END LOOP;
    END LOOP;
    RETURN kept('t') = writes;
END $$;
\set ECHO all
