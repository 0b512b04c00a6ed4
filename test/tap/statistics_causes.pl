# pg_stat_thermos and the autovacuum log tell of old snapshots, stale entries and
# frozen pages.  Each session ends at once, and its counts must outlast it.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosOrders qw(:all);
use ThermosTest qw(:all);

my $node = new_node('causes', conf => [ 'autovacuum_naptime = 1', 'log_autovacuum_min_duration = 0' ]);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

sub counts
{
	my ($table, $columns) = @_;

	return sql("SELECT $columns FROM pg_stat_thermos WHERE relname = '$table'");
}

my $pages = q{pg_relation_size(relid) / current_setting('block_size')::int};

sql('CREATE TABLE loaded USING thermos AS SELECT generate_series(1, 2000) AS id');
is(counts('loaded', "pages_born_frozen, $pages"), '9|9', 'pages born frozen');
sql('CREATE TABLE filled (id int) USING thermos; INSERT INTO filled TABLE loaded; VACUUM FREEZE filled');
is(counts('filled', 'pages_born_frozen, pages_frozen_by_vacuum'), '0|9', 'pages frozen by vacuum');

# Entries that a snapshot needs are met, and stay.
sql(create_orders());
my $old = new_session($node);
$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql(update_orders());
sql('SET enable_seqscan = off; SET enable_bitmapscan = off; SELECT * FROM orders WHERE price > 0');
is(counts('orders', 'warm_updates, entries_avoided, stale_entries_met, stale_entries_removed'),
	'1000|3000|1000|0', 'stale entries met');

sql('UPDATE orders SET price = price + 1 WHERE id = 1;' x 100);
is( counts('orders', 'ordinary_updates > 0, ordinary_updates - not_warm_old_snapshot'),
	't|0', 'updates that an old snapshot made ordinary');
$old->query_safe('COMMIT');
$old->quit;

sql('VACUUM orders; SELECT pg_stat_thermos_reset();' . update_orders());
sql('ALTER SYSTEM SET autovacuum = on; SELECT pg_reload_conf()');
wait_until($node, q{SELECT autovacuum_count > 0 FROM pg_stat_user_tables WHERE relname = 'orders'});
wait_until($node, q{SELECT chains_certified = 1000 FROM pg_stat_thermos WHERE relname = 'orders'});
is(counts('orders', 'stale_entries_removed'), 1000, 'stale entries removed');
ok( $node->log_contains(
		qr/automatic vacuum of table "postgres.public.orders".*\n.*\n.*\n\s*chains: \d+ certified/),
	'the autovacuum log tells of the chains');

done_testing();
