# The compact freeze record (F2), on a primary and as its standbys replay it (F3).
use strict;
use warnings FATAL => 'all';

use FreezeTest qw(new_compact_pair unfrozen catch_up);
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

my ($primary, $standby) = new_compact_pair('max_standby_streaming_delay = 0');

sub run
{
	my ($sql) = @_;

	return $primary->safe_psql('postgres', $sql);
}

# 100 pages that any stock record would log an image of.
sub create_table
{
	my ($before_checkpoint) = @_;

	run(<<"SQL");
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int, k int) USING thermos WITH (fillfactor = 50);
INSERT INTO t SELECT i, i FROM generate_series(1, 11300) i;
@{[ $before_checkpoint // q{} ]};
CHECKPOINT;
SQL
	return;
}

sub images_logged_by_vacuum
{
	my ($table) = @_;

	$primary->psql('postgres', "VACUUM (VERBOSE) $table", stderr => \my $said, on_error_die => 1);
	return ($said =~ /(\d+) full page images/)[0];
}

sub page_lsns
{
	my ($node) = @_;

	return $node->safe_psql('postgres',
		q{SELECT (page_header(get_raw_page('t', blkno))).lsn FROM pg_visibility('t')});
}

{
	create_table();
	catch_up($primary, $standby);
	my @lsns = map { page_lsns($_) } $primary, $standby;
	my $start = $primary->lsn('insert');

	cmp_ok(images_logged_by_vacuum('t'), '<', 5, 'no table page is logged');
	is(unfrozen($primary, 't'), '0|0|0', 'yet all are frozen');
	is(run(q{SELECT age(relfrozenxid) FROM pg_class WHERE relname = 't'}), 0, 'relfrozenxid is new');
	catch_up($primary, $standby);
	is( $standby->safe_psql(
			'postgres', "SELECT min_recovery_end_lsn > '$start' FROM pg_control_recovery()"),
		't', 'the standby cannot restart short of the commits');
	is(unfrozen($standby, 't'), '0|0|0', 'the standby has frozen them too');
	is_deeply([ map { page_lsns($_) } $primary, $standby ], \@lsns, 'no LSN has moved');

	run('CREATE EXTENSION pg_walinspect');
	is( run(<<"SQL"), "DOUBT raised\nFREEZE 32\nFREEZE 32\nFREEZE 32\nFREEZE 4\nDOUBT lifted", 'the records');
SELECT record_type || ' ' || substring(description FROM '\\d+|raised|lifted')
FROM pg_get_wal_records_info('$start', pg_current_wal_flush_lsn()) WHERE resource_manager = 'thermos'
SQL
}

create_table(<<'SQL');
CREATE INDEX ON t (k);
CREATE INDEX ON t (id);
SELECT FROM t WHERE id = 1 FOR UPDATE;
UPDATE t SET k = -k WHERE id = 1000;
DELETE FROM t WHERE id = 2000
SQL
run('VACUUM (INDEX_CLEANUP off) t');
is(run(q{SELECT string_agg(blkno::text, ',') FROM pg_visibility('t') WHERE NOT all_visible}),
	'8,17', 'a suspect or a dead item keeps its page unmarked');
is(run(q{SELECT pg_check_frozen('t')}), q{}, 'and a locker keeps its page from passing for frozen');

# Pages that change while they wait for their record.
{
	create_table();
	my $hold = hold_event($primary, 'vacuum-before-batch');
	my $vacuum = new_session($primary, 'vacuum-before-batch');
	my $writer = new_session($primary);

	start_query($vacuum, 'VACUUM (FREEZE) t');
	wait_at_event($hold);
	$writer->query_safe('BEGIN; UPDATE t SET k = -k WHERE id = 1');
	release_event($hold);
	finish_query($vacuum);
	is(unfrozen($primary, 't'), '1|1|1', 'the old rows of a page that changed are frozen');
	$writer->query_safe('ROLLBACK');
	is(run('SELECT k FROM t WHERE id = 1'), 1, 'a version that came after the survey is not frozen');
	$_->quit for $vacuum, $writer;
}

{
	my $reader = new_session($standby);

	run('TRUNCATE t');
	catch_up($primary, $standby);
	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t');
	my $log_size = -s $standby->logfile;
	run('INSERT INTO t VALUES (1, 1); VACUUM t');
	catch_up($primary, $standby);
	ok($standby->log_contains(qr/conflict with recovery.*row versions/s, $log_size),
		'a standby snapshot that would see new rows is cancelled');
	$reader->quit;
}

$primary->append_conf('postgresql.conf', q{wal_consistency_checking = 'all,thermos'});
$primary->restart;
create_table();
cmp_ok(images_logged_by_vacuum('t'), '>', 100, 'wal_consistency_checking adds images');
run('UPDATE t SET k = 0 WHERE id % 1000 = 0');
catch_up($primary, $standby);
is(unfrozen($standby, 't'), '11|11|11', 'and replay agrees with them');
$primary->append_conf('postgresql.conf', q{wal_consistency_checking = ''});
$primary->restart;

$standby->stop;
run_log([ 'pg_checksums', '--enable', '--no-sync', $standby->data_dir ]);
$standby->start;
create_table();
catch_up($primary, $standby);
my $lsns = page_lsns($standby);
run('VACUUM t');
catch_up($primary, $standby);
is(unfrozen($standby, 't'), '0|0|0', 'a standby with checksums replays it');
isnt(page_lsns($standby), $lsns, 'and moves the LSNs');
$standby->stop;
command_ok([ 'pg_checksums', '--check', $standby->data_dir ], 'its checksums are right');

$primary->append_conf('postgresql.conf', 'wal_log_hints = on');
$primary->restart;
create_table();
cmp_ok(images_logged_by_vacuum('t'), '>=', 100, 'where hints are logged, stock records freeze');
like(run(q{SELECT pg_current_wal_insert_lsn() AS start \gset
INSERT INTO t VALUES (0, 0); VACUUM t; INSERT INTO t VALUES (0, 0);
SELECT count(*) FROM pg_get_wal_records_info(:'start', pg_current_wal_flush_lsn())
WHERE resource_manager = 'thermos'}), qr/\A0\z/, 'and no compact record is written');

for my $setting ('thermos.wal_resource_id = 0', q{shared_preload_libraries = ''})
{
	$primary->append_conf('postgresql.conf', "thermos.compact_freeze = off\n$setting");
	$primary->restart;
	$primary->psql('postgres', q{LOAD 'thermos'; SET thermos.compact_freeze = on}, stderr => \my $said);
	like($said, qr/ERROR: .*could not replay.*HINT: .*shared_preload_libraries/s, "refused with $setting");
}
is(run('SELECT count(*) FROM t'), 11_302, 'after a clean stop the library need not be preloaded');

done_testing();
