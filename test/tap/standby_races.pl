# Replay deletes stale entries and certifies chains without waiting for the scans
# that hold them (W6, W8, W9), and cancels only the snapshots that it must (W5, W10).
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

my $primary = new_node('primary', allows_streaming => 1, conf => ['shared_buffers = 8MB']);

# Above 2^31 a small transaction id in a record would lie in the future.
$primary->safe_psql('postgres', 'VACUUM FREEZE');
$primary->stop;
system_or_bail(qw(pg_resetwal -x 0x80100000 -u 0x80000003), $primary->data_dir);
$primary->start;

my $standby = new_standby($primary, 'standby',
	conf => [ 'max_standby_streaming_delay = 0', 'wal_receiver_status_interval = 1' ]);

my $writer = new_session($primary);

# The commit flushes whatever the SQL has logged.  The primary is the one to ask about
# replay, which might cancel a query on the standby.
sub replay
{
	my ($sql) = @_;

	$writer->query_safe("SET client_min_messages = warning; $sql; RESET ALL");
	$writer->query_safe(q{SELECT pg_logical_emit_message(true, 'flush', '')});
	my $lsn = $writer->query_safe('SELECT pg_current_wal_flush_lsn()');
	return wait_until($writer, "SELECT replay_lsn >= '$lsn' FROM pg_stat_replication");
}

# Rows 1, 2 and 3, each with its id for k and a page to itself, too empty for a scan to prune.
sub create_table
{
	my ($key) = @_;

	return replay(<<"SQL");
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int PRIMARY KEY, k int, pad char(900)) USING thermos WITH (fillfactor = 10);
CREATE INDEX t_key ON t ($key);
INSERT INTO t SELECT i, i, '' FROM generate_series(1, 3) i;
ALTER TABLE t RESET (fillfactor);
VACUUM t
SQL
}

my $move_row_2 = 'UPDATE t SET k = 20 WHERE id = 2';

# The page is pruned now, since replay would wait for a scan's pin to do that.
sub leave_stale_entry
{
	my ($key) = @_;

	create_table($key);
	return replay("$move_row_2; VACUUM (INDEX_CLEANUP off) t");
}

sub entries_and_map
{
	return $standby->safe_psql('postgres',
		q{SELECT count(*), (pg_visibility_map('t', 1)).all_visible FROM bt_page_items('t_key', 1)});
}

sub certify
{
	my $before = entries_and_map();

	replay('VACUUM (INDEX_CLEANUP on) t');
	return is("$before, " . entries_and_map(), '4|f, 3|t', 'replay deletes the entry and sets the map');
}

my %settings_for = (
	'Index Scan' => 'SET enable_bitmapscan = off; SET enable_indexonlyscan = off',
	'Index Only Scan' => 'SET enable_bitmapscan = off',
	'Bitmap Heap Scan' => 'SET enable_indexscan = off');

sub reader_by
{
	my ($plan, @events) = @_;
	my $reader = new_session($standby, @events);

	$reader->query_safe("SET enable_seqscan = off; $settings_for{$plan}");
	return $reader;
}

# An expression makes the recheck costly, and so one that a scan tries to skip.
for my $case (
	(map { [ $_, 'k' ] } sort keys %settings_for),
	(map { [ $_, 'abs(k)' ] } 'Index Scan', 'Bitmap Heap Scan'))
{
	my ($plan, $key) = @{$case};
	my $query = "SELECT k FROM t WHERE $key < 10";

	leave_stale_entry($key);
	my $reader = reader_by($plan);
	like($reader->query_safe("EXPLAIN $query"), qr/^$plan /, "$plan on $key");
	$reader->query_safe("BEGIN; DECLARE c CURSOR FOR $query; MOVE 1 IN c");
	certify();
	is($reader->query_safe('FETCH ALL c; COMMIT'), 3, "$plan on $key drops the entry that it held");
	$reader->quit;
}

for my $case ([ 'Index Scan', 'scan-before-fetch' ], [ 'Index Only Scan', 'scan-before-index-only-return' ])
{
	my ($plan, $event) = @{$case};

	leave_stale_entry('k');
	my $hold = hold_event($standby, $event);
	my $reader = reader_by($plan, $event);
	start_query($reader, 'SELECT k FROM t WHERE k = 2');
	wait_at_event($hold);
	certify();
	release_event($hold);
	is(scalar finish_query($reader), q{}, "$plan stopped at $event returns no row");
	$reader->quit;
}

sub old_snapshot
{
	my $reader = reader_by('Index Scan');

	create_table('k');
	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM t');
	return $reader;
}

sub conflicts
{
	return scalar(() = slurp_file($standby->logfile) =~ /due to conflict with recovery/g);
}

my $reader = old_snapshot();
replay($move_row_2);
is_by_every_plan($reader, 'SELECT k FROM t WHERE k > 0', "1\n2\n3", 'an older snapshot has the old key');
is(conflicts(), 0, 'changing a mark cancels nothing');

# A scan deletes the entry and leaves the version, so only that record can conflict.
replay('SET thermos.protect_standbys = off; SET enable_seqscan = off; SET enable_bitmapscan = off;'
	  . 'SELECT id FROM t WHERE k = 2');
is(entries_and_map(), '3|f', 'a scan of the primary deletes the entry');
is($standby->safe_psql('postgres', q{SELECT count(t_xmin) FROM heap_page_items(get_raw_page('t', 1))}),
	2, 'and keeps the old version');
is(conflicts(), 1, 'which cancels the snapshot that needed it');
$reader->{run}->kill_kill;

$standby->append_conf('postgresql.conf', 'hot_standby_feedback = on');
$standby->reload;
$reader = old_snapshot();
wait_until($primary, 'SELECT backend_xmin IS NOT NULL FROM pg_stat_replication');
replay("$move_row_2; VACUUM (INDEX_CLEANUP on) t");
is_by_every_plan($reader, 'SELECT k FROM t WHERE k > 0', "1\n2\n3", 'with feedback the entry stays');
$reader->quit;
$writer->quit;

done_testing();
