# thermos_advise waits for no DDL on the tables and indexes that it describes, and
# describes them as they are now, whatever its snapshot.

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
	DROP TABLE t;
	DROP FUNCTION IF EXISTS half;
}

session ddl
setup { SET client_min_messages = warning; }
step reindex { BEGIN; REINDEX TABLE t; }
step convert { BEGIN; SELECT thermos_convert('t'); }
step lock_table { BEGIN; LOCK TABLE t; }
step drop_index { BEGIN; DROP FUNCTION half CASCADE; }
step commit { COMMIT; }

session advisor
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step advise { SELECT relation, entries_avoidable, obstacles FROM thermos_advise(); }
step finish { COMMIT; }

permutation reindex advise commit
permutation convert advise commit lock_table advise commit
permutation snapshot drop_index advise commit advise finish
