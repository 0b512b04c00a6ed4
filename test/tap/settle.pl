# The settle worker (F4): what it settles, what it leaves, and whom it lets go first.
use strict;
use warnings FATAL => 'all';

use FreezeTest qw(unfrozen);
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

my $node = new_node(
	'main',
	checksums => 0,
	preload => 1,
	conf => [
		'max_prepared_transactions = 1',
		'thermos.settle_delay = 0',
		'zero_damaged_pages = on',
		q{thermos.stop_at = 'settle-after-page'}
	]);
my $sql = new_session($node);
my $workers = q{FROM pg_stat_activity WHERE backend_type = 'thermos settle worker'};

sub run
{
	my ($statements) = @_;

	return $sql->query_safe($statements);
}

sub create_tables
{
	my @names = @_;

	run("CREATE TABLE $_ (id int PRIMARY KEY, k int) USING thermos") for @names;
	return;
}

sub fill
{
	my ($table, $rows) = @_;

	return "INSERT INTO $table SELECT i, i FROM generate_series(1, $rows) i;";
}

sub is_settled
{
	my ($table, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)

	wait_until($sql, "SELECT bool_and(all_frozen) IS TRUE FROM pg_visibility_map('$table')");
	return is(unfrozen($node, $table), '0|0|0', $name);
}

# After this the worker has tried all earlier pages: the first beacon can overtake a
# backlog, which follows in the same tick.  A page counts once it is past the stop event.
sub wait_for_worker
{
	my $counter = q{FROM pg_stat_thermos WHERE relname = 'beacon'};

	for (1 .. 2)
	{
		my $before = run("SELECT pages_settled $counter");

		run('INSERT INTO beacon VALUES (1)');
		wait_until($sql, "SELECT pages_settled > $before $counter");
	}
	return;
}

sub marked_pages
{
	my ($table) = @_;

	return run("SELECT all_visible FROM pg_visibility_map_summary('$table')");
}

run('CREATE TABLE beacon (id int) USING thermos');
is(run("SELECT count(*) $workers"), 0, 'an idle server has no worker');

create_tables(qw(single selected copied upserted prepared locked));
my $frozen_xid = run(q{SELECT relfrozenxid FROM pg_class WHERE relname = 'single'});
run(join q{}, map { "INSERT INTO single VALUES ($_);" } 1 .. 500);
run(fill('selected', 5000));
$node->safe_psql('postgres', join "\n", 'COPY copied (id) FROM STDIN;', 1 .. 5000, '\.', q{});
run('INSERT INTO upserted VALUES (1) ON CONFLICT DO NOTHING');
run('BEGIN;' . fill('locked', 10) . 'SELECT FROM locked FOR KEY SHARE; COMMIT');
run('BEGIN;' . fill('prepared', 10) . q{PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'});
is_settled($_, "$_ rows are settled") for qw(single selected copied upserted prepared locked);
is(run(q{SELECT pg_check_frozen('locked')}), q{}, 'and their lockers are gone');
is(run(q{SELECT relfrozenxid FROM pg_class WHERE relname = 'single'}), $frozen_xid, 'relfrozenxid stays');
run('INSERT INTO single VALUES (0)');
is_settled('single', 'a page is settled again after another row');
wait_until($sql, q{SELECT pages_settled = 23 FROM pg_stat_thermos WHERE relname = 'selected'});

# Pages that are not the worker's to settle.
create_tables(qw(suspect aborted deleted written unwanted dropped reverted));
run(<<"SQL");
CREATE INDEX ON suspect (k);
BEGIN; @{[ fill('suspect', 10) ]} SAVEPOINT s; UPDATE suspect SET k = -k; ROLLBACK TO s; COMMIT;
BEGIN; @{[ fill('aborted', 10) ]} SAVEPOINT s; INSERT INTO aborted VALUES (0); ROLLBACK TO s; COMMIT;
BEGIN; @{[ fill('deleted', 10) ]} DELETE FROM deleted WHERE id = 1; COMMIT;
BEGIN; @{[ fill('written', 10) ]} CHECKPOINT; COMMIT;
BEGIN; SET LOCAL thermos.settle = off; @{[ fill('unwanted', 10) ]} COMMIT;
BEGIN; @{[ fill('dropped', 10) ]} DROP TABLE dropped; COMMIT;
BEGIN; @{[ fill('reverted', 10) ]} ALTER TABLE reverted SET ACCESS METHOD heap; COMMIT;
SQL
wait_for_worker();
is(marked_pages($_), 0, "the $_ table is left alone")
  for qw(suspect aborted deleted written unwanted reverted);

# A suspect that is its chain's only version, on a page that gets another row.
run('SELECT FROM suspect; VACUUM (INDEX_CLEANUP off, FREEZE) suspect; INSERT INTO suspect VALUES (0)');
wait_for_worker();
is(marked_pages('suspect'), 0, 'and so is a frozen suspect');

{
	my $other = new_session($node);
	my $hold = hold_event($node, 'settle-after-page');

	# The worker stops at the beacon, and a row joins those of its next job.
	create_tables('young');
	run('BEGIN; INSERT INTO beacon VALUES (1);' . fill('young', 300) . 'COMMIT');
	wait_at_event($hold);
	$other->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	run('INSERT INTO young VALUES (0)');
	release_event($hold);
	wait_until($sql, q{SELECT pages_settled > 0 FROM pg_stat_thermos WHERE relname = 'young'});
	is($other->query_safe('SELECT count(*) FROM young'), 300, 'a snapshot does not see later rows');
	$other->query_safe('COMMIT');
	is_settled('young', 'which are settled once it ends');

	create_tables('wanted');
	$other->query_safe('BEGIN; LOCK wanted IN SHARE UPDATE EXCLUSIVE MODE');
	run(fill('wanted', 20_000));
	wait_for_worker();
	is(marked_pages('wanted'), 0, 'it passes over a locked table');

	$hold = hold_event($node, 'settle-after-page');
	$other->query_safe('COMMIT');
	wait_at_event($hold);
	start_query($other, 'BEGIN; LOCK wanted IN SHARE MODE');
	wait_until($sql, q{SELECT count(*) > 0 FROM pg_locks WHERE mode = 'ShareLock' AND NOT granted
		AND relation = 'wanted'::regclass});
	release_event($hold);
	finish_query($other);
	cmp_ok(marked_pages('wanted'), '<=', 32, 'it releases a table that somebody waits for');
	$other->query_safe('COMMIT');
	is_settled('wanted', 'and comes back');
	$other->quit;
}

# Each command meets the worker at the first page of its table.
for my $case (
	[ locked_now => 'LOCK locked_now NOWAIT' ],
	[ vacuumed_now => 'VACUUM (SKIP_LOCKED) vacuumed_now' ])
{
	my ($table, $command) = @{$case};
	my $other = new_session($node);
	my $pid = $other->query_safe('SELECT pg_backend_pid()');
	my $is_lock = $command =~ /^LOCK/;

	wait_for_worker();
	my $hold = hold_event($node, 'settle-after-page');
	create_tables($table);
	run(fill($table, 20_000));
	wait_at_event($hold);
	$other->query_safe('SET lock_timeout = 1');
	start_query($other, $is_lock ? "BEGIN; $command" : $command);
	wait_until($sql, "SELECT wait_event = 'object' OR (state <> 'active' AND query LIKE '%$table%')
		FROM pg_stat_activity WHERE pid = $pid");
	release_event($hold);
	is((finish_query($other))[1], q{}, "$command does not meet the worker's lock");
	if ($is_lock)
	{
		cmp_ok($other->query_safe("SELECT all_visible FROM pg_visibility_map_summary('$table')"),
			'<=', 32, 'and waits for only a few pages');
		$other->query_safe('COMMIT');
	}
	is_settled($table, 'the worker comes back');
	$other->quit;
}

{
	my $other = new_session($node);

	# A snapshot holds the worker back, while the table gets a file that is not in memory.
	run(q{SET allow_in_place_tablespaces = on; CREATE TABLESPACE elsewhere LOCATION ''});
	create_tables('damaged');
	$other->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	run('SET wal_skip_threshold = 0');
	run(fill('damaged', 10) . 'ALTER TABLE damaged SET TABLESPACE elsewhere');
	my $path = $node->data_dir . q{/} . run(q{SELECT pg_relation_filepath('damaged')});
	open my $file, '+<:raw', $path or BAIL_OUT("$path: $!");
	syswrite $file, "\xff" x 24;
	close $file or BAIL_OUT("$path: $!");
	$other->quit;

	$node->wait_for_log(qr/invalid page in block 0/);
	like(slurp_file($node->logfile), qr/ERROR:  invalid page in block 0/, 'it zeroes no damaged page');
	wait_until($sql, "SELECT count(*) = 0 $workers");
	run('DROP TABLE damaged');
}

{
	wait_for_worker();
	my $hold = hold_event($node, 'settle-after-page');

	create_tables('abandoned');
	run(fill('abandoned', 1000));
	run('SELECT pg_terminate_backend(' . wait_at_event($hold) . ', 180000)');
	release_event($hold);
	is(marked_pages('abandoned'), 1, 'a worker that is ended leaves its pages');
	run('VACUUM abandoned');
	is(unfrozen($node, 'abandoned'), '0|0|0', 'to vacuum');
	is_sound($sql, 'abandoned');
}

# A backend outlives its client, and DROP DATABASE may not end a superuser's for the owner.
sub as_keeper
{
	my ($database, $statement) = @_;

	return $node->safe_psql($database, $statement, extra_params => ['--username=keeper']);
}

# Returns once the database's worker has taken its job, which is not due for an hour.  One
# that is sent away before that is not replaced for a second.
sub start_worker_in
{
	my ($database) = @_;

	as_keeper($database, 'INSERT INTO t VALUES (1)');
	wait_until($sql, "SELECT count(*) > 0 $workers AND datname = '$database' AND state = 'idle'");
	return;
}

wait_until($sql, "SELECT count(*) = 0 $workers");
$node->append_conf('postgresql.conf', q{thermos.settle_delay = '1h'});
$node->reload;
wait_until($sql, q{SELECT current_setting('thermos.settle_delay') = '1h'});
run('CREATE ROLE keeper LOGIN; CREATE DATABASE first OWNER keeper STRATEGY file_copy');
$node->safe_psql('first',
	'CREATE EXTENSION thermos; SET ROLE keeper; CREATE TABLE t (id int) USING thermos');
start_worker_in('first');
is($node->psql('postgres', 'ALTER DATABASE first RENAME TO second'), 0, 'it lets a database be renamed');
start_worker_in('second');
is(as_keeper('second', 'SELECT pages_settled FROM pg_stat_thermos'), 0, 'it keeps to its delay');
is($node->psql('postgres', 'SET ROLE keeper; DROP DATABASE second WITH (FORCE)'),
	0, 'and lets its owner drop the database');

run('INSERT INTO beacon VALUES (1)');
wait_until($sql, "SELECT count(*) > 0 $workers");
$sql->quit;
ok($node->stop('smart'), 'it does not hold up a shutdown');

$node->append_conf('postgresql.conf', "max_worker_processes = 0\nthermos.settle_delay = 0");
$node->start;
$sql = new_session($node);
create_tables('unserved');
run(fill('unserved', 1000) . 'VACUUM unserved');
is(unfrozen($node, 'unserved'), '0|0|0', 'without a worker slot, vacuum does the work');
$sql->quit;

$node->append_conf('postgresql.conf', "max_worker_processes = 8\nwal_log_hints = on");
$node->restart;
$sql = new_session($node);
create_tables('hinted');
run('BEGIN;' . fill('hinted', 1000) . 'CHECKPOINT; COMMIT');
is_settled('hinted', 'where hints cost an image anyway, it settles pages that were written');
wait_until($sql, "SELECT count(*) = 0 $workers");
run('INSERT INTO hinted VALUES (0)');
is_settled('hinted', 'an idle worker exits, and the next insert brings another');
$sql->quit;

done_testing();
