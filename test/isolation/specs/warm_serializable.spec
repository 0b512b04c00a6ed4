# Under SERIALIZABLE a scan conflicts with the writers that it would on heap: no fewer,
# and none through a stale entry.  With USING heap the output is the same.

setup
{
    CREATE TABLE t (id int PRIMARY KEY, k int, v int) USING thermos
        WITH (fillfactor = 30, autovacuum_enabled = off);
    CREATE INDEX ON t (k);
    INSERT INTO t VALUES (1, 1, 0), (2, 2, 0);
    CREATE TABLE other (n int);
}

teardown { DROP TABLE t, other; }

session a
setup { SET enable_seqscan = off; }
step a_by_index { SET enable_indexscan = on; SET enable_bitmapscan = off; }
step a_by_bitmap { SET enable_indexscan = off; SET enable_bitmapscan = on; }
step a_begin { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step a_read_2 { SELECT id, v FROM t WHERE k = 2; }
step a_read_5 { SELECT id, v FROM t WHERE k = 5; }
step a_write_1 { UPDATE t SET v = 1 WHERE id = 1; }
step a_write_other { INSERT INTO other VALUES (1); }
step a_commit { COMMIT; }

session b
setup { SET enable_seqscan = off; }
step b_by_index { SET enable_indexscan = on; SET enable_bitmapscan = off; }
step b_by_bitmap { SET enable_indexscan = off; SET enable_bitmapscan = on; }
step b_begin { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_read_1 { SELECT id, v FROM t WHERE k = 1; }
step b_read_other { SELECT n FROM other; }
step b_give_5 { UPDATE t SET k = 5 WHERE id = 1; }
step b_write_2 { UPDATE t SET v = 1 WHERE id = 2; }
step b_commit { COMMIT; }

session plain
step touch { UPDATE t SET v = 7 WHERE id = 1; }
step move_keys { UPDATE t SET k = k + 10; }
step visit_5 { UPDATE t SET k = 5 WHERE id = 1; UPDATE t SET k = 1 WHERE id = 1; }
step leave_2 { UPDATE t SET k = 3 WHERE id = 2; UPDATE t SET k = 2 WHERE id = 2; }

# The writer of the key that a reader missed is two versions past the one that it sees.
permutation a_by_index a_begin touch b_begin b_read_other b_give_5 a_read_5 a_write_other b_commit a_commit
permutation a_by_bitmap a_begin touch b_begin b_read_other b_give_5 a_read_5 a_write_other b_commit a_commit

# The key comes after the read: in a new entry, or in one that is there already.
permutation a_by_index a_begin a_read_5 b_begin b_read_other b_give_5 a_write_other b_commit a_commit
permutation visit_5 a_by_bitmap a_begin a_read_5 b_begin b_read_other b_give_5 a_write_other b_commit a_commit

# A marked version that was returned is locked.
permutation leave_2 a_by_index a_begin a_read_2 b_begin b_read_other b_write_2 a_write_other b_commit a_commit
permutation leave_2 a_by_bitmap a_begin a_read_2 b_begin b_read_other b_write_2 a_write_other b_commit a_commit

# One that was reached through a stale entry is not, so both commit.
permutation move_keys a_by_index b_by_index a_begin b_begin a_read_2 b_read_1 a_write_1 b_write_2 a_commit b_commit
permutation move_keys a_by_bitmap b_by_bitmap a_begin b_begin a_read_2 b_read_1 a_write_1 b_write_2 a_commit b_commit
