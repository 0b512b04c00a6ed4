# Hash partitions on two servers behind postgres_fdw, and a read replica of one.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosOrders qw(:all);
use ThermosTest qw(:all);

plan skip_all => 'THERMOS_FULL is not set' if !$ENV{THERMOS_FULL};

# Every update is to be WARM, and a page that the background writer has pinned is not pruned.
my @shards = map { new_node("shard$_", allows_streaming => 1, conf => ['bgwriter_lru_maxpages = 0']) } 0, 1;
my $replica = new_standby($shards[0], 'replica');
my $coordinator = new_node('coordinator');

sub sql { my ($sql) = @_; return $coordinator->safe_psql('postgres', $sql); }

sql(<<'SQL');
CREATE EXTENSION postgres_fdw;
CREATE TABLE orders (id int, price int, customer int, email text) PARTITION BY HASH (id);
SQL
for my $number (0, 1)
{
	my $shard = $shards[$number];

	$shard->safe_psql('postgres', create_orders() . 'TRUNCATE orders');
	sql(<<"SQL");
CREATE SERVER shard$number FOREIGN DATA WRAPPER postgres_fdw
OPTIONS (host '@{[ $shard->host ]}', port '@{[ $shard->port ]}', dbname 'postgres',
         batch_size '1000', async_capable 'true');
CREATE USER MAPPING FOR CURRENT_USER SERVER shard$number;
CREATE FOREIGN TABLE orders_$number PARTITION OF orders
FOR VALUES WITH (MODULUS 2, REMAINDER $number) SERVER shard$number OPTIONS (table_name 'orders');
SQL
}

# The second update cannot be sent whole, so it finds each row by its ctid.
sql(q{INSERT INTO orders SELECT g, g, g % 50, 'Buyer' || g FROM generate_series(1, 1000) g});
sql(update_orders());
sql('UPDATE orders SET price = price + 7 WHERE random() < 2');
is( sql('SELECT id, price FROM orders WHERE price BETWEEN 100 AND 300 ORDER BY id'),
	join("\n", map { "$_|" . ($_ + 14) } 86 .. 286),
	'the coordinator finds each row once');

my $warm = 0;
$warm += $_->safe_psql('postgres', 'SELECT warm_updates FROM pg_stat_thermos') for @shards;
is($warm, 2000, 'every update was WARM on its shard');

$shards[0]->wait_for_catchup($replica);
has_orders($replica, orders_of($shards[0]), 'the replica agrees with its shard');

sql("ALTER SERVER shard0 OPTIONS (SET port '@{[ $replica->port ]}')");
is(sql('SELECT count(*), sum(price - id) FROM orders WHERE price > 0'),
	'1000|14000', 'and can stand in for it');

# What the replica receives for the same updates, once the chains are suspect.
sub shipped_by
{
	my ($sql) = @_;
	my $received = 'SELECT pg_last_wal_replay_lsn() - \'0/0\'';
	my @positions;

	for my $step ($sql, update_orders())
	{
		$shards[0]->safe_psql('postgres', $step);
		$shards[0]->wait_for_catchup($replica);
		push @positions, $replica->safe_psql('postgres', $received);
	}
	return $positions[1] - $positions[0];
}

my $setup = 'WITH (fillfactor = 25)';
my $heap = shipped_by('DROP TABLE orders;' . create_orders("USING heap $setup") . update_orders());
my $thermos = shipped_by('DROP TABLE orders;' . create_orders("USING thermos $setup") . update_orders());
cmp_ok($thermos, '<', $heap / 2, "with four indexes it receives $thermos bytes, not $heap");

done_testing();
