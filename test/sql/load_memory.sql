-- A load's memory does not grow with its rows or its partitions (L1).
-- The server runs a program here, so this is not for installcheck.
\pset format unaligned
\pset tuples_only on

-- Declared immutable so that no load stops buffering for it.
CREATE FUNCTION note_memory(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	PERFORM set_config('test.bytes', sum(total_bytes)::text, false) FROM pg_backend_memory_contexts;
	RETURN id;
END $$;

-- Each load is measured at its last row, in a new connection.
CREATE FUNCTION megabytes() RETURNS int8 RETURN current_setting('test.bytes')::int8 >> 20;
CREATE FUNCTION narrow(rows int) RETURNS TABLE (id int) STABLE BEGIN ATOMIC
	SELECT CASE g WHEN rows THEN note_memory(g) ELSE g END FROM (SELECT generate_series(1, rows) AS g) s;
END;

\connect
CREATE UNLOGGED TABLE t USING thermos AS SELECT id, repeat('x', 1500) AS pad FROM narrow(15000);
SELECT megabytes() < 8, pg_relation_size('t') >> 20 > 16;
\connect
TRUNCATE t;
CREATE INDEX ON t (id);
INSERT INTO t SELECT id, repeat('x', 1500) FROM narrow(15000);
SELECT megabytes() < 8;
DROP TABLE t;
\connect
CREATE UNLOGGED TABLE t USING thermos AS SELECT id, repeat('x', 10000 + id % 2) AS pad FROM narrow(2000);
SELECT megabytes() < 8;
DROP TABLE t;

-- COPY itself needs memory for each partition, so here heap sets the standard.
CREATE PROCEDURE copy_to_partitions(method text) LANGUAGE plpgsql AS $$
BEGIN
	CREATE TABLE t (id int) PARTITION BY LIST ((id % 1000));
	FOR i IN 0..999 LOOP
		EXECUTE format('CREATE TABLE t%s PARTITION OF t FOR VALUES IN (%1$s) USING %I', i, method);
	END LOOP;
	COPY t FROM PROGRAM 'seq 4000' WHERE id < 4000 OR note_memory(id) > 0;
	RAISE SQLSTATE 'UNDO0' USING MESSAGE = megabytes();
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
	PERFORM set_config('test.megabytes', SQLERRM, false);
END $$;
\connect
CALL copy_to_partitions('heap');
SELECT current_setting('test.megabytes') AS on_heap \gset
\connect
CALL copy_to_partitions('thermos');
SELECT current_setting('test.megabytes')::int - :on_heap < 4;
