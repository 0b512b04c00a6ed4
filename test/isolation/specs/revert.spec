# thermos_revert leaves no stale entry, whatever other sessions do meanwhile.

setup
{
	CREATE TABLE t (id int PRIMARY KEY, k int, v int)
	USING thermos WITH (fillfactor = 30, autovacuum_enabled = off);
	CREATE INDEX ON t (k);
	INSERT INTO t VALUES (1, 1, 0), (2, 2, 0);
	CREATE TABLE other (n int) WITH (autovacuum_enabled = off);
	INSERT INTO other VALUES (1);
}

teardown { DROP TABLE t, other; }

session writer
setup { SET enable_seqscan = off; SET enable_bitmapscan = off; }
step w_begin { BEGIN; }
step w_key { UPDATE t SET k = k + 10 WHERE id = 1; }
step w_hot { UPDATE t SET v = v + 1 WHERE id = 1; }
step w_partial { CREATE INDEX ON t (id) WHERE v > 0; }
step w_other { UPDATE other SET n = n + 1; }
step w_commit { COMMIT; }
step w_read { SELECT * FROM t WHERE k > 0; }
step w_method { SELECT amname FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE relname = 't'; }
step w_warm { SELECT warm_updates FROM pg_stat_thermos WHERE relname = 't'; }

session old
setup { SET enable_seqscan = off; SET enable_bitmapscan = off; }
step o_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT n FROM other; }
step o_read { SELECT * FROM t WHERE k > 0; }
step o_partial { SELECT * FROM t WHERE v > 0; }
step o_commit { COMMIT; }

session gate
step g_paused { SELECT pg_advisory_lock(hashtext('revert_paused')); }
step g_vacuumed { SELECT pg_advisory_lock(hashtext('revert_vacuumed')); }
step g_scanned { SELECT pg_advisory_lock(hashtext('vacuum-after-scan')); }
step g_progress { SELECT relid::regclass, heap_blks_total FROM pg_stat_progress_vacuum; }
step g_cancel { SELECT pg_cancel_backend(pid) FROM pg_stat_progress_vacuum; }
step g_open { SELECT pg_advisory_unlock_all(); }

session reverter
setup
{
	LOAD 'thermos';
	SET thermos.stop_at = 'revert_paused,vacuum-after-scan,revert_vacuumed';
	RESET lock_timeout;
}
step r_impatient { SET lock_timeout = '10ms'; }
step r_patient { RESET lock_timeout; }
step r_begin { BEGIN; }
step r_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT n FROM other; }
step r_cursor { DECLARE c CURSOR FOR SELECT n FROM other; }
step r_revert { SELECT thermos_revert('t'); }
step r_in_query { SELECT thermos_revert('t'), (SELECT n FROM other); }
step r_in_function { DO $$ DECLARE r record; BEGIN FOR r IN SELECT thermos_revert('t') LOOP END LOOP; END $$; }
step r_convert { SELECT thermos_convert('t'); }
step r_rollback { ROLLBACK; }

# It waits for a writer, though its own snapshot is older than that update.
permutation w_begin w_key r_revert w_key w_commit w_method w_read

# Readers and writers go on meanwhile, and make no more stale entries.
permutation w_key g_paused r_revert w_key w_warm g_open w_method w_read
permutation w_key g_vacuumed r_revert w_key w_warm w_read g_open w_method w_read

# Its vacuum shows its progress.  A cancel there changes nothing.
permutation w_key g_scanned r_revert(g_cancel) g_progress g_cancel r_patient g_open w_method w_key w_warm w_read

# A row that HOT updates keep suspect does not hold it up.  Its mark is harmless
# afterwards, in heap and in thermos again.
permutation w_key g_paused r_revert w_begin w_hot g_open w_commit w_method w_read
	w_hot r_convert w_read w_key w_read

# A snapshot that needs a stale entry stops it, and WARM updates resume.
permutation o_begin w_key r_impatient r_revert w_method o_read o_commit w_key w_warm

# So does one that sees a row from before it entered a partial index.
permutation w_partial o_begin w_hot r_impatient r_revert w_method o_partial o_commit

# One that is old, but newer than the last WARM update, does not.
permutation w_key o_begin w_other r_revert o_read o_commit w_method

# Its own snapshot is respected wherever it could be used again.
permutation r_snapshot w_key r_revert r_rollback w_method
permutation r_begin r_cursor w_key r_revert r_rollback w_method
permutation w_begin w_key r_in_query w_commit w_method
permutation w_begin w_key r_in_function w_commit w_method

# lock_timeout ends the wait for a writer, and for a reader.
permutation w_begin w_key r_impatient r_revert(*) r_patient w_commit w_method
permutation w_begin w_read r_impatient r_revert(*) r_convert(*) r_patient w_commit w_method
