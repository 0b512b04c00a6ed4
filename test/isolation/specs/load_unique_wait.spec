# Two loads of overlapping keys: the second waits for the first's fate.

setup { CREATE TABLE t (id int PRIMARY KEY) USING thermos; }
teardown { DROP TABLE t; }

session first
setup { BEGIN; }
step load { INSERT INTO t SELECT generate_series(1, 1000); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session second
step insert { INSERT INTO t SELECT generate_series(1500, 501, -1); }
step copy { COPY t FROM PROGRAM 'seq 1500 -1 501'; }
step count { SELECT count(*), min(id), max(id), (SELECT count(*) FROM thermos_check('t')) AS faults FROM t; }

permutation load insert commit count
permutation load insert rollback count
permutation load copy commit count
permutation load copy rollback count
