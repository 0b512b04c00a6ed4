# A process that did not build a parallel scan's bitmap computes the keys, once.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $node = new_node(
	'workers',
	conf => [
		(map { "enable_$_ = off" } qw(seqscan indexscan)),
		map { "$_ = 0" }
		  qw(parallel_setup_cost parallel_tuple_cost min_parallel_table_scan_size min_parallel_index_scan_size)
	]);
my ($reader, $gate) = map { new_session($node) } 1 .. 2;

$gate->query_safe(<<'SQL');
CREATE FUNCTION noisy(int) RETURNS int STABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
BEGIN
	RAISE NOTICE 'computed in %', pg_backend_pid();
	RETURN $1;
END $$;
CREATE FUNCTION let_through(int) RETURNS bool PARALLEL SAFE LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_advisory_xact_lock_shared(1);
	RETURN true;
END $$;
CREATE TABLE t (id int PRIMARY KEY, k int) USING thermos WITH (fillfactor = 30, parallel_workers = 2);
CREATE INDEX ON t (k);
INSERT INTO t SELECT i, i FROM generate_series(1, 2000) i;
ANALYZE t;
UPDATE t SET k = k + 1;
-- Unmarked rows, where even a worker that drops all the others comes to wait.
INSERT INTO t SELECT -i, 500 FROM generate_series(1, 200) i;
SQL
$reader->query_safe('SET parallel_leader_participation = off');

for my $condition ('k <= noisy(1000)', 'k = ANY (ARRAY[noisy(2)] || ARRAY(SELECT generate_series(3, 1000)))')
{
	# Each worker waits at the first row that it keeps, so both have some to test.
	$gate->query_safe('SELECT pg_advisory_lock(1)');
	start_query($reader, "SELECT count(*), sum(id) FROM t WHERE $condition AND let_through(id)");
	wait_until($gate, 'SELECT count(*) = 2 FROM pg_locks WHERE NOT granted');
	$gate->query_safe('SELECT pg_advisory_unlock(1)');

	my ($rows, $notices) = finish_query($reader);
	my $leader = $reader->query_safe('SELECT pg_backend_pid()');
	my %calls;

	$calls{$_}++ for $notices =~ /computed in (\d+)/g;
	delete $calls{$leader};
	is($rows, '1199|479400', "the rows of $condition");
	is_deeply([ values %calls ], [ 1, 1 ], 'each worker computes the key once');
}

# The builder stops at the first input of the AND, which is empty.
$gate->query_safe('CREATE INDEX ON t ((k % 50)); CREATE INDEX ON t ((k % 70)); ANALYZE t; SELECT pg_advisory_lock(1)');
my $query = <<'SQL';
SELECT count(*) FROM t
WHERE (k % 70 = (SELECT NULL::int) AND k % 50 = 10 / (SELECT 0) OR k < 600) AND let_through(id)
SQL
like($gate->query_safe("EXPLAIN $query"), qr/BitmapAnd/, 'two indexes are combined');
start_query($reader, $query);
wait_until($gate, <<'SQL');
SELECT count(*) = 2 OR bool_or(state = 'idle') FROM pg_stat_activity
WHERE query LIKE '%10 / (%' AND (state = 'idle' OR wait_event = 'advisory') AND pid <> pg_backend_pid()
SQL
$gate->query_safe('SELECT pg_advisory_unlock(1)');
is(join(q{}, finish_query($reader)), 798, 'nor does a worker compute the key of the second');

$_->quit for $reader, $gate;
done_testing;
