# A row that comes and dies between a vacuum's rounds leaves no entry in an index of any kind.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(while_stopped);

my $node = new_node('main');
my ($vacuum, $other) = map { new_session($node) } 1 .. 2;

# PostgreSQL 15 and 16 need 175,000 dead items to fill the least memory they allow.
my ($memory, $rows) = $node->pg_version >= 17 ? ('64kB', 150_000) : ('1MB', 200_000);
$other->query_safe('CREATE EXTENSION bloom; SET enable_seqscan = off');
$vacuum->query_safe('SET min_parallel_index_scan_size = 0');

my %searches = (
	gin => [ tags => q{@> '{666}'} ],
	gist => [ place => q{~= '(666,666)'} ],
	spgist => [ spot => q{~= '(666,666)'} ],
	hash => [ a => '= 666' ],
	bloom => [ b => '= 666' ],
	btree => [ c => '= 666' ]);

sub row_of
{
	my ($n) = @_;

	return "0, ARRAY[$n], point($n, $n), point($n, $n), $n, $n, $n";
}

for my $workers (0, 1)
{
	# From 17 on, a shared set of dead items starts out so large that each page makes a round.
	my $count = $workers && $memory eq '64kB' ? 1000 : $rows;

	# Only the last page has rows with entries, and room for more.
	$other->query_safe(<<"SQL");
SET client_min_messages = warning;
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int, tags int[], place point, spot point, a int, b int, c int) USING thermos;
INSERT INTO t SELECT generate_series(1, $count);
INSERT INTO t VALUES (@{[ row_of(1) ]});
SQL
	$other->query_safe("CREATE INDEX t_$_ ON t USING $_ ($searches{$_}[0]) WHERE $searches{$_}[0] IS NOT NULL")
	  for sort keys %searches;
	$other->query_safe('DELETE FROM t WHERE id > 0');
	$vacuum->query_safe("SET maintenance_work_mem = '$memory'");

	my (undef, $said) = while_stopped(
		$node, $vacuum,
		'vacuum-after-indexes',
		"VACUUM (VERBOSE, PARALLEL $workers, TRUNCATE off) t",
		sub { $other->query_safe('BEGIN; INSERT INTO t VALUES (' . row_of(666) . '); ROLLBACK') });

	like($said, qr/index scans: (?![01]\n)/, "several rounds with $workers workers");
	is(scalar(() = $said =~ /launched 1 parallel vacuum worker for index vacuuming/g) > 1,
		$workers > 0, 'which serve in each');
	like($said, qr/ @{[ $count + 1 ]} dead item identifiers removed/, 'a later round frees the aborted row');

	# The scan's own count of entries, as a recheck or an unused line pointer would hide one.
	$other->query_safe('SET enable_indexscan = off');
	for my $kind (sort keys %searches)
	{
		like(
			$other->query_safe("EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) SELECT FROM t WHERE @{ $searches{$kind} }"),
			qr/Bitmap Index Scan on t_$kind [(]actual rows=0(?:[.]00)? /,
			"and $kind has no entry for it");
	}
}

$_->quit for $vacuum, $other;
done_testing();
