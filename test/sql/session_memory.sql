-- Each table that a session updates costs it little more memory than on heap.
\pset format unaligned
\pset tuples_only on

CREATE PROCEDURE on_tables(method text, first int, last int, command text) LANGUAGE plpgsql AS $$
BEGIN
	FOR i IN first..last LOOP
		EXECUTE format(command, method || i, method);
		COMMIT;
	END LOOP;
END $$;
\set create 'CREATE UNLOGGED TABLE %1$I (id int PRIMARY KEY, a int, b varchar(9)) USING %2$I;'
\set create :create 'CREATE INDEX ON %1$I (a); CREATE INDEX ON %1$I (lower(b)); INSERT INTO %1$I VALUES (1, 1, 1)'
CALL on_tables('heap', 1, 140, :'create');
CALL on_tables('thermos', 1, 140, :'create');
CREATE FUNCTION memory() RETURNS numeric
RETURN (SELECT sum(used_bytes) FROM pg_backend_memory_contexts);

-- The first tables also fill the caches that are bounded, so only the later ones count.
\set update 'UPDATE %I SET b = b::int + 1 WHERE id = 1'
\connect
CALL on_tables('heap', 1, 70, :'update');
SELECT memory() AS before \gset
CALL on_tables('heap', 71, 140, :'update');
SELECT memory() - :before AS on_heap \gset
\connect
CALL on_tables('thermos', 1, 70, :'update');
SELECT memory() AS before \gset
CALL on_tables('thermos', 71, 140, :'update');
SELECT (memory() - :before) / :on_heap < 1.2;

-- A table that has lost its workspace gets another.
CALL on_tables('thermos', 1, 140, :'update');
SELECT sum(warm_updates) FROM pg_stat_thermos;
SET enable_seqscan = off;
SELECT id FROM thermos1 WHERE lower(b) = '3';

CALL on_tables('heap', 1, 140, 'DROP TABLE %I');
CALL on_tables('thermos', 1, 140, 'DROP TABLE %I');
