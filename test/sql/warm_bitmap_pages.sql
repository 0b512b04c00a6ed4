-- A bitmap scan lets a page through untested only if none of its rows needs a test (W9).
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- Temporary tables, so that no other session's snapshot keeps a version alive.
CREATE TEMP TABLE t (id int PRIMARY KEY, k int);
CREATE INDEX ON t (k);
INSERT INTO t SELECT id, -id FROM generate_series(1, 4) id;
CREATE TEMP TABLE clean (id int PRIMARY KEY);
INSERT INTO clean SELECT generate_series(1, 4);
UPDATE t SET k = id;
VACUUM (INDEX_CLEANUP on) t;
SELECT FROM prefer('bitmap');

-- Only a scan that has tested a row has a copy of its array.
CREATE FUNCTION tests_a_row() RETURNS boolean LANGUAGE sql AS $$
    SELECT bool_or((SELECT count(*) > 0 FROM pg_backend_memory_contexts
                    WHERE name = 'thermos key arrays' AND id > 0))
    FROM t WHERE k = ANY ('{1, 2, 3}')
$$;
SELECT marks('t'), tests_a_row();

UPDATE t SET k = 30 WHERE id = 3;
SELECT marks('t'), tests_a_row();
SELECT id, k FROM t WHERE k > 0 AND k < 10;

-- Another scan comes to a page that needs no test, between the rows of this one.
SELECT id, k, (SELECT count(*) FROM clean WHERE clean.id = t.id) FROM t WHERE k > 0 AND k < 10;
