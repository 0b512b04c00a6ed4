# A BRIN summary takes in a version whose update then aborts, which cuts it off from its chain.

setup
{
	CREATE FUNCTION held(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	DECLARE
		call int := nullif(current_setting('test.call', true), '')::int + 1;
	BEGIN
		PERFORM set_config('test.call', call::text, false), pg_advisory_xact_lock_shared(call)
		WHERE call IS NOT NULL;
		RETURN k;
	END $$;
	CREATE TABLE t (k int, v int) USING thermos WITH (autovacuum_enabled = off);
	INSERT INTO t VALUES (1, 0);
	CREATE INDEX t_k ON t USING brin (held(k));
	SELECT brin_desummarize_range('t_k', 0);
}

teardown
{
	DROP TABLE t;
	DROP FUNCTION held;
}

# The summary's nth call of the function waits for lock n.  The second is for the new version.
session gate
step hold		{ SELECT FROM pg_advisory_lock(2); }
step free		{ SELECT FROM pg_advisory_unlock_all(); }

session writer
step update		{ BEGIN; UPDATE t SET v = v + 1; }
# The read leaves the hint that breaks the chain.
step abort		{ ROLLBACK; SELECT v FROM t; }

session summary
setup			{ SET test.call = 0; }
step summarize	{ SELECT brin_summarize_new_values('t_k'); }
teardown		{ RESET test.call; }

permutation hold update summarize abort free
