# Bitmap scans in subplans: one that EvalPlanQual starts again must test a partial index's
# predicate before its key, and one that two partitions share must run at all (W9).  Its
# comparison follows the time zone, since only then is the scan wrapped.

setup
{
	CREATE TABLE t (id int PRIMARY KEY, kind text, v text, at timestamptz DEFAULT now()) USING thermos;
	CREATE INDEX ON t ((v::int)) WHERE kind = 'n';
	CREATE INDEX ON t (at);
	INSERT INTO t VALUES (1, 'n', '5'), (2, 'n', '5');
	UPDATE t SET kind = 's', v = 'abc' WHERE id = 1;
	CREATE TABLE totals (k int, n int) PARTITION BY LIST (k);
	CREATE TABLE five PARTITION OF totals FOR VALUES IN (5);
	CREATE TABLE rest PARTITION OF totals DEFAULT;
	INSERT INTO totals VALUES (5, 0), (6, 0);
}
teardown { DROP TABLE t, totals; }

session first
step change { BEGIN; UPDATE five SET n = 7; }
step commit { COMMIT; }

session second
setup { SET enable_seqscan = off; SET enable_indexscan = off; SET jit = off; }
step recount { UPDATE five SET n = (SELECT count(*) FROM t WHERE kind = 'n' AND v::int = five.k) RETURNING n; }
step shared { SELECT k FROM totals WHERE k > (SELECT count(*) FROM t WHERE at > localtimestamp - k * interval '1 day') ORDER BY k; }

permutation change recount commit
permutation shared
