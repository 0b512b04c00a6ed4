-- Every way to read and to write a loaded table, for tap/load_old_snapshots.
--
-- A schema for each access method holds the same tables.  Each has the columns of
-- "source", is a partition of the table of its name with "_parent" added, and refers
-- to the one with "_owners" added.

CREATE TABLE source USING heap AS
SELECT g AS id, g % 7 AS owner, point(g, g) AS at, repeat('x', 100) AS pad FROM generate_series(1, 300) g;

-- "node" is what the plan must have, and "off" what it takes to get it.
CREATE TABLE reads (node text, off text[], query text) USING heap;
INSERT INTO reads VALUES
	('Seq Scan', '{}', 'SELECT id FROM %s'),
	('Seq Scan', '{}', 'SELECT id FROM %s_parent'),
	('Sample Scan', '{}', 'SELECT id FROM %s TABLESAMPLE bernoulli (100)'),
	('Sample Scan', '{}', 'SELECT id FROM %s TABLESAMPLE system (100)'),
	('Tid Scan', '{seqscan}', $$SELECT 1 AS id FROM %s WHERE ctid = ANY ('{"(0,5)", "(1,5)"}')$$),
	('Tid Range Scan', '{seqscan}', $$SELECT id FROM %s WHERE ctid >= '(0,0)'$$),
	('Index Scan', '{seqscan,bitmapscan,indexonlyscan}', 'SELECT id FROM %s WHERE id > 0'),
	('Index Scan', '{seqscan,bitmapscan,indexonlyscan}', 'SELECT id FROM %s WHERE owner > 0'),
	('Index Scan', '{seqscan,bitmapscan}', $$SELECT id FROM %s ORDER BY at <-> '(0,0)' LIMIT 9$$),
	('Index Only Scan', '{seqscan,bitmapscan}', 'SELECT id FROM %s WHERE id > 0'),
	('Index Only Scan', '{seqscan,bitmapscan}', 'SELECT owner AS id FROM %s WHERE owner > 0'),
	('Index Only Scan Backward', '{seqscan,bitmapscan}', 'SELECT max(id) AS id FROM %s'),
	('Index Only Scan', '{seqscan,bitmapscan}', $$SELECT at[0] AS id FROM %s WHERE at <@ box '(0,0),(999,999)'$$),
	('Bitmap Heap Scan', '{seqscan,indexscan}', 'SELECT id FROM %s WHERE owner > 0'),
	('Bitmap Heap Scan', '{seqscan,indexscan}', 'SELECT 1 AS id FROM %s WHERE id > 0'),
	('Parallel Seq Scan', '{indexscan,bitmapscan}', 'SELECT id FROM %s'),
	('Parallel Index Scan', '{seqscan,bitmapscan,indexonlyscan}', 'SELECT id FROM %s WHERE id > 0'),
	('Parallel Index Only Scan', '{seqscan,bitmapscan}', 'SELECT id FROM %s WHERE id > 0'),
	('Parallel Bitmap Heap Scan', '{seqscan,indexscan}', 'SELECT id FROM %s WHERE id > 0');

CREATE TABLE writes (statement text) USING heap;
INSERT INTO writes VALUES
	('UPDATE %s SET pad = NULL'),
	('UPDATE %s_parent SET owner = 1 WHERE id = 5'),
	('DELETE FROM %s WHERE id < 9'),
	('DELETE FROM %s_parent'),
	('SELECT FROM %s FOR UPDATE'),
	('SELECT FROM %s WHERE id = 5 FOR KEY SHARE'),
	('INSERT INTO %s VALUES (5, 1)'),
	('INSERT INTO %s VALUES (5, 1) ON CONFLICT DO NOTHING'),
	('INSERT INTO %s VALUES (5, 1) ON CONFLICT (id) DO UPDATE SET pad = NULL'),
	('MERGE INTO %s t USING (VALUES (5)) s (id) ON t.id = s.id WHEN MATCHED THEN DELETE'),
	('MERGE INTO %s t USING (VALUES (5)) s (id) ON t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (5, 1)'),
	('INSERT INTO %s_referrers VALUES (5)'),
	('DELETE FROM %s_owners WHERE id = 3'),
	('UPDATE %s_owners SET id = 33 WHERE id = 3');

CREATE FUNCTION steer(way reads) RETURNS void LANGUAGE sql AS $$
	SELECT set_config('enable_' || kind, (kind <> ALL (way.off))::text, true)
	FROM unnest('{seqscan,indexscan,indexonlyscan,bitmapscan}'::text[]) kind;
	SELECT set_config('max_parallel_workers_per_gather', CASE WHEN way.node LIKE 'Parallel%' THEN '2' ELSE '0' END, true);
$$;

CREATE FUNCTION summary_query(way reads, name text) RETURNS text
RETURN format('SELECT count(*) || '' '' || coalesce(sum(id), 0) FROM (%s) q', format(way.query, name));

-- The reads whose plans are not the intended ones.
CREATE FUNCTION misplanned(name text) RETURNS SETOF reads LANGUAGE plpgsql AS $$
DECLARE
	way reads;
	line text;
	found_node bool;
BEGIN
	FOR way IN TABLE reads LOOP
		PERFORM steer(way);
		found_node = false;
		FOR line IN EXECUTE 'EXPLAIN ' || summary_query(way, name) LOOP
			found_node = found_node OR line LIKE '%->  ' || way.node || ' %';
		END LOOP;
		IF NOT found_node THEN
			RETURN NEXT way;
		END IF;
	END LOOP;
END $$;

-- Being stable, this reads with the snapshot of the query that calls it.
CREATE FUNCTION read_all(name text, in_parallel bool) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE
	way reads;
	answer text;
	answers text = '';
BEGIN
	FOR way IN SELECT * FROM reads WHERE in_parallel OR node NOT LIKE 'Parallel%' LOOP
		PERFORM steer(way);
		EXECUTE summary_query(way, name) INTO answer;
		answers = answers || format('%s: %s; ', way.node, answer);
	END LOOP;
	RETURN answers;
END $$;

-- Each write is rolled back.
CREATE FUNCTION write_all(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	statement text;
	count int8;
	answers text = '';
BEGIN
	FOR statement IN TABLE writes LOOP
		BEGIN
			EXECUTE format(statement, name);
			GET DIAGNOSTICS count = ROW_COUNT;
			RAISE SQLSTATE 'UNDO0';
		EXCEPTION WHEN OTHERS THEN
			answers = answers || format('%s: %s; ', left(statement, 6), CASE SQLSTATE WHEN 'UNDO0' THEN count::text ELSE SQLSTATE END);
		END;
	END LOOP;
	RETURN answers;
END $$;

-- What exists before the snapshots are taken.
CREATE PROCEDURE prepare_for(name text) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format($f$
		CREATE TABLE %1$s_owners (id int PRIMARY KEY) USING heap;
		INSERT INTO %1$s_owners SELECT generate_series(0, 6);
		CREATE TABLE %1$s_referrers (id int) USING heap;
		CREATE TABLE %1$s_parent (LIKE public.source) PARTITION BY RANGE (id)$f$, name);
END $$;

-- What is added after the load.
CREATE PROCEDURE complete(name text) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE UNIQUE INDEX ON %1$s (id); CREATE INDEX ON %1$s (owner); CREATE INDEX ON %1$s USING gist (at)', name);
	IF (SELECT relkind = 'm' FROM pg_class WHERE oid = name::regclass) THEN
		EXECUTE format('DROP TABLE %1$s_parent; CREATE VIEW %1$s_parent AS TABLE %1$s', name);
		RETURN;
	END IF;
	EXECUTE format('ALTER TABLE %s SET (parallel_workers = 2)', name);
	IF NOT (SELECT relispartition FROM pg_class WHERE oid = name::regclass) THEN
		EXECUTE format('ALTER TABLE %1$s_parent ATTACH PARTITION %1$s DEFAULT', name);
	END IF;
	EXECUTE format($f$
		ALTER TABLE %1$s ADD FOREIGN KEY (owner) REFERENCES %1$s_owners ON DELETE CASCADE ON UPDATE CASCADE;
		ALTER TABLE %1$s_referrers ADD FOREIGN KEY (id) REFERENCES %1$s (id)$f$, name);
END $$;
