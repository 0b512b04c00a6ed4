# A statement whose GIN entries are held, beside other sessions (S5, S6, S9).  It stops at its
# row 40 until the gate opens.

setup
{
	CREATE FUNCTION pass(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		IF id = current_setting('test.gated_row', true)::int THEN
			PERFORM pg_advisory_xact_lock_shared(1);
		END IF;
		RETURN id;
	END $$;
	CREATE TABLE t (id int, tags int[]) USING thermos;
	CREATE INDEX t_tags ON t USING gin (tags);
	CREATE INDEX t_gate ON t (pass(id));
	ALTER TABLE t ADD PRIMARY KEY (id);
	CREATE TABLE seen (count int) USING heap;
	CREATE FUNCTION entries(tag int) RETURNS int LANGUAGE plpgsql SET enable_seqscan = off AS $$
	DECLARE
		plan jsonb;
	BEGIN
		EXECUTE format('EXPLAIN (ANALYZE, FORMAT JSON) SELECT FROM t WHERE tags @> ARRAY[%s]', tag) INTO plan;
		RETURN (plan -> 0 -> 'Plan' -> 'Plans' -> 0 -> 'Actual Rows')::numeric;
	END $$;
}
teardown { DROP TABLE t, seen; DROP FUNCTION pass, entries; }

session first
setup { SET test.gated_row = 40; }
step begin { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM seen; }
step load { INSERT INTO t SELECT g, ARRAY[g, 0] FROM generate_series(1, 45) g ON CONFLICT DO NOTHING; }
step commit { COMMIT; }

session second
setup { SET enable_seqscan = off; }
step insert_gated { INSERT INTO t VALUES (40); }
step vacuum { VACUUM t; }
step count_rows
{
	BEGIN ISOLATION LEVEL SERIALIZABLE;
	INSERT INTO seen SELECT count(*) FROM t WHERE tags @> ARRAY[39];
	COMMIT;
}
step entries { SELECT entries(0) AS every, entries(39) AS before, entries(40) AS gated, entries(41) AS after; }

session gate
setup { SELECT FROM pg_advisory_lock(1); }
step open { SELECT FROM pg_advisory_unlock_all(); }

permutation load vacuum open entries

# The row loses its race after its entries are in the batch.  They are never written.
permutation load insert_gated open entries

# Each transaction misses what the other writes.
permutation begin load count_rows open commit
