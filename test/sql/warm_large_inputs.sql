-- Readers do not pay for a WARM update by detoasting what an index is computed from (W1).
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/include/warm.sql

-- Temporary tables, so that no other session's snapshot keeps a version alive.
CREATE FUNCTION document(id int, size text) RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object('owner', (id % 2)::text, 'body', CASE size
    WHEN 'out of line' THEN (SELECT string_agg(md5(id || '.' || n), '') FROM generate_series(1, 300) n)
    WHEN 'compressed' THEN repeat('x', 9000) ELSE 'x' END);
CREATE FUNCTION unvetted(doc jsonb) RETURNS text IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN RETURN doc ->> 'owner'; END $$;
CREATE PROCEDURE fill(size text, index text, method text DEFAULT 'thermos') LANGUAGE plpgsql
SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS t;
    EXECUTE format('CREATE TEMP TABLE t (id int PRIMARY KEY, status int, doc jsonb) USING %I', method);
    INSERT INTO t SELECT id, 0, document(id, size) FROM generate_series(1, 4) id;
    CREATE INDEX t_status ON t (status);
    EXECUTE coalesce('CREATE ' || index, '');
END $$;
CREATE FUNCTION status_update(size text, index text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL fill(size, index);
    RETURN split_part(effect('t', 'UPDATE t SET status = 1'), ',', 1) || ', ' || verdict('t');
END $$;
\set by_owner 'INDEX t_owner ON t ((doc ->> ''owner''))'
\set of_owner 'SELECT id FROM t WHERE doc ->> ''owner'' = ''1'''

SELECT size, status_update(size, :'by_owner') FROM unnest('{small, compressed, out of line}'::text[]) size;
SELECT status_update('out of line', $$INDEX ON t (id) WHERE doc ? 'owner'$$);

-- No scan of these computes anything from the document.
SELECT status_update('out of line', 'INDEX ON t (id) WHERE doc IS NOT NULL');
SELECT status_update('out of line', $$UNIQUE INDEX ON t (id, (doc ->> 'owner'))$$);
SELECT status_update('out of line', 'INDEX ON t USING gin ((doc -> 0))');
SELECT status_update('out of line', 'INDEX ON t (unvetted(doc))');
-- Unless the row becomes suspect in all.
SET thermos.trust_index_functions = on;
SELECT effect('t', $$UPDATE t SET doc = document(id + 1, 'out of line')$$);
RESET thermos.trust_index_functions;

-- A document grows, and keeps its entry.  Only a suspect row must leave its chain for that.
CALL fill('small', :'by_owner');
SELECT effect('t', $$UPDATE t SET doc = document(id, 'out of line') WHERE id = 1$$);
SELECT effect('t', 'UPDATE t SET status = 1 WHERE id = 3');
SELECT effect('t', $$UPDATE t SET doc = document(id, 'out of line') WHERE id = 3$$);
-- One that shrinks may stay.
SELECT effect('t', $$UPDATE t SET doc = document(2, 'small') WHERE id = 1$$);
SELECT by_every_plan(:'of_owner'), verdict('t');

-- How many buffers each kind of scan reads.  The first run fills the caches.
CREATE FUNCTION cost_of(query text) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    plan text;
    costs bigint[];
BEGIN
    FOREACH plan IN ARRAY '{index, bitmap}'::text[] LOOP
        PERFORM prefer(plan, true), buffers(query);
        costs := costs || buffers(query);
    END LOOP;
    RETURN costs;
END $$;
CALL fill('out of line', :'by_owner', 'heap');
UPDATE t SET status = 1;
VACUUM (INDEX_CLEANUP on) t;
SELECT cost_of(:'of_owner') AS on_heap \gset
CALL fill('out of line', :'by_owner');
UPDATE t SET status = 1;
SELECT cost_of(:'of_owner') = :'on_heap';

-- Such rows are suspect all the same if the index came later, or release 0.1 updated them.  A
-- rebuild gives this index the stale entries that 0.1 would have left.
CALL fill('out of line', NULL);
BEGIN;
UPDATE t SET status = 1, doc = document(id + 1, 'out of line') WHERE id <= 2;
UPDATE t SET status = 1 WHERE id > 2;
CREATE :by_owner;
REINDEX INDEX t_owner;
COMMIT;
SELECT marks('t'), entries('t_owner');
SELECT by_every_plan(:'of_owner'), cost_of(:'of_owner') > :'on_heap';
-- Vacuum ends the cost, even in a table that has no WAL.
VACUUM (INDEX_CLEANUP on) t;
SELECT marks('t'), entries('t_owner'), verdict('t');
SELECT by_every_plan(:'of_owner'), cost_of(:'of_owner') = :'on_heap';
