# A Citus cluster's tables are converted, rebalanced, checked and reverted under load,
# and keep the answers of a heap table.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosProgram qw(gives);
use ThermosTest qw(:all);

my ($shared) = run_command([ 'pg_config', '--sharedir' ]);
plan skip_all => 'needs Citus in this installation' if !-e "$shared/extension/citus.control";

my ($coordinator, @workers) = map {
	new_node(
		$_,
		allows_streaming => 'logical',
		conf => [
			q{shared_preload_libraries = 'citus, thermos'}, 'citus.enable_statistics_collection = off',
			q{citus.node_conninfo = 'sslmode=prefer'}, 'citus.shard_count = 4',
			'max_connections = 60', 'shared_buffers = 16MB' ])
} qw(coordinator first second);

sub sql { my ($sql) = @_; return $coordinator->safe_psql('postgres', $sql); }

sub address
{
	my ($node) = @_;

	return sprintf q{'%s', %d}, $node->host, $node->port;
}

# The distinct answers of a table's shards, each of which the query knows as c.
sub on_shards
{
	my ($table, $expression) = @_;

	return sql(<<"SQL");
SELECT string_agg(DISTINCT result, ' ' ORDER BY result) FROM run_command_on_placements('$table',
	\$\$SELECT $expression FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE c.oid = %L::regclass\$\$)
SQL
}

sub wait_for_warm_updates
{
	my ($worker) = @_;

	return wait_until($worker,
		'SET citus.override_table_visibility = off; SELECT sum(warm_updates) > 100 FROM pg_stat_thermos');
}

sub agrees_with_heap
{
	my ($name) = @_;
	my $query = q{SELECT md5(string_agg(concat(id, ':', price), ',' ORDER BY id)) FROM %s WHERE price >= 0};
	my $expected = sprintf $query, 'twin';
	my $got = sprintf $query, 'orders';

	# Without writers in between, since Citus has no snapshot that spans its nodes.
	return is(
		sql(<<"SQL"), 't', $name);
SET citus.propagate_set_commands = local;
BEGIN;
LOCK twin;
SET LOCAL enable_seqscan = off;
SELECT ($got) = ($expected);
COMMIT
SQL
}

for my $node ($coordinator, @workers)
{
	$node->append_conf('postgresql.conf', sprintf q{citus.local_hostname = '%s'}, $node->host);
	$node->reload;
	$node->safe_psql('postgres', 'CREATE EXTENSION citus');
}
sql(sprintf <<'SQL', address($coordinator), address($workers[0]));
SELECT citus_set_coordinator_host(%s);
SELECT citus_add_node(%s);
CREATE TABLE orders (id int PRIMARY KEY, price int, customer int) WITH (fillfactor = 50);
CREATE INDEX ON orders (price);
CREATE INDEX ON orders (customer);
SELECT create_distributed_table('orders', 'id');
INSERT INTO orders SELECT g, g, g FROM generate_series(1, 2000) g;
CREATE TABLE twin (LIKE orders INCLUDING ALL);
INSERT INTO twin TABLE orders;

CREATE TABLE "50%%'s" (code int PRIMARY KEY);
SELECT create_reference_table('"50%%''s"');
CREATE TABLE events (id int, day int) PARTITION BY LIST (day);
CREATE TABLE today PARTITION OF events DEFAULT;
SELECT create_distributed_table('events', 'id');
SQL
my $files = on_shards('orders', 'relfilenode');

my (undef, undef, $error) = $coordinator->psql('postgres', q{SELECT thermos_convert('orders')});
like($error, qr/cannot convert "orders" before its shards/, 'the function refuses, and says what to run');
(undef, undef, $error) = $coordinator->psql('postgres', q{SELECT thermos_check('orders')});
like($error, qr/WARNING:  skipping the shards/, 'and the check warns');

sql(<<'SQL');
CREATE TABLE born (id int) USING thermos;
CREATE TABLE by_hand (id int);
CREATE TABLE rewritten (id int);
SELECT create_distributed_table(name::regclass, 'id') FROM unnest('{born,by_hand,rewritten}'::text[]) name;
SELECT * FROM run_command_on_placements('by_hand', 'SELECT public.thermos_convert(%L::pg_catalog.regclass)');
SELECT thermos_convert('by_hand');
ALTER TABLE rewritten SET ACCESS METHOD thermos;
SQL
is(on_shards($_, 'amname'), 'thermos', "the table $_ has thermos shards") for qw(born by_hand rewritten);
is($workers[0]->safe_psql('postgres', q{SET citus.override_table_visibility = off; SELECT count(*) FROM pg_stat_thermos WHERE relname ~ '^born_'}),
	4, q{a worker's view shows them});
sql('DROP TABLE born, by_hand, rewritten');

my $reader = new_session($coordinator);
$reader->query_safe('BEGIN; SELECT FROM orders WHERE id = 1');
gives($coordinator, [qw(convert -t orders --lock-timeout=100ms --retries=0)],
	3, qr/public.orders: shard \d+ on .*lock timeout/, q{the lock timeout holds on a shard's server});
is(on_shards('orders', 'amname'), 'heap thermos', 'the other shards are converted');
$reader->query_safe('COMMIT');
$reader->quit;
gives($coordinator, [qw(revert -t orders)], 0, qr/^reverted: 1$/m, 'a revert finds those');
is(on_shards('orders', 'amname'), 'heap', 'and reverts them');

my $script = $coordinator->basedir . '/updates.sql';
append_to_file($script, <<'SQL');
\set id random(1, 2000)
\set price random(1, 100000)
BEGIN;
UPDATE twin SET price = :price WHERE id = :id;
UPDATE orders SET price = :price WHERE id = :id;
COMMIT;
SELECT 1 / count(*) FROM go_on;
SQL
sql('CREATE TABLE go_on AS SELECT 1');
my $writers = IPC::Run::start([ qw(pgbench -n -c 2 -R 200 -T 600 --random-seed=1 -f), $script, $coordinator->connstr('postgres') ],
	'>', \my $report, '2>', \my $complaints);

gives($coordinator, [qw(convert -T twin -T go_on)], 0, qr/^converted: [34]$/m, 'the cluster is converted under load');
is(on_shards($_, 'amname'), 'thermos', "the shards of $_ too") for 'orders', 'today', q{"50%''s"};
is(on_shards('orders', 'relfilenode'), $files, 'with no rewrite');
wait_for_warm_updates($workers[0]);
agrees_with_heap(q{WARM updates on the shards give heap's answer});

sql('SELECT citus_add_node(' . address($workers[1]) . ')');
sql(q{SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count', shard_transfer_mode => 'force_logical')});
is(sql(q{SELECT count(DISTINCT nodeport) FROM citus_shards WHERE table_name = 'orders'::regclass}), 2, 'shards are moved under load');
is(on_shards('orders', 'amname'), 'thermos', 'and stay thermos');
wait_for_warm_updates($workers[1]);
agrees_with_heap('they lost no update');
gives($coordinator, ['check'], 0, qr/public.orders: sound/, 'and are sound');

$files = on_shards('orders', 'relfilenode');
gives($coordinator, ['revert'], 0, qr/^reverted: [34]$/m, 'the cluster is reverted under load');
is(on_shards('orders', 'relfilenode'), $files, 'with no rewrite');
sql('DELETE FROM go_on');
$writers->finish;
is(scalar(grep { /ERROR/ && !/division by zero/ } split /\n/, $complaints), 0,
	'the writers saw no error but the one that ends them');
agrees_with_heap('heap finds no stale entry');

# An index that no longer fits its definition, on one shard's server.
$workers[1]->safe_psql('postgres', <<'SQL');
SET citus.override_table_visibility = off;
UPDATE pg_index SET indkey = '3' WHERE indexrelid = (SELECT min(oid) FROM pg_class WHERE relname ~ '^orders_price_idx_');
SQL
gives($coordinator, [qw(check -t orders)], 2, qr/^public.orders: shard \d+ on .*orders_price_idx/m, 'damage in a shard is found');

# Shards that were moved away are dropped later.
sql('CALL citus_cleanup_orphaned_resources()');
sql('DROP EXTENSION thermos');
is($_->safe_psql('postgres', q{SELECT count(*) FROM pg_am WHERE amname = 'thermos'}), 0, 'the extension leaves a worker too')
  for @workers;

done_testing();
