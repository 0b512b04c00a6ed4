# Others may fill or vacuum the pages that a load has added and not yet locked.

setup { CREATE TABLE t (id int PRIMARY KEY) USING thermos WITH (autovacuum_enabled = off); }
teardown { DROP TABLE t; }

session loader
setup { LOAD 'thermos'; SET thermos.stop_at = 'load-extended'; }
step load { INSERT INTO t SELECT generate_series(1, 2000); }

session other
setup { DO $$ BEGIN PERFORM pg_advisory_lock(hashtext('load-extended')); END $$; }
step vacuum { VACUUM (TRUNCATE off) t; }
step insert { INSERT INTO t SELECT generate_series(2001, 3000); }
step release { DO $$ BEGIN PERFORM pg_advisory_unlock_all(); END $$; }
step count { SELECT count(*), sum(id), (SELECT count(*) FROM thermos_check('t')) AS faults FROM t; }

permutation load insert release(load) count
permutation load vacuum insert release(load) count
