# Logical decoding and a subscriber get a value that was written back, as they do from heap (T3).
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $publisher = new_node('publisher', allows_streaming => 'logical');
my $subscriber = new_node('subscriber', conf => [ 'wal_level = replica', 'wal_retrieve_retry_interval = 50ms' ]);

sub publish { my ($sql) = @_; return $publisher->safe_psql('postgres', $sql); }

sub create_table
{
	my ($name, $method, $persistence) = @_;

	return 'CREATE ' . ($persistence // q{}) . " TABLE $name (id int PRIMARY KEY, n int, a text) USING $method;"
	  . "ALTER TABLE $name ALTER a SET STORAGE external;";
}

sub fill { my ($name) = @_; return "INSERT INTO $name VALUES (1, 0, repeat('x', 5000));" }
sub save { my ($name) = @_; return "UPDATE $name SET n = n + 1, a = repeat('x', 5000);" }

sub kept
{
	my ($node, $name) = @_;

	return $node->safe_psql('postgres', "SELECT large_values_kept FROM pg_stat_thermos WHERE relname = '$name'");
}

sub changes_with
{
	my ($method) = @_;

	publish(create_table('t', $method) . fill('t') . save('t')
		  . 'UPDATE t SET n = 5; ALTER TABLE t REPLICA IDENTITY FULL;' . save('t') . 'DROP TABLE t');
	return publish(q{SELECT data FROM pg_logical_slot_get_changes('s', NULL, NULL) WHERE data ~ '^table'});
}

publish(q{SELECT pg_create_logical_replication_slot('s', 'test_decoding')});
my $heap = changes_with('heap');
like($heap, qr/UPDATE: id\S+ n\S+:1 a\S+'x{5000}'/, 'heap gives the value that was written back');
ok(changes_with('thermos') eq $heap, 'thermos gives the same changes');

publish(create_table('scratch', 'thermos', 'UNLOGGED') . fill('scratch') . save('scratch'));
is(kept($publisher, 'scratch'), 1, 'a table that is not decoded keeps its values');

publish(create_table('t', 'thermos') . 'CREATE PUBLICATION p FOR TABLE t');
my $source = $publisher->connstr . ' dbname=postgres';
$subscriber->safe_psql('postgres',
	create_table('t', 'thermos') . "CREATE SUBSCRIPTION p CONNECTION '$source' PUBLICATION p WITH (copy_data = off)");

publish(fill('t') . save('t'));
wait_until($subscriber, 'SELECT count(*) = 1 FROM t WHERE n = 1');
$subscriber->safe_psql('postgres', q{UPDATE t SET a = repeat('y', 5000)});
publish(save('t'));
wait_until($subscriber, 'SELECT n = 2 FROM t');
is($subscriber->safe_psql('postgres', q{SELECT a = repeat('x', 5000) FROM t}),
	't', q{a value that is written back replaces the subscriber's own});
is(kept($subscriber, 't'), 1, 'and the subscriber keeps one that it has already');

done_testing();
