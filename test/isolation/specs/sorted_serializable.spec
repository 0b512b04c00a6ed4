# Under SERIALIZABLE, a flush conflicts with those who have read its leaves, and a split hands
# their predicate locks on (S5, S7).  Each permutation is a write skew, which heap refuses too.
# This uses a setting that only a build for tests has, so it is not for installcheck.

setup
{
	CREATE TABLE t (k int) USING thermos;
	CREATE INDEX ON t (k);
	INSERT INTO t VALUES (0);
	CREATE TABLE flag (raised boolean);
}
teardown { DROP TABLE t, flag; }

session reader
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; }
step read { SELECT count(*) FROM t WHERE k = 5000; }
step raise { INSERT INTO flag VALUES (true); COMMIT; }

session writer
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL thermos.hold_after_rows = 0; SELECT count(*) FROM flag; }
step load { INSERT INTO t SELECT generate_series(4901, 5000); }
step commit { COMMIT; }

session bystander
setup { SET thermos.hold_after_rows = 0; }
step split { INSERT INTO t SELECT generate_series(1, 2000); }

permutation read raise load commit
permutation read split raise load commit
