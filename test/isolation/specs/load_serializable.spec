# A load conflicts with a SERIALIZABLE transaction that has read its table.

setup
{
	CREATE TABLE t (id int) USING thermos;
	CREATE TABLE other (id int) USING heap;
}
teardown { DROP TABLE t, other; }

session loader
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step read_other { SELECT count(*) FROM other; }
step copy { COPY t FROM PROGRAM 'seq 100'; }
step insert { INSERT INTO t SELECT generate_series(1, 100); }
step reload { TRUNCATE t; INSERT INTO t SELECT generate_series(1, 100); }
step commit_load { COMMIT; }

session reader
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step begin_reading { SELECT; }
step read { SELECT count(*) FROM t; }
step write_other { INSERT INTO other VALUES (1); }
step commit_other { COMMIT; }

permutation read_other read write_other copy commit_load commit_other
permutation read_other read write_other insert commit_load commit_other
permutation read_other copy read write_other commit_load commit_other

# The reader passes over rows that were born frozen (B6).
permutation read_other begin_reading reload commit_load read write_other commit_other
