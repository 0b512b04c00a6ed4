# pg_stat_thermos adds up all sessions' work, preloaded or not, and reuses the
# room of dropped tables.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $node = new_node('statistics');

sub sql { my ($sql, $database) = @_; return $node->safe_psql($database // 'postgres', $sql); }

sub make_and_update
{
	my ($table) = @_;

	return sql("CREATE TABLE $table (k int) USING thermos; INSERT INTO $table VALUES (1);"
		  . "UPDATE $table SET k = 2");
}

sub counts
{
	my ($database) = @_;

	return sql('SELECT relname, hot_updates FROM pg_stat_thermos ORDER BY 1', $database);
}

make_and_update('first');
sql('UPDATE first SET k = 3');
sql('BEGIN; UPDATE first SET k = 4; ROLLBACK');
is(counts(), 'first|3', 'sessions share their counts without preloading');

sql('CREATE DATABASE twin TEMPLATE postgres', 'template1');
sql('UPDATE first SET k = 5', 'twin');
is(counts('twin'), 'first|1', 'a table with the same OID in another database has its own');
sql('SELECT pg_stat_thermos_reset()', 'twin');
is(counts(), 'first|3', 'and a reset keeps to its database');

# Segments are then files in a directory, which the server is not allowed to add to.
my $segments = $node->data_dir . '/pg_dynshmem';

$node->append_conf('postgresql.conf', 'dynamic_shared_memory_type = mmap');
$node->restart;
ok(chmod(oct(500), $segments), 'no shared memory can be had');
is(sql('UPDATE first SET k = 5 RETURNING k'), 5, 'the table works all the same');
is(counts(), 'first|', 'and has no counts');
ok(chmod(oct(700), $segments), 'now it can');
sql('UPDATE first SET k = 5');
is(counts(), 'first|1', 'and the next session counts');

$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'thermos'\nthermos.stats_max_tables = 2");
$node->restart;
sql('UPDATE first SET k = 6', 'twin');
sql('UPDATE first SET k = 6');
is(counts(), 'first|1', 'counts start afresh with the server');

sql('DROP DATABASE twin');
make_and_update('second');
is(counts(), "first|1\nsecond|1", 'a dropped database gives up its room');
sql('DROP TABLE second');
make_and_update('third');
is(counts(), "first|1\nthird|1", 'and so does a dropped table');
make_and_update('fourth');
is(counts(), "first|1\nfourth|\nthird|1", 'a table with no room shows nulls, not zeros');

done_testing();
