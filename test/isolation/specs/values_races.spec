# An update that writes a large value back stores that value, whatever happens to the old
# one meanwhile (T1).  The value is 9,000 times one letter, and so has five chunks.

setup
{
	CREATE TABLE t (id int PRIMARY KEY, n int, a text)
	USING thermos WITH (autovacuum_enabled = off);
	ALTER TABLE t ALTER a SET STORAGE external;
	INSERT INTO t VALUES (1, 0, repeat('x', 9000));

	CREATE FUNCTION chunks() RETURNS bigint LANGUAGE plpgsql AS $$
	DECLARE
		result bigint;
	BEGIN
		EXECUTE (SELECT 'SELECT count(*) FROM ' || reltoastrelid::regclass FROM pg_class WHERE oid = 't'::regclass)
		INTO result;
		RETURN result;
	END $$;
	CREATE VIEW state AS
	SELECT n, left(a, 1) AS letter, a = repeat(left(a, 1), 9000) AS is_whole, chunks() FROM t;

	CREATE TABLE keyed (key text PRIMARY KEY) USING thermos WITH (autovacuum_enabled = off);
	INSERT INTO keyed VALUES (repeat('x', 9000));
}

teardown { DROP VIEW state; DROP TABLE t, keyed; DROP FUNCTION chunks; }

session saver
setup { LOAD 'thermos'; SET thermos.stop_at = 'values-before-compare,values-after-chunk'; }
step s_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE state; }
step s_save { UPDATE t SET n = n + 1, a = repeat('x', 9000) RETURNING n, left(a, 1); }
step s_upsert
{
	INSERT INTO t VALUES (1, 0, repeat('x', 9000))
	ON CONFLICT (id) DO UPDATE SET n = t.n + 1, a = excluded.a RETURNING n, left(a, 1);
}
step s_key { UPDATE keyed SET key = repeat('x', 9000); }
step s_read { TABLE state; }
step s_end { COMMIT; }

session other
step o_begin { BEGIN; }
step o_save { UPDATE t SET n = n + 10, a = repeat('x', 9000); }
step o_change { UPDATE t SET n = n + 10, a = repeat('y', 9000); }
step o_delete { DELETE FROM t; }
step o_share { SELECT id FROM t, keyed FOR KEY SHARE; }
step o_commit { COMMIT; }
step o_rollback { ROLLBACK; }

session gate
step g_before { SELECT pg_advisory_lock(hashtext('values-before-compare')); }
step g_midway { SELECT pg_advisory_lock(hashtext('values-after-chunk')); }
step g_open { SELECT pg_advisory_unlock_all(); }
step vacuum { VACUUM (TRUNCATE off) t; }
step check
{
	SELECT state.*, large_values_kept AS kept, (SELECT count(*) FROM thermos_check('t')) AS faults
	FROM pg_stat_thermos LEFT JOIN state ON true WHERE relname = 't';
}

# It finds the value unchanged, and then waits for another writer.
permutation o_begin o_change s_save o_commit vacuum check
permutation o_begin o_change s_save o_rollback vacuum check
permutation o_begin o_save s_save o_commit vacuum check
permutation o_begin o_delete s_save o_commit vacuum check
permutation o_begin o_delete s_save o_rollback vacuum check
permutation o_begin o_change s_upsert o_commit vacuum check
permutation o_begin o_save s_upsert o_commit vacuum check
permutation s_snapshot o_change s_save s_end vacuum check

# The row is replaced, and the TOAST table vacuumed, before the comparison and during it.
permutation g_before s_save o_change vacuum g_open vacuum check
permutation g_midway s_save o_change vacuum g_open vacuum check
permutation g_midway s_save o_save vacuum g_open vacuum check
permutation g_midway s_save o_delete vacuum g_open vacuum check

# An old snapshot reads chunks that a later version shared, and another then deleted.
permutation s_snapshot o_save o_change vacuum s_read s_end vacuum check

# As on heap, only a key that is written back waits for a foreign key's lock.
permutation o_begin o_share s_save s_key o_commit check
