# After splits the sweep can see a leaf twice.  An entry that it deletes on the first visit,
# and that a writer then inserts anew, must outlive the second (W10).
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node);

my $node = new_warm_node('main', preload => 1, conf => ['thermos.settle = off']);
my ($vacuum, $other, $reader) = map { new_session($node) } 1 .. 3;

# Rows 370 and 1200 have stale entries, on the second leaf and the fourth.
$other->query_safe(<<'SQL');
CREATE TABLE t (id int PRIMARY KEY, k int) USING thermos WITH (fillfactor = 45, autovacuum_enabled = off);
INSERT INTO t SELECT i, i * 1000 FROM generate_series(1, 2000) i;
CREATE INDEX t_k ON t (k);
UPDATE t SET k = k + 5000000 WHERE id IN (370, 1200);
SQL
$reader->query_safe('SET enable_seqscan = off; SET enable_bitmapscan = off');

sub pin_fourth_leaf
{
	return $reader->query_safe('BEGIN; DECLARE c CURSOR FOR SELECT k FROM t WHERE k >= 1250000 ORDER BY k; FETCH c');
}

sub wait_for_vacuum
{
	return wait_until($other, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'BufferPin'});
}

my $hold = hold_event($node, 'sweep-after-verdicts');
pin_fourth_leaf();
$vacuum->query_safe(q{SET thermos.stop_at = 'sweep-after-verdicts'});
start_query($vacuum, 'VACUUM (INDEX_CLEANUP on, PARALLEL 0) t');
wait_for_vacuum();

# The second leaf splits, and then the first, whose new half leads the sweep back to it.
$other->query_safe('INSERT INTO t SELECT 3000 + i, 700000 + i FROM generate_series(1, 100) i');
$other->query_safe('INSERT INTO t SELECT 4000 + i, 100000 + i FROM generate_series(1, 100) i');
$reader->query_safe('COMMIT');

wait_at_event($hold);
pin_fourth_leaf();
release_event($hold);
wait_for_vacuum();
$other->query_safe('UPDATE t SET k = 370000 WHERE id = 370');
$reader->query_safe('COMMIT');
scalar finish_query($vacuum);

is($other->query_safe('SELECT k FROM t WHERE id = 370'), 370000, 'the row has its old key');
is($reader->query_safe('SELECT id FROM t WHERE k = 370000'), 370, 'and is found by it');
is_sound($other, 't');

$_->quit for $vacuum, $other, $reader;
done_testing();
