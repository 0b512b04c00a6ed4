# Vacuum's three passes over suspect chains (W13, W14), whole and interrupted.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

# A second worker's snapshot could hold rows back.
my $node = new_node('main', conf => ['autovacuum_max_workers = 1']);
my $sql = new_session($node);

$sql->query_safe(<<'SQL');
SET client_min_messages = warning;
SET check_function_bodies = off;
CREATE FUNCTION versions() RETURNS TABLE (block bigint, suspect bool, xmin xid, frozen bool)
LANGUAGE sql AS $$
	SELECT b, t_infomask2 & 2048 > 0, t_xmin, t_infomask & 768 = 768
	FROM generate_series(0, pg_relation_size('t') / 8192 - 1) b,
		heap_page_items(get_raw_page('t', b))
	WHERE lp_flags = 1 $$;
CREATE FUNCTION entries(index text) RETURNS numeric LANGUAGE sql AS $$
	SELECT sum(coalesce(cardinality(tids), 1))
	FROM generate_series(1, pg_relation_size(index) / 8192 - 1) b,
		bt_page_stats(index, b) s, bt_page_items(index, b)
	WHERE s.type = 'l' AND htid IS NOT NULL AND (itemoffset > 1 OR s.btpo_next = 0) $$;
SQL

sub value
{
	my ($query) = @_;

	return $sql->query_safe($query);
}

sub suspects { return value('SELECT count(*) FROM versions() WHERE suspect') }

sub dead_rows
{
	return value(q{SELECT n_dead_tup FROM pg_stat_user_tables WHERE relname = 't'});
}

sub unfrozen_pages
{
	return value(q{SELECT count(*) FROM pg_visibility('t') WHERE NOT all_frozen});
}

# A table in which the chosen rows have had a WARM update.
sub create_table
{
	my ($rows, $chosen) = @_;

	value(<<"SQL");
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int PRIMARY KEY, k int, j int) USING thermos WITH (fillfactor = 40);
INSERT INTO t SELECT i, i, i FROM generate_series(1, $rows) i;
CREATE INDEX t_k ON t (k);
CREATE INDEX t_j ON t (j);
UPDATE t SET k = -k WHERE $chosen;
SELECT pg_stat_force_next_flush();
SQL
	return;
}

sub vacuum
{
	my ($options, $settings) = @_;
	my $command = 'VACUUM (' . join(q{,}, 'VERBOSE', $options || ()) . ') t';

	value('SELECT pg_stat_force_next_flush()');
	$node->psql('postgres', ($settings // q{}) . ";$command", stderr => \my $said, on_error_die => 1);
	return $said;
}

# What holds after any vacuum, however it ended.
sub is_safe
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)

	is(value(<<'SQL'), q{}, "$name: the map and relfrozenxid are true");
SELECT 'suspect on a marked page', block FROM versions() JOIN pg_visibility('t') ON blkno = block
WHERE suspect AND (all_visible OR pd_all_visible);
SELECT 'older than relfrozenxid', block FROM versions() v, pg_class
WHERE relname = 't' AND NOT frozen AND age(v.xmin) > age(relfrozenxid);
SELECT pg_check_visible('t') UNION ALL SELECT pg_check_frozen('t');
SQL
	is_sound($sql, 't', "$name: the table is sound");
	return;
}

sub is_converted
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)

	is_deeply(
		[ suspects(), unfrozen_pages(), dead_rows(), value(q{SELECT entries('t_k') - count(*) FROM t}) ],
		[ 0, 0, 0, 0 ],
		"$name: no suspect, unfrozen page, dead row or stale entry is left");
	is_safe($name);
	return;
}

# An update of a quarter of a page's rows would mark the others too (W5).
create_table(2500, 'id % 5 = 0');
value('DELETE FROM t WHERE id % 100 < 2');
like(vacuum(), qr/^chains: 475 certified, 0 still suspect, [1-9]\d* stale/m, 'VERBOSE counts chains');
is_converted('one vacuum');
is(value(q{SELECT age(relfrozenxid) FROM pg_class WHERE relname = 't'}), 0, 'relfrozenxid is new');

create_table(2500, 'id % 5 = 0');
vacuum('INDEX_CLEANUP off');
is_safe('INDEX_CLEANUP off');
is(suspects(), 500, 'suspects keep their mark');
is(dead_rows(), 500, 'and count as dead, so that autovacuum comes');
is(value('SELECT count(*) FROM versions() WHERE NOT frozen'), 0, 'but are frozen');
vacuum();
is_converted('frozen suspects');

create_table(2500, 'id % 5 = 0');
value(q{UPDATE pg_class SET relfrozenxid = (2^32 - 1700000000)::bigint::text::xid WHERE relname = 't'});
like(vacuum(q{}, 'SET vacuum_freeze_min_age = 0'), qr/0 certified, 500 still.*by failsafe/s,
	'the failsafe certifies nothing');
is(value(q{SELECT age(relfrozenxid) FROM pg_class WHERE relname = 't'}), 0, 'but freezes');
is_safe('failsafe');

create_table(20_000, 'id = 7');
like(vacuum(), qr/1 still suspect.*index scan bypassed/s, 'one suspect is not worth an index scan');
is(dead_rows(), 0, 'nor another autovacuum');
is_safe('bypass');
vacuum('INDEX_CLEANUP on');
is_converted('INDEX_CLEANUP on');

create_table(2000, 'id % 4 = 0');
value('DROP INDEX t_k, t_j; ALTER TABLE t DROP CONSTRAINT t_pkey');
vacuum();
is(suspects() + unfrozen_pages(), 0, 'a table that has lost its indexes is certified');

{
	my $reader = new_session($node);

	create_table(2500, 'false');
	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	value('UPDATE t SET k = -k WHERE id % 5 = 0');
	like(vacuum(), qr/index scans: 0.*0 certified, 500 still/s, 'an old snapshot keeps suspects');
	is_by_every_plan($reader, 'SELECT k FROM t WHERE k IN (5, -5)', 5, 'and sees its rows');
	is_safe('old snapshot');

	$reader->query_safe('COMMIT');
	vacuum('INDEX_CLEANUP off');
	$reader->query_safe('BEGIN; DECLARE c CURSOR FOR SELECT FROM t; MOVE c');
	vacuum();
	is_converted('a pinned page');
	$reader->quit;
}

# The bytes that a vacuum takes on between its first page and the end of its first round.
sub memory_for_a_round
{
	my ($limit) = @_;
	my @holds = map { hold_event($node, $_) } qw(vacuum-in-scan vacuum-after-scan);
	my $session = new_session($node, map { $_->{event} } @holds);
	my @totals;

	start_query($session, "SET maintenance_work_mem = '$limit'; VACUUM (PARALLEL 0) t");
	for my $hold (@holds)
	{
		my $log_size = -s $node->logfile;

		value('SELECT pg_log_backend_memory_contexts(' . wait_at_event($hold) . ')');
		$node->wait_for_log(qr/Grand total: \d+ bytes/, $log_size);
		push @totals, slurp_file($node->logfile, $log_size) =~ /Grand total: (\d+)/;
		release_event($hold) if $hold != $holds[-1];
	}
	value('SELECT pg_cancel_backend(' . wait_at_event($holds[-1]) . ')');
	() = finish_query($session);
	release_event($holds[-1]);
	$session->quit;
	return $totals[1] - $totals[0];
}

create_table(60_000, 'id > 3000');
cmp_ok(memory_for_a_round('64MB'), '>', 1.3 * 2**20, 'these suspects need more than 1MB');
cmp_ok(memory_for_a_round('1MB'), '<', 1.15 * 2**20, 'and get no more if that is the limit');

# Workers take the first rounds, which have only dead items, and the leader does the rest alone.
my $little = $node->pg_version >= 17 ? '64kB' : '1MB';
value('DELETE FROM t WHERE id % 50 = 0');
unlike(
	vacuum('PARALLEL 1', "SET maintenance_work_mem = '$little'; SET min_parallel_index_scan_size = 0"),
	qr/index scans: [01]\n/, 'suspects count towards the memory of a round');
is_converted('several rounds');
is(value(q{SELECT reltuples FROM pg_class WHERE relname = 't_k'}), 58_800, 'index statistics');

# Starts a vacuum, and returns it once it has stopped at the event.
sub vacuum_until
{
	my ($event) = @_;
	my $hold = hold_event($node, $event);
	my $session = new_session($node, $event);

	start_query($session, 'VACUUM t');
	return ($session, $hold, wait_at_event($hold));
}

my @events = (
	[ 'vacuum-in-scan', 'scanning heap', qr/while scanning block 0 of relation "public.t"/ ],
	[ 'vacuum-after-scan', 'scanning heap', qr/while scanning block/ ],
	[ 'vacuum-after-indexes', 'vacuuming indexes', qr/while vacuuming index "t_j"/ ],
	[ 'vacuum-in-finish', 'vacuuming heap', qr/while vacuuming block 0 of/ ],
	[ 'vacuum-before-truncate', 'truncating heap', qr/while truncating/ ]);

for (@events)
{
	my ($event, $phase, $context) = @{$_};

	create_table(2000, 'id % 4 = 0');
	value('DELETE FROM t WHERE id > 1500');
	my ($session, $hold, $pid) = vacuum_until($event);
	is(value('SELECT phase FROM pg_stat_progress_vacuum'), $phase, "$event: the phase shows");
	value("SELECT pg_cancel_backend($pid)");
	like((finish_query($session))[1], qr/canceling statement.*$context/s, "$event: cancelled");
	release_event($hold);
	is_safe("cancelled at $event");
	value('SELECT pg_stat_force_next_flush()');
	$session->query_safe('VACUUM t');
	is_converted("the vacuum after $event");
	$session->quit;
}

# Rows that change between the passes.
{
	create_table(2000, 'id % 4 = 0');
	value('DELETE FROM t WHERE id = 1 OR id > 1500');
	my ($session, $hold) = vacuum_until('vacuum-after-indexes');
	value(<<'SQL');
UPDATE t SET k = 5000 WHERE id = 4;
BEGIN; UPDATE t SET k = 5001 WHERE id = 400; ROLLBACK;
UPDATE t SET k = 5002 WHERE id = 801;
DELETE FROM t WHERE id = 803;
SELECT count(*) FROM t WHERE id + 0 = 803;
SQL
	release_event($hold);
	finish_query($session);
	is(value(<<'SQL'), 1, 'an item that died after the first pass is kept for its index entries');
SELECT count(*) FROM pg_visibility('t'), heap_page_items(get_raw_page('t', blkno)) WHERE lp_flags = 3
SQL
	is(value('SELECT count(DISTINCT block) FROM versions() WHERE suspect'),
		3, 'chains that changed after the sweep stay suspect');
	is_safe('changes between the passes');
	is_by_every_plan($sql, 'SELECT k FROM t WHERE k > 2000 OR k IN (-4, -400, 801)',
		"-400\n5000\n5002", 'and are read right');
	$session->quit;
}

{
	create_table(2000, 'false');
	value('DELETE FROM t WHERE id > 100');
	my ($session, $hold) = vacuum_until('vacuum-before-truncate');
	value('INSERT INTO t SELECT i, i, i FROM generate_series(101, 1000) i');
	release_event($hold);
	finish_query($session);
	is_by_every_plan($sql, 'SELECT count(*) FROM t WHERE k > 0', 1000, 'truncation spares new rows');
	$session->quit;
}

# Pruning takes the dead versions away before autovacuum looks (W15).
create_table(2000, 'false');
value(<<'SQL');
ALTER TABLE t SET (autovacuum_vacuum_insert_threshold = -1, autovacuum_analyze_threshold = 1000000);
VACUUM t;
UPDATE t SET k = -k;
UPDATE t SET k = k - 1;
SELECT count(*) FROM t;
SELECT pg_stat_force_next_flush();
SQL
$node->append_conf('postgresql.conf', "autovacuum = on\nautovacuum_naptime = 1");
$node->reload;
wait_until($sql, q{SELECT bool_and(all_visible) FROM pg_visibility_map('t')});
is(suspects(), 0, 'autovacuum comes by itself');

# Runs the statements, and returns the dead items that the next autovacuum leaves.
sub dead_items_after_autovacuum
{
	my ($statements) = @_;
	my $count = q{SELECT pg_stat_get_autovacuum_count('t'::regclass)};

	value('ALTER TABLE t SET (autovacuum_enabled = off)');
	my $before = value($count);

	value(<<"SQL");
$statements;
SELECT pg_stat_force_next_flush();
ALTER TABLE t SET (autovacuum_enabled = on);
SQL
	wait_until($sql, "$count > $before");
	return value(<<'SQL');
SELECT count(*) FROM pg_visibility('t'), heap_page_items(get_raw_page('t', blkno)) WHERE lp_flags = 3
SQL
}

value(<<'SQL');
ALTER TABLE t SET (autovacuum_enabled = off);
INSERT INTO t SELECT i, i, i FROM generate_series(2001, 10000) i;
SQL
is(dead_items_after_autovacuum('DELETE FROM t WHERE id = 2001; UPDATE t SET k = k - 1'),
	1, 'a dead item that heap would not read its indexes for is left');
value('ALTER TABLE t SET (autovacuum_enabled = off); DELETE FROM t WHERE id > 2000');
vacuum('INDEX_CLEANUP on');

value('CREATE INDEX t_hash ON t USING hash (j)');
is(dead_items_after_autovacuum('DELETE FROM t WHERE id % 100 = 0; UPDATE t SET k = k - 1'),
	20, 'a few dead items are not worth reading a hash index');
is_deeply([ suspects(), dead_rows() ], [ 0, 20 ], 'they count as dead, and the chains are certified');
is_safe('dead items left');
is(dead_items_after_autovacuum('DELETE FROM t WHERE id % 4 = 1; UPDATE t SET k = k - 1 WHERE id % 10 = 2'),
	0, 'they go once they outnumber the suspects');

my $left = dead_items_after_autovacuum(<<'SQL');
CREATE FUNCTION fragile(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN k; END';
CREATE INDEX ON t (fragile(k));
SET thermos.trust_index_functions = on;
DELETE FROM t WHERE id % 100 = 2;
UPDATE t SET k = k - 1;
CREATE OR REPLACE FUNCTION fragile(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN k / 0; END'
SQL
is_deeply([ $left, dead_rows() ], [ 20, 0 ], 'beside chains that cannot be certified, they do not bring it back');

$sql->quit;
done_testing();
