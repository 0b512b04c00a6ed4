# thermos_advise holds no lock on what it describes, and passes over what is dropped
# while it works.

setup
{
	CREATE FUNCTION half(n int) RETURNS int IMMUTABLE RETURN n / 2;
	CREATE TABLE t (id int PRIMARY KEY, a int, b int) WITH (fillfactor = 30);
	CREATE INDEX t_a ON t (a);
	CREATE INDEX t_half ON t (half(b));
	INSERT INTO t SELECT g, g, g FROM generate_series(1, 10) g;
	UPDATE t SET a = -a;
	SELECT pg_stat_force_next_flush();
}

teardown
{
	DROP TABLE IF EXISTS t;
	DROP FUNCTION IF EXISTS half;
}

session ddl
setup { SET client_min_messages = warning; }
step hold_index { SELECT pg_advisory_lock(hashtext('advice-before-index')); }
step hold_table { SELECT pg_advisory_lock(hashtext('advice-before-table')); }
step drop_index { DROP FUNCTION half CASCADE; }
step drop_table { DROP TABLE t; }
step release { SELECT pg_advisory_unlock_all(); }

session advisor
setup { LOAD 'thermos'; SET thermos.stop_at = 'advice-before-index,advice-before-table'; }
step advise { SELECT relation, entries_avoidable FROM thermos_advise(); }

permutation hold_index advise drop_index release
permutation hold_table advise drop_table release
