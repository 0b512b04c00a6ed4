# Building indexes and rewriting a table, while a snapshot sees old versions of WARM chains.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node new_table);

my $node = new_warm_node('rebuilds');
my ($oldest, $older, $current) = map { new_session($node) } 1 .. 3;
my $take_snapshot = 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT';

my %condition_for = (
	'(k)' => 'k > 0',
	'(k) INCLUDE (v)' => 'k > 0',
	'((k * 2))' => 'k * 2 > 0',
	'(k) WHERE k <> 2' => 'k <> 2');

for my $index (sort keys %condition_for)
{
	my $query = "SELECT k FROM t WHERE $condition_for{$index}";
	my $partial = $index =~ /WHERE/;

	for my $command (
		'REINDEX INDEX t_k',
		'ALTER TABLE t SET (parallel_workers = 1); REINDEX TABLE t',
		'VACUUM FULL t',
		$partial ? 'CLUSTER t USING t_pkey' : 'SET enable_sort = off; CLUSTER t USING t_k')
	{
		new_table($current, $index);
		$oldest->query_safe($take_snapshot);
		$current->query_safe('UPDATE t SET k = 2 WHERE id = 1; UPDATE t SET k = 11 WHERE id = 2');
		$older->query_safe($take_snapshot);
		$current->query_safe(<<"SQL");
UPDATE t SET k = 1 WHERE id = 1;
UPDATE t SET k = 12 WHERE id = 2;
BEGIN; UPDATE t SET k = 13 WHERE id = 2; ROLLBACK;
$command;
RESET enable_sort;
SQL
		is_by_every_plan($oldest, $query, "1\n10", "$command, on $index: the oldest snapshot");
		is_by_every_plan($older, $query, $partial ? 11 : "2\n11", 'a later one');
		is_by_every_plan($current, $query, "1\n12", 'a new one');
		$_->query_safe('COMMIT') for $oldest, $older;
		is_sound($current, 't');
	}
}

# v changes in HOT and WARM updates before it has an index.
sub table_with_late_index
{
	new_table($current);
	$oldest->query_safe($take_snapshot);
	return $current->query_safe(<<'SQL');
UPDATE t SET v = 1 WHERE id = 1;
UPDATE t SET v = 1, k = 11 WHERE id = 2;
CREATE INDEX t_v ON t (v);
SQL
}

sub oldest_sees_no_change
{
	my ($name) = @_;

	return is(
		$oldest->query_safe(
			q{SELECT FROM prefer('index', true); SELECT id FROM t WHERE v = 0 ORDER BY id; COMMIT}),
		"1\n2", $name);
}

table_with_late_index();
is($current->query_safe(q{SELECT entries('t_v')}), 2, 'a new index has one entry for each chain');
oldest_sees_no_change('and is kept from a snapshot that sees other keys');

table_with_late_index();
$current->query_safe('REINDEX INDEX t_v');
is_by_every_plan($current, 'SELECT id, v FROM t WHERE v >= 0',
	"1|1\n2|1", 'REINDEX gives no second entry to a chain that no scan would recheck');
oldest_sees_no_change('and still keeps the index from that snapshot');

# An index that CLUSTER itself has to mark is too new for it to scan.
table_with_late_index();
$current->query_safe(<<'SQL');
ALTER TABLE t CLUSTER ON t_v;
UPDATE t SET v = 2;
SET enable_sort = off;
CLUSTER t;
RESET enable_sort;
SQL
oldest_sees_no_change('CLUSTER keeps the versions that its index has no entry for');

# The build waits for writers before its first scan and before its second, and lastly for
# snapshots.  An open transaction holds it at each wait, and a row changes there.
for my $command ('CREATE INDEX CONCURRENTLY t_new ON t (k, v)', 'REINDEX INDEX CONCURRENTLY t_k')
{
	my @holders = ($oldest, $older);
	my $builder = new_session($node);
	my $hold = 'BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK t IN ROW EXCLUSIVE MODE; SELECT pg_backend_pid()';

	new_table($current);
	$current->query_safe('UPDATE t SET k = k + 1');
	my $holder = $holders[0]->query_safe($hold);
	start_query($builder, $command);
	for my $wait (1 .. 3)
	{
		wait_until($current,
			"SELECT count(*) > 0 FROM pg_stat_activity WHERE $holder = ANY (pg_blocking_pids(pid))");
		like($current->query_safe(q{SELECT effect('t', 'UPDATE t SET k = k + 1')}),
			qr/new chain/, "$command, wait $wait: no WARM update beside an invalid index");
		$holder = $holders[1]->query_safe($hold) if $wait < 3;
		$holders[0]->query_safe('COMMIT');
		@holders = reverse @holders;
	}
	scalar finish_query($builder);
	$builder->quit;
	like($current->query_safe(q{SELECT effect('t', 'UPDATE t SET k = k + 1')}), qr/same chain/, 'but afterwards');
	is_by_every_plan($current, 'SELECT k FROM t WHERE k > 0', "6\n15", 'and each row is there once');
	is_sound($current, 't');
}

$_->quit for $oldest, $older, $current;
done_testing;
