# The compact freeze record through crashes: torn pages, lost records, a rewind (F3).
use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use FreezeTest qw(new_compact_pair unfrozen catch_up);
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

plan skip_all => 'THERMOS_FULL is not set' if !$ENV{THERMOS_FULL};

my $pages = 40;
my ($primary, $standby) = new_compact_pair('wal_writer_delay = 10s', 'thermos.protect_standbys = off');

sub run
{
	my ($sql) = @_;

	return $primary->safe_psql('postgres', $sql);
}

# Returns the table's file, which both servers have written.  The twin has the same bytes.
sub create_table
{
	run(<<"SQL");
DROP TABLE IF EXISTS t, twin;
CREATE TABLE t (id int) USING thermos WITH (fillfactor = 50);
CREATE TABLE twin (id int) USING thermos WITH (fillfactor = 50);
BEGIN;
INSERT INTO t SELECT generate_series(1, 113 * $pages);
INSERT INTO twin SELECT generate_series(1, 113 * $pages);
COMMIT;
CHECKPOINT;
SQL
	catch_up($primary, $standby);
	$standby->safe_psql('postgres', 'CHECKPOINT');
	return run(q{SELECT pg_relation_filepath('t')});
}

sub pages_in_memory
{
	my ($node, $table) = @_;
	my $query = "SELECT encode(get_raw_page('$table', blkno), 'hex') FROM pg_visibility('$table')";

	return map { pack 'H*', $_ } split /\n/, $node->safe_psql('postgres', $query);
}

# Replaces each page of a stopped server's file by what $change makes of it and its number.
sub change_file
{
	my ($node, $file, $change) = @_;
	my $path = $node->data_dir . "/$file";
	my @old = unpack '(a8192)*', slurp_file($path);
	my $new = join q{}, map { $change->($old[$_], $_) } keys @old;

	open my $handle, '>:raw', $path or croak "$path: $!";
	print {$handle} $new;
	close $handle or croak "$path: $!";
	return;
}

# Crashes, as if in the middle of writing every page: some got only their first
# sectors, and the others all but those.
sub crash_and_tear
{
	my ($node, $file) = @_;
	my @new = pages_in_memory($node, 't');

	$node->stop('immediate');
	change_file(
		$node, $file,
		sub {
			my ($old, $block) = @_;
			my ($head, $tail) = $block % 2 ? ($old, $new[$block]) : ($new[$block], $old);
			my $tear = 512 * (1 + $block % 15);

			return substr($head, 0, $tear) . substr $tail, $tear;
		});
	$node->start;
	return;
}

for my $hints (qw(off on))
{
	$standby->append_conf('postgresql.conf', "wal_log_hints = $hints");
	$standby->restart;
	my $file = create_table();

	run('VACUUM t');
	catch_up($primary, $standby);
	for my $crash (1, 2)
	{
		crash_and_tear($standby, $file);
		catch_up($primary, $standby);
		is(unfrozen($standby, 't'), '0|0|0', "a standby with wal_log_hints $hints mends crash $crash");
	}
	next if $hints eq 'on';
	crash_and_tear($primary, $file);
	is(unfrozen($primary, 't'), '0|0|0', 'a primary mends torn pages');
}

# Page 0 is torn by a later change: its header is old, and the rest makes no sense.
{
	my $file = create_table();

	run('VACUUM t; UPDATE t SET id = -id WHERE id = 1');
	$primary->stop('immediate');
	change_file($primary, $file,
		sub { $_[1] > 0 ? $_[0] : substr($_[0], 0, 24) . pack('L', 0xFFFE_FFF8) x 2042 });
	$primary->start;
	is(run('SELECT count(*), min(id) FROM t'), 113 * $pages . '|-1', 'the next change logs an image');
	is(unfrozen($primary, 't'), '1|1|1', 'which is frozen');
}

{
	create_table();
	run('VACUUM t');
	catch_up($primary, $standby);
	$primary->stop('immediate');
	$primary->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
	ok( !$primary->start(fail_ok => 1)
		  && $primary->log_contains('resource manager with ID 128 not registered'),
		'recovery stops without the library');
	$primary->append_conf('postgresql.conf', q{shared_preload_libraries = 'thermos'});
	$primary->start;
	is(unfrozen($primary, 't'), '0|0|0', 'and goes on with it');
}

# Without images to hide it, replay meets a page from after the record.
{
	$primary->append_conf('postgresql.conf', 'full_page_writes = off');
	$primary->restart;
	my $file = create_table();

	run('VACUUM t; BEGIN; UPDATE t SET id = -id WHERE id = 1; ROLLBACK');
	catch_up($primary, $standby);
	my @written = pages_in_memory($primary, 't');
	$primary->stop('immediate');
	change_file($primary, $file, sub { $written[ $_[1] ] });
	$primary->append_conf('postgresql.conf', 'full_page_writes = on');
	$primary->start;
	is(run('SELECT min(id) FROM t'), 1, 'replay does not freeze rows newer than its record');
}

# The pages reach disk frozen, and the crash loses their records.  An earlier vacuum
# has marked them all-visible, so an ordinary one would skip them.
sub lose_records
{
	my $file = create_table();

	run('SET thermos.eager_freeze = off; VACUUM t; CHECKPOINT');
	run('VACUUM twin');
	my @frozen = pages_in_memory($primary, 'twin');
	my $hold = hold_event($primary, 'vacuum-before-batch');
	my $vacuum = new_session($primary, 'vacuum-before-batch');

	start_query($vacuum, 'VACUUM (FREEZE) t');
	wait_at_event($hold);
	$primary->stop('immediate');
	$_->{run}->kill_kill for $vacuum, $hold->{session};
	change_file($primary, $file, sub { substr($_[0], 0, 8) . substr $frozen[ $_[1] ], 8 });
	$primary->start;
	catch_up($primary, $standby);
	is_deeply(
		[ map { unfrozen($_, 't') } $primary, $standby ],
		[ "0|0|$pages", 113 * $pages . "|0|$pages" ],
		'only the primary has the frozen bits');
	return;
}

my %repairs = (
	'vacuum' => 'VACUUM t',
	'vacuum without compact records' => 'SET thermos.compact_freeze = off; VACUUM t',
	'a revert' => q{SELECT thermos_revert('t')});
for my $name (sort keys %repairs)
{
	lose_records();
	run($repairs{$name});
	catch_up($primary, $standby);
	is(unfrozen($standby, 't'), '0|0|0', "$name logs them");
	is(run(q{SELECT flags FROM page_header(get_raw_page('t', 'vm', 0))}), 0, 'and clears the refreeze flag');
}

# The worker takes one transaction's jobs in order, so it has passed t by the time it settles twin.
lose_records();
run(<<'SQL');
SET thermos.settle = on;
ALTER TABLE t SET (fillfactor = 100);
BEGIN;
INSERT INTO t VALUES (0);
INSERT INTO twin VALUES (0);
COMMIT;
SQL
wait_until($primary, q{SELECT pages_settled > 0 FROM pg_stat_thermos WHERE relname = 'twin'});
is(run(q{SELECT all_frozen FROM pg_visibility_map_summary('t')}), 0, 'the settle worker stays away');

# The old primary freezes rows that the new one never saw committed.
{
	$primary->append_conf('postgresql.conf', 'max_prepared_transactions = 1');
	$standby->append_conf('postgresql.conf', 'max_prepared_transactions = 1');
	$_->restart for $standby, $primary;
	run(q{TRUNCATE t; BEGIN; INSERT INTO t SELECT generate_series(1, 1000); PREPARE TRANSACTION 'p';
		CHECKPOINT});
	catch_up($primary, $standby);
	$standby->promote;
	$standby->safe_psql('postgres', q{ROLLBACK PREPARED 'p'; CHECKPOINT});
	run(q{COMMIT PREPARED 'p'; VACUUM t});
	is(unfrozen($primary, 't'), '0|0|0', 'the servers have parted');

	$primary->append_conf('postgresql.conf', 'wal_log_hints = on');
	$primary->restart;
	$primary->stop;
	command_ok(
		[
			'pg_rewind', '--no-sync',
			'--target-pgdata' => $primary->data_dir,
			'--source-server' => $standby->connstr('postgres')
		],
		'pg_rewind reads the records');
	$primary->append_conf('postgresql.conf', 'port = ' . $primary->port);
	$primary->enable_streaming($standby);
	$primary->start;
	is(run('SELECT count(*) FROM t'), 0, 'and has replaced their pages');
}

done_testing();
