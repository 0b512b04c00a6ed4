# A statement whose entries are held, beside other writers and maintenance (S3, S5, S6).
# The first session stops before its flush, or at a row, until the gate opens.

setup
{
	CREATE EXTENSION pageinspect;
	CREATE FUNCTION pass(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		IF id = current_setting('test.gated_row', true)::int THEN
			PERFORM pg_advisory_xact_lock_shared(hashtext('flush-before-index'));
		END IF;
		RETURN id;
	END $$;
	CREATE TABLE t (id int, k int, note text) USING thermos;
	CREATE INDEX t_gate ON t (pass(id));
	CREATE INDEX t_k ON t (k);
	ALTER TABLE t ADD PRIMARY KEY (id);
	INSERT INTO t SELECT g, g % 50 FROM generate_series(1, 1000) g;
	CREATE VIEW state AS
	SELECT count(*), count(note) AS notes, (SELECT count(*) FROM thermos_check('t')) AS faults FROM t;
}
teardown { DROP VIEW state; DROP TABLE t; DROP FUNCTION pass; DROP EXTENSION pageinspect; }

session first
setup { SET thermos.stop_at = 'flush-before-index'; SET test.gated_row = 0; }
step begin { BEGIN; }
step load { INSERT INTO t SELECT g, g % 50 FROM generate_series(2001, 3000) g; }
step backfill { UPDATE t SET note = repeat('x', 100); }
step gate_row { SET thermos.stop_at = ''; SET test.gated_row = 2800; }
step load_new { INSERT INTO t SELECT g, -g FROM generate_series(2001, 3000) g ON CONFLICT DO NOTHING; }
step rollback { ROLLBACK; }

session second
step load_same { INSERT INTO t SELECT g, g % 50 FROM generate_series(3500, 2501, -1) g; }
step load_others { INSERT INTO t SELECT g, g % 50 FROM generate_series(4001, 5000) g; }
step insert_key { INSERT INTO t VALUES (900, 0); }
step insert_gated { INSERT INTO t VALUES (2800, 0); }
step upsert { INSERT INTO t SELECT g, 0 FROM generate_series(2501, 3500) g ON CONFLICT (id) DO UPDATE SET note = 'met'; }
step delete { DELETE FROM t WHERE id % 2 = 0; }
step vacuum { VACUUM t; }
step build { CREATE INDEX CONCURRENTLY t_new ON t (k, id); }
step reindex { REINDEX INDEX CONCURRENTLY t_k; }
step state { TABLE state; }
step gated_entries
{
	SELECT count(*) FROM generate_series(1, pg_relation_size('t_k') / 8192 - 1) block,
		bt_page_stats('t_k', block), bt_page_items('t_k', block)
	WHERE type = 'l' AND (itemoffset > 1 OR btpo_next = 0) AND data LIKE '10 f5 ff ff%';
}

session gate
setup { SELECT FROM pg_advisory_lock(hashtext('flush-before-index')); }
step open { SELECT FROM pg_advisory_unlock_all(); }

# New unique keys are in the index already, so others wait for them.
permutation load load_same(load) open state
permutation begin load load_same open rollback state
permutation load upsert(load) open state
permutation load load_others open state

# The old version's entry stands for the held one.
permutation backfill insert_key(backfill) open state

permutation delete load vacuum open state
permutation load build(load) open state
permutation load reindex(load) open state

# The row 2800 loses its race after its entry in t_k is held.  That entry is never written.
permutation gate_row load_new insert_gated open state gated_entries
