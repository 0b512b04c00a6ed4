# pg_stat_thermos adds up all sessions' work, preloaded or not, and reuses the
# room of dropped tables.  If preloaded, it keeps its counts through a clean restart.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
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
is(counts(), 'first|1', 'counts start afresh if the library was not preloaded');

sql('DROP DATABASE twin');
make_and_update('second');
is(counts(), "first|1\nsecond|1", 'a dropped database gives up its room');
sql('DROP TABLE second');
make_and_update('third');
is(counts(), "first|1\nthird|1", 'and so does a dropped table');
make_and_update('fourth');
is(counts(), "first|1\nfourth|\nthird|1", 'a table with no room shows nulls, not zeros');

my $saved = $node->data_dir . '/pg_stat/thermos.stat';
my $everything = sql('TABLE pg_stat_thermos ORDER BY relname');

$node->restart;
is(sql('TABLE pg_stat_thermos ORDER BY relname'), $everything, 'counts survive a clean restart');
ok(!-e $saved, 'and leave no file for a backup to copy');

$node->append_conf('postgresql.conf', 'thermos.stats_max_tables = 1');
$node->restart;
is(sql('SELECT count(hot_updates) FROM pg_stat_thermos'), 1, 'as far as there is room');
$node->append_conf('postgresql.conf', 'thermos.stats_max_tables = 10');

# The sum of the counts, once the server has been stopped in this mode and started again.
sub counted_after
{
	my ($mode, $meanwhile) = @_;

	sql('UPDATE first SET k = 7');
	$node->stop($mode);
	$meanwhile->() if $meanwhile;
	$node->start;
	return sql('SELECT sum(hot_updates) FROM pg_stat_thermos');
}

sub run_without_preloading
{
	$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
	$node->start;
	$node->stop;
	$node->append_conf('postgresql.conf', q{shared_preload_libraries = 'thermos'});
	return;
}

sub damage_file
{
	open my $file, '+<:raw', $saved or BAIL_OUT("$saved: $!");
	seek $file, 12, 0;
	print {$file} 'damage';
	close $file or BAIL_OUT("$saved: $!");
	return;
}

is(counted_after('immediate'), 0, 'an immediate shutdown loses them');
is(counted_after('fast', \&run_without_preloading), 0, 'so does a run without preloading');
is(counted_after('fast', \&damage_file), 0, 'and a damaged file');
like(slurp_file($node->logfile), qr/thermos.stat" is outdated or damaged/, 'which is logged');

done_testing();
