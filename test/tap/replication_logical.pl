# Logical replication from thermos to heap, from heap to thermos, and between two
# thermos tables.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use TwinWorkload;

plan skip_all => 'runs only with THERMOS_FULL' if !$ENV{THERMOS_FULL};

my @tables = qw(updated appended reloaded);
my $publisher = new_node('publisher', allows_streaming => 'logical', conf => ['shared_buffers = 8MB']);
my $workload = TwinWorkload->new($publisher);

# The first copy reads suspect chains.
$workload->run($publisher, 20);
$publisher->safe_psql('postgres', 'CREATE PUBLICATION everything FOR ALL TABLES');

sub subscribe
{
	my ($name, @methods) = @_;
	my $subscriber =
	  new_node($name, preload => 1, conf => [ 'wal_level = replica', 'wal_retrieve_retry_interval = 50ms' ]);
	my $source = $publisher->connstr . ' dbname=postgres';

	$subscriber->safe_psql('postgres',
		TwinWorkload::schema(@methods) . "CREATE SUBSCRIPTION $name CONNECTION '$source' PUBLICATION everything");
	$subscriber->wait_for_subscription_sync($publisher, $name);
	return $subscriber;
}

my $alike = subscribe('alike', qw(thermos heap));
my $crossed = subscribe('crossed', qw(heap thermos));

$workload->run($publisher, 40);

# Without a key to go by, the subscriber compares whole rows, or uses any btree.
$publisher->safe_psql('postgres', TwinWorkload::on_twins(<<'SQL'));
ALTER TABLE updated@ REPLICA IDENTITY FULL;
UPDATE updated@ SET a = a + 1 WHERE id <= 10;
UPDATE updated@ SET a = a - 1 WHERE id <= 20;
SQL

for my $case ([ $alike, q{} ], [ $crossed, '_twin' ])
{
	my ($subscriber, $suffix) = @{$case};
	my $name = $subscriber->name;

	$publisher->wait_for_catchup($name);
	is(TwinWorkload::contents($subscriber, @tables), TwinWorkload::contents($publisher, @tables),
		"$name has the publisher's rows");
	$workload->is_intact($subscriber, "$name is intact", thermos_suffix => $suffix);
	cmp_ok(
		$subscriber->safe_psql(
			'postgres',
			"SELECT count(*) FROM generate_series(0, 3) b, heap_page_items(get_raw_page('updated$suffix', b))"
			  . ' WHERE t_infomask2 & 2048 <> 0'),
		'>', 0,
		"$name applied WARM updates");
}

done_testing();
