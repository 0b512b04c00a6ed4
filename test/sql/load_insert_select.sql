-- Which INSERT statements are batched, and that all give heap's result (L6).
SET client_min_messages = warning;
-- Few WAL records show batching, so the indexes must log one for each entry.
SET thermos.sort_index_writes = off;
\pset format unaligned
\pset tuples_only on

CREATE VIEW source AS SELECT g AS id, g * 2::int8 AS n FROM generate_series(1, 600) g;

CREATE FUNCTION rows_by_now() RETURNS int8 LANGUAGE plpgsql
AS $$ BEGIN RETURN (SELECT count(*) FROM t); END $$;
CREATE FUNCTION rows_at_start() RETURNS int8 STABLE LANGUAGE plpgsql
AS $$ BEGIN RETURN (SELECT count(*) FROM t); END $$;
CREATE FUNCTION disguised() RETURNS int8 STABLE LANGUAGE plpgsql
AS $$ BEGIN RETURN rows_by_now(); END $$;
CREATE FUNCTION negate() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN NEW.n = -NEW.n; RETURN NEW; END $$;
CREATE FUNCTION note_rows() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN INSERT INTO notes VALUES (rows_by_now()); RETURN NULL; END $$;
CREATE FUNCTION note_added() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN INSERT INTO notes SELECT count(*) FROM added; RETURN NULL; END $$;
CREATE TABLE notes (n int8) USING heap;

-- Runs a statement on a new table t, and undoes it all.
CREATE FUNCTION try(method text, definition text, statement text,
	OUT outcome text, OUT records int) LANGUAGE plpgsql AS $$
DECLARE
	plan json;
	detail text;
BEGIN
	PERFORM set_config('default_table_access_method', method, true);
	EXECUTE 'CREATE TABLE t ' || definition;
	EXECUTE 'EXPLAIN (ANALYZE, WAL, FORMAT JSON) ' || statement INTO plan;
	records = plan->0->'Plan'->>'WAL Records';
	outcome = concat_ws(' ', round((plan->0->'Plan'->>'Actual Rows')::numeric),
		(SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM t),
		(SELECT string_agg(n::text, ',') FROM notes));
	IF method = 'thermos' AND (SELECT relkind = 'r' FROM pg_class WHERE oid = 't'::regclass) THEN
		outcome = outcome || coalesce((SELECT string_agg(f::text, '') FROM thermos_check('t') f), '');
	END IF;
	RAISE SQLSTATE 'UNDO0';
EXCEPTION
	WHEN SQLSTATE 'UNDO0' THEN NULL;
	WHEN OTHERS THEN
		GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
		outcome = concat_ws(' ', SQLSTATE, SQLERRM, detail);
END $$;

-- Heap logs a record for each of the source's rows.
CREATE FUNCTION compare(definition text, statement text DEFAULT 'INSERT INTO t SELECT * FROM source')
RETURNS text BEGIN ATOMIC
	SELECT CASE
		WHEN heap.outcome IS DISTINCT FROM thermos.outcome THEN heap.outcome || ' <> ' || thermos.outcome
		WHEN heap.records IS NULL THEN 'both fail with ' || left(heap.outcome, 5)
		WHEN thermos.records < heap.records - 300 THEN 'batched'
		ELSE 'row by row' END
	FROM try('heap', definition, statement) heap, try('thermos', definition, statement) thermos;
END;
\set plain '(id int, n int8)'

--
-- Batched.
--
SELECT compare(:'plain');
SELECT compare(:'plain', 'INSERT INTO t SELECT unnest(array_agg(id)) FROM source');
SELECT compare(:'plain', 'INSERT INTO t VALUES ' || string_agg(s::text, ',')) FROM source s;
SELECT compare(:'plain', 'INSERT INTO t SELECT id, rows_at_start() FROM source');
SELECT compare('(id int, n int8); INSERT INTO t SELECT * FROM source', 'INSERT INTO t SELECT * FROM t');
SELECT compare('(id int PRIMARY KEY, n int8 CHECK (n > 0)); CREATE INDEX ON t (n); CREATE INDEX ON t USING brin (n)');
SELECT compare('(id int, name text); CREATE UNIQUE INDEX ON t (name DESC, id)',
	'INSERT INTO t SELECT id, 2000 - id / 2 FROM source');
SELECT compare('(id int, n int8, a serial, b int GENERATED ALWAYS AS IDENTITY)');
SELECT compare('(gone text, id int, n int8, sum int8 GENERATED ALWAYS AS (id + n) STORED); ALTER TABLE t DROP gone');
SELECT compare('(id int, body text); CREATE INDEX ON t (body)',
	$$INSERT INTO t SELECT id, repeat(md5(id::text), CASE id % 50 WHEN 0 THEN 63 ELSE 1 END) FROM source$$);
SELECT compare('(id int PRIMARY KEY, body text)',
	$$INSERT INTO t SELECT id, repeat(md5(id::text), CASE id % 50 WHEN 0 THEN 9000 ELSE 1 END) FROM source$$);
SELECT compare('(id int, n int8); CREATE TRIGGER note AFTER INSERT ON t EXECUTE FUNCTION note_rows()');
SELECT compare(:'plain', $$INSERT INTO t
	WITH RECURSIVE r (id) AS (VALUES (1) UNION SELECT id + 1 FROM r WHERE id < 600)
	SELECT id, sum(count(*)) OVER (ORDER BY id) FROM r JOIN source USING (id) GROUP BY id
	EXCEPT SELECT 0, 0 LIMIT 599$$);

-- The source's tuples are older than its last column.
CREATE TABLE short USING heap AS SELECT id FROM source;
ALTER TABLE short ADD n int8;
SELECT compare('(id int); ALTER TABLE t ADD n int8 DEFAULT 7', 'INSERT INTO t SELECT * FROM short');

-- A cached plan.
CREATE TABLE cached (id int, n int8) USING thermos;
PREPARE load AS INSERT INTO cached SELECT * FROM source;
EXECUTE load;
\echo :ROW_COUNT
SELECT records < 50 FROM try('thermos', :'plain', 'EXECUTE load');

--
-- Errors in mid-batch.
--
SELECT compare('(id int, n int8 NOT NULL)', 'INSERT INTO t SELECT id, nullif(n, 500) FROM source');
SELECT compare('(id int, n int8 CHECK (n < 500))');
SELECT compare('(id int PRIMARY KEY)', 'INSERT INTO t SELECT id % 400 FROM source');
SELECT compare('(id int, EXCLUDE (id WITH =))', 'INSERT INTO t SELECT id % 400 FROM source');
SELECT compare(:'plain', 'INSERT INTO t SELECT id, 1 / (id - 400) FROM source');
SELECT compare('(id int, n int8) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (400)',
	'INSERT INTO low SELECT * FROM source');

-- Of two faults, the earlier row's is reported, and no sequence goes further than on heap.
\set then_divides 'INSERT INTO t SELECT %s, 1 / (id - 400) FROM source'
CREATE FUNCTION noise(length int) RETURNS text IMMUTABLE
RETURN (SELECT string_agg(md5(g::text), '') FROM generate_series(1, length / 32) g);
SELECT fault, compare(definition, format(:'then_divides', value)) FROM (VALUES
	('in the queue', '(id int PRIMARY KEY, n int)', 'CASE id WHEN 300 THEN 299 ELSE id END'),
	('among the first', '(id int PRIMARY KEY, n int)', 'CASE id WHEN 9 THEN 1 ELSE id END'),
	('in the index', '(id int PRIMARY KEY, n int); INSERT INTO t VALUES (300)', 'id'),
	('before a null', '(id int UNIQUE, n int); INSERT INTO t VALUES (300), (NULL)', 'id'),
	('descending', '(id int, n int); CREATE UNIQUE INDEX ON t (id DESC)', 'CASE WHEN id < 9 THEN id + 300 ELSE id + 293 END'),
	('two nulls', '(id int, n int); CREATE UNIQUE INDEX ON t (id NULLS FIRST) NULLS NOT DISTINCT', 'nullif(nullif(id, 300), 301)'),
	('exclusion', '(id int, n int, EXCLUDE (id WITH =))', 'least(id, 300)'),
	('expression', '(id int, n int); CREATE INDEX ON t ((sqrt(id)))', '300 - id'),
	('predicate', '(id int, n int); CREATE INDEX ON t (n) WHERE sqrt(id) > 1', '300 - id'),
	('too large', '(id text, n int); CREATE INDEX ON t (id, id, id)', 'CASE id WHEN 300 THEN noise(1900) END'),
	('no order', '(id json[], n int); CREATE INDEX ON t (id)', $$CASE WHEN id >= 300 THEN '{1}'::json[] END$$)
) faults (fault, definition, value);
CREATE TABLE numbered (id int PRIMARY KEY, n serial) USING thermos;
INSERT INTO numbered SELECT CASE id WHEN 300 THEN 1 ELSE id END FROM source;
SELECT currval('numbered_n_seq');
ALTER TABLE numbered ADD CHECK (nextval('numbered_n_seq') > 0);
INSERT INTO numbered SELECT -id, 0 FROM source;
SELECT currval('numbered_n_seq');

-- A concurrent build that fails leaves an index with no page.
CREATE UNIQUE INDEX CONCURRENTLY ON numbered (n);
INSERT INTO numbered SELECT id, 0 FROM source;
SELECT count(*) FROM numbered;

--
-- Row by row.
--
SELECT compare('(id int, n int8); CREATE INDEX ON t ((n % 9)) WHERE id > 5');
SELECT compare('(id int PRIMARY KEY, n int8)', 'INSERT INTO t SELECT hashint4(id) FROM source');
SELECT compare('(id int, n int8); CREATE TRIGGER negate BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION negate()');
SELECT compare('(id int, n int8); CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note_rows()');
SELECT compare('(id int, n int8); CREATE TRIGGER note AFTER INSERT ON t REFERENCING NEW TABLE added EXECUTE FUNCTION note_added()');
SELECT compare('(id int PRIMARY KEY, n int8 REFERENCES t)');
SELECT compare('(id int UNIQUE DEFERRABLE)', 'INSERT INTO t SELECT id % 400 FROM source');
SELECT compare(:'plain', 'INSERT INTO t SELECT * FROM source RETURNING id');
SELECT compare('(id int PRIMARY KEY)', 'INSERT INTO t SELECT id % 400 FROM source ON CONFLICT DO NOTHING');
SELECT compare('(id int, n int8); CREATE VIEW low AS SELECT * FROM t WHERE id < 400 WITH CHECK OPTION',
	'INSERT INTO low SELECT * FROM source');
SELECT compare('(id int, n int8) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF t DEFAULT');
SELECT compare(:'plain', 'WITH first AS (INSERT INTO t VALUES (0, 0)) INSERT INTO t SELECT * FROM source');

-- Functions that would miss the rows in the queue, however late they first run.
SELECT compare(:'plain', 'INSERT INTO t SELECT id, CASE id WHEN 500 THEN rows_by_now() END FROM source');
SELECT compare(:'plain', 'INSERT INTO t VALUES ' || string_agg(format('(%s, %s)', id,
	CASE id WHEN 10 THEN 'rows_by_now()' ELSE '0' END), ',' ORDER BY id)) FROM source;
\set late 'CASE id WHEN 500 THEN rows_by_now() ELSE 1 END'
CREATE TABLE keys (k int8 PRIMARY KEY) USING heap;
INSERT INTO keys SELECT generate_series(1, 600);
SELECT place, compare(:'plain', 'INSERT INTO t ' || format(query, :'late')) FROM (VALUES
	('filter', 'SELECT * FROM source WHERE %s <> 499'),
	('subquery', 'SELECT id, (SELECT %s) FROM source'),
	('CTE', 'WITH c AS MATERIALIZED (SELECT id, %s FROM source) SELECT * FROM c'),
	('join', 'SELECT id, k FROM source LEFT JOIN keys ON k = id AND k + %s <> 999'),
	('function', 'SELECT id, k FROM source, unnest(ARRAY[%s]) k'),
	('values', 'SELECT id, k FROM source, LATERAL (VALUES (0), (%s)) v (k)'),
	('limit', 'SELECT id, k FROM source, LATERAL (SELECT k FROM keys LIMIT %s) l'),
	('one-time filter', 'SELECT id, (SELECT 1 WHERE %s <> 499) FROM source'),
	('sample', 'SELECT id, (SELECT count(*) FROM keys TABLESAMPLE system (100 * (%s <> 499)::int)) FROM source'),
	('frame', 'SELECT id, (SELECT sum(k) OVER (ROWS %s PRECEDING) FROM keys OFFSET 599) FROM source')
) places (place, query);
SELECT compare(:'plain', format('WITH c AS (SELECT id, %s FROM source) INSERT INTO t SELECT * FROM c', :'late'));
SELECT compare('(id int, n int8 CHECK (id < 600 OR rows_by_now() = 599))');
CREATE DOMAIN in_turn AS int CHECK (VALUE < 600 OR rows_by_now() = 599);
SELECT compare('(id in_turn, n int8)');
SELECT compare(:'plain', 'INSERT INTO t SELECT id, disguised() FROM source');

SET thermos.batch_loads = off;
SELECT compare(:'plain');
RESET thermos.batch_loads;

-- Each firing of a row trigger sees the whole load, as on heap.
CREATE TABLE t (id int PRIMARY KEY) USING thermos;
CREATE FUNCTION note_last() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN INSERT INTO notes SELECT max(id) FROM t; RETURN NULL; END $$;
CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note_last();
INSERT INTO t SELECT generate_series(1, 10000);
SELECT count(*), min(n) FROM notes;
