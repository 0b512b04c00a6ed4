# wal2json gives the same changes for a thermos table as for heap.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosOrders qw(:all);
use ThermosTest qw(:all);

plan skip_all => 'THERMOS_TOOLS is not set' if !$ENV{THERMOS_TOOLS};

my $node = new_node('wal2json', allows_streaming => 'logical');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

sub changes_with
{
	my ($method) = @_;

	sql('DROP TABLE IF EXISTS orders, copied');
	sql(create_orders("USING $method WITH (fillfactor = 40)") . update_orders() . <<"SQL");
VACUUM orders;
ALTER TABLE orders REPLICA IDENTITY FULL;
UPDATE orders SET customer = 0 WHERE id <= 10;
DELETE FROM orders WHERE id = 5;
ALTER TABLE orders ADD body text, ALTER body SET STORAGE external;
UPDATE orders SET body = repeat('x', 5000) WHERE id = 1;
ALTER TABLE orders REPLICA IDENTITY DEFAULT;
UPDATE orders SET body = body || '' WHERE id = 1;
CREATE TABLE copied USING $method AS SELECT * FROM orders ORDER BY id;
SQL
	return [
		sort grep { !/"action":"[BC]"/ } split /\n/,
		sql(q{SELECT data FROM pg_logical_slot_get_changes('s', NULL, NULL, 'format-version', '2')})
	];
}

sql(q{SELECT pg_create_logical_replication_slot('s', 'wal2json')});
my $heap = changes_with('heap');
is(scalar @{$heap}, 3012, 'heap gives a change for each row written');
is_deeply(changes_with('thermos'), $heap, 'thermos gives the same');
cmp_ok(sql(q{SELECT warm_updates FROM pg_stat_thermos WHERE relname = 'orders'}),
	'>=', 1000, 'with WARM updates among them');

done_testing();
