# Work that thermos does earlier than heap cancels no query on a standby, whether that
# is connected or catches up later (F1, F4, W10, M7).
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node);

my $primary = new_warm_node(
	'primary',
	allows_streaming => 1,
	preload => 1,
	conf => [ 'thermos.settle_delay = 0', 'wal_keep_size = 0' ]);
my $sql = new_session($primary);

sub run
{
	my ($statements) = @_;

	return $sql->query_safe($statements);
}

# Inserts a row, and says whether the worker settles it.  The worker takes its jobs in
# order, and nothing keeps it from an unlogged table.
sub settles
{
	my $counter = q{FROM pg_stat_thermos WHERE relname = 'beacon'};

	run('INSERT INTO events VALUES (1)');
	for (1 .. 2)
	{
		my $before = run("SELECT pages_settled $counter");

		run('INSERT INTO beacon VALUES (1)');
		wait_until($sql, "SELECT pages_settled > $before $counter");
	}
	return run(q{SELECT all_frozen FROM pg_visibility_map('events', 0)}) eq 't';
}

sub remove_old_wal
{
	return run('SELECT pg_switch_wal(); CHECKPOINT; SELECT pg_switch_wal(); CHECKPOINT');
}

run(<<'SQL');
SET default_table_access_method = thermos;
CREATE TABLE events (id int);
CREATE UNLOGGED TABLE beacon (id int);
SQL
ok(settles(), 'a server that has never had a standby settles');

run(<<'SQL');
SET thermos.settle = off;
CREATE TABLE roomy (id int PRIMARY KEY, k int);
CREATE INDEX roomy_k ON roomy (k);
INSERT INTO roomy VALUES (1, 1);
UPDATE roomy SET k = 2;
SELECT FROM prefer('index');
SELECT FROM roomy WHERE k = 1;
SQL
is(run(q{SELECT entries('roomy_k')}), 1, 'and its scans delete stale entries at once');

# The leaf of crowded_k is a few entries short of a split.
run(<<'SQL');
CREATE TABLE crowded (id int PRIMARY KEY, k int) WITH (fillfactor = 40);
CREATE INDEX crowded_k ON crowded (k);
INSERT INTO crowded SELECT i, i FROM generate_series(1, 400) i;
ALTER TABLE crowded RESET (fillfactor);
CREATE TABLE pruned (id int PRIMARY KEY, v int) USING thermos WITH (fillfactor = 50);
INSERT INTO pruned SELECT i, i FROM generate_series(1, 300) i;
CREATE TABLE littered (id int PRIMARY KEY);
BEGIN; INSERT INTO littered VALUES (0); ROLLBACK;
CREATE TABLE batched (id int PRIMARY KEY, v int);
INSERT INTO batched SELECT i, i FROM generate_series(1, 130) i;
UPDATE batched SET v = 0;
VACUUM batched;
RESET thermos.settle;
SQL

my $standby = new_standby($primary, 'standby',
	conf => [ 'max_standby_streaming_delay = 0', 'wal_receiver_status_interval = 1' ]);
my $reader = new_session($standby);

# The commit flushes whatever has been logged.
sub conflicts
{
	run(q{SELECT pg_logical_emit_message(true, 'flush', '')});
	my $lsn = run('SELECT pg_current_wal_flush_lsn()');

	wait_until($sql, "SELECT bool_or(replay_lsn >= '$lsn') IS TRUE FROM pg_stat_replication");
	return scalar(() = slurp_file($standby->logfile) =~ /due to conflict with recovery/g);
}

$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM events');
ok(!settles(), 'beside a standby without feedback, the worker leaves pages to vacuum');
is(conflicts(), 0, 'so an insert cancels nothing');

run('UPDATE roomy SET k = 3; SELECT FROM roomy WHERE k = 2');
is(conflicts(), 0, 'nor does a scan that passes a stale entry');

run("UPDATE crowded SET k = -k WHERE id = $_") for 1 .. 10;
is(conflicts(), 0, 'nor a leaf that fills up with them');

run('UPDATE batched SET v = 1 WHERE id <= 40; SELECT sum(v) FROM batched');
is(conflicts(), 0, 'nor a batch that leaves too little room for the next');

$primary->safe_psql('postgres', 'INSERT INTO batched SELECT generate_series(131, 430)');
is(conflicts(), 0, 'nor the search for a page to refill');

run('INSERT INTO littered VALUES (1); VACUUM (INDEX_CLEANUP off) littered');
is(conflicts(), 0, 'nor a vacuum, on a page that it cannot mark all-visible');
is($reader->query_safe('SELECT k FROM roomy; COMMIT'), 2, 'the snapshot has lived through it all');

# The scan prunes its second page, as it would on heap.
run('UPDATE pruned SET v = 0 WHERE id BETWEEN 120 AND 140; SELECT sum(v) FROM pruned WHERE id > 0');
run('SELECT FROM roomy WHERE k = 2');
is(run(q{SELECT entries('roomy_k')}), 1, 'a scan deletes the entry once pruning has logged its horizon');

# The standby goes on answering queries while it cannot reach the primary.
my $connection = $standby->safe_psql('postgres', 'SHOW primary_conninfo') =~ s/'/''/gr;

sub set_on_standby
{
	my ($name, $value) = @_;

	$standby->safe_psql('postgres', "ALTER SYSTEM SET $name = '$value'; SELECT pg_reload_conf()");
	return;
}

conflicts();
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM events');
set_on_standby(primary_conninfo => q{});
wait_until($sql, q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'walsender'});
ok(!settles(), 'a standby that has gone away may catch up');

$sql->quit;
$primary->append_conf('postgresql.conf', 'wal_keep_size = 1GB');
$primary->restart;
$sql = new_session($primary);
ok(!settles(), 'also after a restart');
set_on_standby(primary_conninfo => $connection);
is(conflicts(), 0, 'and cancels nothing as it does');
$reader->quit;

# A slot keeps this standby's WAL while that of earlier connections is removed.
run(q{SELECT pg_create_physical_replication_slot('kept', true)});
set_on_standby(primary_slot_name => 'kept');
wait_until($sql, 'SELECT active FROM pg_replication_slots');
wait_until($sql, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'walsender'});
set_on_standby(hot_standby_feedback => 'on');
wait_until($sql, 'SELECT xmin IS NOT NULL FROM pg_replication_slots');
run('ALTER SYSTEM SET wal_keep_size = 0; SELECT pg_reload_conf()');
ok(!settles(), 'feedback does not speak for a client that has left');
for (1 .. 2)
{
	remove_old_wal();
	conflicts();
}
ok(settles(), 'once that cannot come back, the worker settles beside a standby with feedback');

set_on_standby(hot_standby_feedback => 'off');
wait_until($sql, 'SELECT xmin IS NULL FROM pg_replication_slots');
$standby->stop;
wait_until($sql, q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'walsender'});
run(q{SELECT pg_drop_replication_slot('kept')});
ok(!settles(), 'the last standby has left');
remove_old_wal();
ok(settles(), 'and is forgotten with its WAL');

run(q{SELECT pg_create_physical_replication_slot('awaited', true)});
ok(!settles(), 'a slot stands for a standby that is yet to come');
run(q{SELECT pg_drop_replication_slot('awaited')});

$sql->quit;
$primary->append_conf('postgresql.conf', "archive_mode = on\narchive_command = 'true'");
$primary->restart;
$sql = new_session($primary);
ok(!settles(), 'so does an archive');
run('ALTER SYSTEM SET thermos.protect_standbys = off; SELECT pg_reload_conf()');
wait_until($sql, q{SELECT NOT current_setting('thermos.protect_standbys')::bool});
ok(settles(), 'unless the administrator knows better');
$sql->quit;

done_testing;
