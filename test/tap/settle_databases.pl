# One settle worker serves all databases in turn, and leaves the other slots to queries (F4).
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

# With checksums, pages are settled even after the checkpoint that DROP DATABASE makes.
my $node = new_node(
	'main',
	checksums => 1,
	preload => 1,
	conf => [
		q{thermos.settle_delay = '1h'}, 'max_worker_processes = 8',
		'max_parallel_workers_per_gather = 6'
	]);
my @databases = map { "shop$_" } 1 .. 4;
my $workers = q{FROM pg_stat_activity WHERE backend_type = 'thermos settle worker'};

sub sql { my ($text, $database) = @_; return $node->safe_psql($database // 'postgres', $text) }

sql('CREATE TABLE t (id int) USING thermos');
sql('CREATE TABLE wide USING heap WITH (parallel_workers = 6) AS SELECT generate_series(1, 1000)');
sql("CREATE DATABASE $_ TEMPLATE postgres", 'template1') for @databases;
sql('INSERT INTO t VALUES (1)', $_) for @databases;

# No job is due for an hour, so a worker that waited for its own would stay in the first.
wait_until($node, "SELECT count(*) > 0 $workers AND datname <> 'shop1'");

my ($launched) = sql(<<'SQL') =~ /Workers Launched: (\d+)/;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
EXPLAIN ANALYZE SELECT count(*) FROM wide;
SQL
cmp_ok($launched, '>=', 5, 'a parallel query has at most one worker fewer');

sql('DROP DATABASE ' . pop @databases);
$node->append_conf('postgresql.conf', 'thermos.settle_delay = 0');
$node->reload;
for my $database (@databases)
{
	ok($node->poll_query_until($database, q{SELECT pages_settled = 1 FROM pg_stat_thermos}),
		"$database is settled, also after an unfinished turn");
}

done_testing();
