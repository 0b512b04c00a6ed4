-- Readers and vacuum run no function that might answer them otherwise than the writer.
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

CREATE FUNCTION day_of(timestamptz) RETURNS date IMMUTABLE LANGUAGE sql AS 'SELECT $1::date';
CREATE TABLE vetted (id int PRIMARY KEY, n int, t text, b bytea, f float8, j jsonb, at timestamptz);
INSERT INTO vetted VALUES (1, 1, 'a', 'a', 1, '{"n": 1}', '2020-01-01');

CREATE FUNCTION path_with(definition text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE 'CREATE INDEX tried ON vetted ' || definition;
    result := effect('vetted', $u$
        UPDATE vetted SET n = n + 1, t = t || 'a', b = b || 'a', f = f + 1,
                          j = jsonb_build_object('n', n + 1), at = at + '1 day' $u$);
    DROP INDEX tried;
    RETURN split_part(result, ',', 1);
END $$;

\set ECHO errors
SELECT definition, path_with(definition) FROM (VALUES
    ('(lower(t))'), ('((t || n))'), ('((n::text))'), ($$(((j ->> 'n')::int))$$), ($$((j['n']))$$),
    ('((n::int8 + 1))'), ('(coalesce(nullif(n, 0), 1))'),
    ($$(n) WHERE t IN ('a', 'b') OR n IS NOT NULL$$),
    ('(md5(b::text))'), ('((f::text))'), ('(quote_ident(t))'), ($$((at AT TIME ZONE 'UTC'))$$),
    ($$(age(at, '2000-01-01'))$$), ('(quote_nullable(b))'), ('((t || f))'),
    ($$(to_tsvector('english', t || ' b'))$$), ('(day_of(at))'),
    ('(n) WHERE day_of(at) IS NOT NULL')) v (definition);
\set ECHO all

-- The row is made suspect through another index, and then read under other settings.
SET timezone = 'Asia/Tokyo';
CREATE TABLE zoned (id int PRIMARY KEY, k int, at timestamptz, v int);
CREATE INDEX ON zoned (k, day_of(at));
CREATE INDEX ON zoned (v);
INSERT INTO zoned VALUES (1, 1, '2026-01-02 01:00', 0);
SELECT effect('zoned', 'UPDATE zoned SET v = 1');
SET timezone = 'UTC';
SELECT by_every_plan('SELECT id FROM zoned WHERE k = 1');
VACUUM (INDEX_CLEANUP on) zoned;
SELECT marks('zoned'), by_every_plan('SELECT id FROM zoned WHERE k = 1');
SET timezone = 'Asia/Tokyo';
SELECT verdict('zoned');

-- A trusted change marks the chain for good, whatever the setting is afterwards.
SET thermos.trust_index_functions = on;
SELECT effect('zoned', $$UPDATE zoned SET at = at + '1 day'$$);
RESET thermos.trust_index_functions;
SELECT effect('zoned', 'UPDATE zoned SET v = 2');
UPDATE zoned SET id = id;
BEGIN;
SELECT by_every_plan('SELECT id FROM zoned WHERE k = 1'), verdict('zoned');
COMMIT;
VACUUM (INDEX_CLEANUP on) zoned;
SELECT marks('zoned'), entries('zoned_k_day_of_idx'), verdict('zoned');

-- The reader's search_path does not choose what runs as the owner.
CREATE FUNCTION folded(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower($1)';
CREATE TABLE folding (id int PRIMARY KEY, k int, t text);
CREATE INDEX folding_k ON folding (k, folded(t));
INSERT INTO folding VALUES (1, 1, 'A');
SET thermos.trust_index_functions = on;
SELECT effect('folding', $$UPDATE folding SET t = 'B'$$);
CREATE SCHEMA readers;
CREATE FUNCTION readers.lower(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'the reader''s function was run';
END $$;
\c
SELECT FROM prefer('index');
SET search_path = readers, pg_catalog, public;
SELECT id, t FROM folding WHERE k = 1;
RESET ALL;
SET default_table_access_method = thermos;

-- A bitmap that the executor rechecks too: the predicate still comes before the key.
CREATE TABLE typed (id int PRIMARY KEY, kind text, val text, h int) WITH (fillfactor = 30);
INSERT INTO typed SELECT i, 'num', i % 50, i % 53 FROM generate_series(1, 10000) i;
CREATE INDEX ON typed ((val::int)) WHERE kind = 'num';
CREATE INDEX ON typed USING hash (h);
ANALYZE typed;
SELECT effect('typed', $$UPDATE typed SET kind = 'text', val = 'abc' WHERE id = 4$$);
SELECT FROM prefer('bitmap');
SELECT plan_of($$SELECT id FROM typed WHERE kind = 'num' AND val::int = 4 AND h = 4$$) ~ 'BitmapAnd';
SELECT id FROM typed WHERE kind = 'num' AND val::int = 4 AND h = 4;
SELECT FROM prefer('any');

-- REINDEX does not compute an entry for a version that is older than the index.
CREATE TABLE cleaned (id int PRIMARY KEY, val text);
INSERT INTO cleaned VALUES (1, 'abc');
BEGIN;
UPDATE cleaned SET val = '4';
CREATE INDEX cleaned_val ON cleaned ((val::int));
SELECT effect('cleaned', $$UPDATE cleaned SET val = '5'$$);
REINDEX INDEX cleaned_val;
COMMIT;
SELECT by_every_plan('SELECT id FROM cleaned WHERE val::int > 0'), verdict('cleaned');

-- A row that fails a leading test for null has no entry, whatever the functions after it do.
CREATE TABLE keyed (id int PRIMARY KEY, key int, state text);
CREATE INDEX keyed_state ON keyed (state);
CREATE UNIQUE INDEX keyed_key ON keyed (key) WHERE key IS NOT NULL AND folded(state) = 'open';
INSERT INTO keyed VALUES (1, NULL, 'new'), (2, 2, 'new'), (3, 3, 'open'), (4, NULL, 'open');
SELECT effect('keyed', $$UPDATE keyed SET state = 'open' WHERE id = 1$$);
SELECT effect('keyed', $$UPDATE keyed SET state = 'open' WHERE id = 2$$);
SELECT effect('keyed', $$UPDATE keyed SET key = NULL WHERE id = 3$$);
SELECT effect('keyed', $$UPDATE keyed SET key = 3 WHERE id = 4$$);
SELECT by_every_plan($$SELECT id FROM keyed WHERE key > 0 AND folded(state) = 'open'$$), verdict('keyed');

DROP TABLE vetted, zoned, folding, typed, cleaned, keyed;
DROP FUNCTION path_with, day_of, folded, readers.lower;
DROP SCHEMA readers;
