# After many WARM updates, both ways back to heap keep every row, one of them
# beside writers and a standby.  Then the extension can be dropped.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

my $node = new_node('primary', allows_streaming => 1, conf => ['shared_buffers = 16MB']);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

# A row leaves a partial index, and is deleted during the revert.  Vacuum cannot
# test its entry, through which heap would show it to a snapshot that still sees it.
{
	my $hold = hold_event($node, 'revert_paused');
	my $reverter = new_session($node, 'revert_paused');
	my $reader = new_session($node);

	sql(<<'SQL');
CREATE TABLE jobs (id int PRIMARY KEY, is_done bool) USING thermos;
CREATE INDEX ON jobs (id) WHERE NOT is_done;
INSERT INTO jobs VALUES (1, false), (2, false);
UPDATE jobs SET is_done = true WHERE id = 1
SQL
	start_query($reverter, q{SET lock_timeout = '100s'; SELECT thermos_revert('jobs')});
	my $pid = wait_at_event($hold);
	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	sql('DELETE FROM jobs WHERE id = 1');
	release_event($hold);
	wait_until($node,
		"SELECT state = 'idle' OR wait_event = 'Extension' FROM pg_stat_activity WHERE pid = $pid");
	is_by_every_plan($reader, 'SELECT id FROM jobs WHERE NOT is_done', 2,
		'a revert waits for the snapshots that see a dying row');
	$reader->quit;
	my $output = finish_query($reverter);
	is(sql('SELECT count(*) FROM pg_stat_thermos'), 0, 'and then succeeds');
	$reverter->quit;
}

# A suspect row is pruned away after the vacuum that had to leave its two entries.
{
	my $hold = hold_event($node, 'revert_vacuumed');
	my $reverter = new_session($node, 'revert_vacuumed');
	my $reader = new_session($node);

	sql(<<'SQL');
CREATE TABLE pruned (id int PRIMARY KEY, k int) USING thermos WITH (fillfactor = 10);
CREATE INDEX ON pruned (abs(k));
INSERT INTO pruned SELECT g, g FROM generate_series(1, 40) g
SQL
	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	sql('UPDATE pruned SET k = 99 WHERE id = 1; DELETE FROM pruned WHERE id = 1');
	start_query($reverter, q{SELECT thermos_revert('pruned')});
	wait_at_event($hold);
	$reader->query_safe('COMMIT');
	$reader->quit;
	sql('SET enable_indexonlyscan = off; SELECT count(*) FROM pruned');
	is(sql(q{SELECT count(*) FROM heap_page_items(get_raw_page('pruned', 0)) WHERE lp_flags = 3}),
		1, 'a suspect is pruned during a revert');
	release_event($hold);
	my $output = finish_query($reverter);
	is(sql(q{SELECT count(*) FROM bt_page_items('pruned_abs_idx', 1)}), 39,
		'and its entries do not reach heap');
	$reverter->quit;
}

for my $table (qw(reverted rewritten))
{
	sql(<<"SQL");
CREATE TABLE $table (id int PRIMARY KEY, k int, name text, v int) WITH (fillfactor = 40);
INSERT INTO $table SELECT g, g, 'N' || g, 0 FROM generate_series(1, 2000) g;
CREATE INDEX ON $table (k);
CREATE INDEX ON $table (lower(name));
CREATE INDEX ON $table (id) INCLUDE (k) WHERE k % 2 = 0;
SQL
}
sql('CREATE TABLE twin AS TABLE reverted; ALTER TABLE twin ADD PRIMARY KEY (id)');
sql(q{SELECT thermos_convert('reverted'), thermos_convert('rewritten')});

# Row 1 takes a HOT update in every transaction, so it is never certified.
my $script = $node->basedir . '/updates.sql';
append_to_file(
	$script, join "\n",
	'\set id random(1, 2000)', '\set k random(1, 100000)', 'BEGIN;',
	(map { "UPDATE $_ SET v = v + 1 WHERE id = 1;" } qw(twin reverted rewritten)),
	(map { "UPDATE $_ SET k = :k, name = 'N' || :k::int WHERE id = :id;" } qw(twin reverted rewritten)),
	'COMMIT;', "SELECT 1 / count(*) FROM go_on;\n");
sql('CREATE TABLE go_on AS SELECT 1');
sql("UPDATE $_ SET k = -1 WHERE id = 1") for qw(twin reverted rewritten);

my $standby = new_standby($node, 'standby',
	conf => [ 'hot_standby_feedback = on', 'wal_receiver_status_interval = 1' ]);
my $old = new_session($standby);
$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
wait_until($node, 'SELECT count(backend_xmin) = 1 FROM pg_stat_replication');

my $writers = IPC::Run::start(
	[ qw(pgbench -n -c 3 -M prepared -T 600 --random-seed=1 -f), $script, $node->connstr('postgres') ],
	'>', \my $report, '2>', \my $complaints);
wait_until($node, 'SELECT min(warm_updates) > 1000 FROM pg_stat_thermos');

my (undef, undef, $error) =
  $node->psql('postgres', q{SET lock_timeout = '2s'; SELECT thermos_revert('reverted')});
like($error, qr/old snapshot.*The standby served by process/s, q{a standby's snapshot is named});
$old->quit;
(undef, undef, $error) = $standby->psql('postgres', q{SELECT thermos_revert('reverted')});
like($error, qr/read-only transaction/, 'a standby cannot revert');

sql(q{SET lock_timeout = '100s'; SELECT thermos_revert('reverted')});
my $so_far = sql('SELECT v FROM twin WHERE id = 1');
wait_until($node, "SELECT v > $so_far + 50 FROM twin WHERE id = 1");
sql('DELETE FROM go_on');
$writers->finish;
is(scalar(grep { /ERROR/ && !/division by zero/ } split /\n/, $complaints), 0,
	'the writers saw no error but the one that ends them');

(undef, undef, $error) = $node->psql('postgres', 'DROP EXTENSION thermos');
like($error, qr/table rewritten depends on access method thermos/,
	'a converted table keeps the extension from being dropped');
sql('ALTER TABLE rewritten SET ACCESS METHOD heap; DROP EXTENSION thermos');
$node->wait_for_catchup($standby);

for my $query ('SELECT k FROM %s WHERE k > -2', q{SELECT id, v FROM %s WHERE lower(name) > ''},
	'SELECT id, k FROM %s WHERE id > 0 AND k %% 2 = 0')
{
	my $expected = sql(sprintf $query, 'twin');

	is_by_every_plan($node, sprintf($query, $_), $expected, sprintf $query, $_)
	  for qw(reverted rewritten);
	is_by_every_plan($standby, sprintf($query, 'reverted'), $expected, 'and on the standby');
}
$node->command_ok([qw(pg_amcheck --heapallindexed --parent-check -t reverted -t rewritten postgres)],
	'pg_amcheck passes');

done_testing();
