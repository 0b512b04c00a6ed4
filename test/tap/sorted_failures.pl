# A flush that meets a cancel, a full disk, a vacuum or a crash leaves sound indexes, and a
# standby builds the primary's pages from its WAL (S4 to S8).
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node while_stopped);

# Small WAL files stay under the limit that stands in for a full disk.
my $node = new_warm_node('main', allows_streaming => 1, extra => ['--wal-segsize=1'],
	conf => [ 'wal_log_hints = off', 'shared_buffers = 16MB' ]);

sub sql { my ($text) = @_; return $node->safe_psql('postgres', $text) }

sub load
{
	my ($from, $to) = @_;
	return "INSERT INTO t SELECT g, md5(g::text), g % 5 FROM generate_series($from, $to) g";
}

sub new_table
{
	my ($rows) = @_;
	return sql(<<"SQL");
SET client_min_messages = warning;
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int PRIMARY KEY, k text, kind int) USING thermos;
CREATE INDEX t_k ON t (k);
CREATE INDEX t_kind ON t (kind);
@{[ load(1, $rows) ]}
SQL
}

sub has_rows
{
	my ($where, $count, $name) = @_;

	is_by_every_plan($where, q{SELECT count(k) FROM t WHERE k > ''}, $count, "$name: $count rows");
	return is_sound($where, 't', "$name: the table is sound");
}

# If its stop event were released first, the process could be left with the event's lock.
sub cancel
{
	my ($pid) = @_;

	sql("SELECT pg_cancel_backend($pid)");
	return wait_until($node, "SELECT pg_blocking_pids($pid) = '{}'");
}

# Unlike wait_for_catchup(), this fails at once if replay has brought the standby down.
sub await_replay
{
	my ($standby) = @_;
	return wait_until($standby, sprintf q{SELECT pg_last_wal_replay_lsn() >= '%s'}, $node->lsn('write'));
}

my $session = new_session($node);

new_table(2000);
my (undef, $errors) = while_stopped($node, $session, 'flush-after-leaf', load(2001, 5000), \&cancel);
like($errors, qr/canceling statement due to user request.*sorted entries to index "t_k"/s,
	'a flush can be cancelled');
has_rows($node, 2000, 'cancelled');

# At row 9000 the function scans for the condition, and survives a cancel meanwhile.
sub define_survivor
{
	my ($condition) = @_;

	return sql(<<'SQL' =~ s/CONDITION/$condition/r);
CREATE OR REPLACE FUNCTION survive_cancel(id int) RETURNS int LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
	IF id = 9000 THEN
		PERFORM FROM t WHERE CONDITION;
	END IF;
	RETURN id;
EXCEPTION WHEN query_canceled THEN
	PERFORM set_config('thermos.stop_at', '', false);
	RETURN id;
END $$;
SQL
}

# A flush for a function's scan is cancelled, and the outer statement goes on.  After a
# checkpoint, the next flush merges many entries with a leaf, and inserts few.
define_survivor(q{k = ''});
for my $rows (300, 3000)
{
	new_table(2000);
	(undef, $errors) = while_stopped($node, $session, 'flush-after-leaf',
		load(9001 - $rows, 9001) =~ s/SELECT g/SELECT survive_cancel(g)/r,
		sub { sql('CHECKPOINT'); cancel(@_) });
	is($errors, q{}, "$rows rows: the statement survives a failed flush");
	is(sql(q{SELECT entries('t_k')}), 2001 + $rows, "$rows rows: each entry is there once");
	has_rows($node, 2001 + $rows, "$rows rows");
}

# GIN would take the entries twice, so there the outer statement fails after all (S9).
new_table(2000);
sql('CREATE INDEX t_kinds ON t USING gin ((ARRAY[kind]))');
define_survivor(q{ARRAY[kind] @> '{1}'});
(undef, $errors) = while_stopped($node, $session, 'flush-after-gin',
	load(8970, 9001) =~ s/SELECT g/SELECT survive_cancel(g)/r, \&cancel);
like($errors, qr/could not add this statement's rows to index "t_kinds"/, 'a failed GIN flush is not repeated');
has_rows($node, 2000, 'GIN');

# A stop event would report a wait of its own, so loads go on until a flush has been seen.
new_table(1);
my $pid = $session->query_safe('SELECT pg_backend_pid()');
my $event = $node->pg_version >= 17 ? 'ThermosIndexFlush' : 'Extension';
my $watcher = new_session($node);
start_query($session, "DO \$\$ BEGIN LOOP TRUNCATE t; @{[ load(1, 3000) ]}; COMMIT; END LOOP; END \$\$");
wait_until($watcher, "SELECT coalesce(wait_event = '$event', false) FROM pg_stat_activity WHERE pid = $pid");
cancel($pid);
like((finish_query($session))[1], qr/canceling statement/, 'pg_stat_activity has shown a flush');
$watcher->quit;

# Versions of one unique key, a page each, fill several leaves.  An update puts the newest on a
# free page among them, and so its entry on a leaf that another's check may have passed.
my $key = q{(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 60) n)};
my $update = 'UPDATE t SET n = n + 1;';
my $checker = new_session($node, 'any-fetch');
sql(<<"SQL");
DROP TABLE t;
CREATE TABLE t (k text PRIMARY KEY, n int DEFAULT 0, pad text) USING thermos WITH (fillfactor = 100);
ALTER TABLE t ALTER k SET STORAGE plain, ALTER pad SET STORAGE plain, ALTER pad SET DEFAULT repeat('x', 3000);
ALTER INDEX t_pkey SET (deduplicate_items = off);
INSERT INTO t VALUES ($key);
SQL
$checker->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
sql($update x 6 . q{BEGIN; INSERT INTO t VALUES (repeat('z', 1900)); ROLLBACK;} . $update x 8 . 'VACUUM (INDEX_CLEANUP on) t');
my $in_check = hold_event($node, 'any-fetch');
start_query($checker, "INSERT INTO t VALUES ($key, 0, '')");
wait_at_event($in_check);
$session->query_safe('SET thermos.hold_after_rows = 0; SET enable_indexscan = off');
start_query($session, "$update RESET ALL");
wait_until($node, "SELECT wait_event = 'BufferContent' OR state = 'idle' FROM pg_stat_activity WHERE pid = $pid"
	  . q{ AND query ~ 'UPDATE|RESET'});
is(sql('SELECT n FROM t'), 14, 'a flush waits for a unique check of its key');
release_event($in_check);
finish_query($session);
like((finish_query($checker))[1], qr/duplicate key/, 'the check then finds the key');
is(sql('SELECT ctid FROM t'), '(7,1)', 'the update has used the free page');
$checker->quit;

# Vacuum has passed the free pages at the start of t_k, and waits for a leaf that a cursor has
# pinned.  Splits then move dead entries to those pages.
sql(<<'SQL');
DROP TABLE t;
CREATE TABLE t (k int) USING thermos;
CREATE INDEX t_k ON t (k);
INSERT INTO t SELECT 10 * generate_series(1, 12000);
DELETE FROM t WHERE k <= 60000;
VACUUM t;
SELECT txid_current();
VACUUM (INDEX_CLEANUP on) t;
DELETE FROM t WHERE k > 90000 AND k % 20 = 0;
SQL
my $size = sql(q{SELECT pg_relation_size('t_k')});
my $vacuum = new_session($node);
$session->query_safe(<<'SQL');
BEGIN;
SELECT prefer('index-only', true);
DECLARE pinning CURSOR FOR SELECT k FROM t WHERE k > 70000;
FETCH pinning;
SQL
start_query($vacuum, 'VACUUM (INDEX_CLEANUP on) t');
wait_until($node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'BufferPin'});
sql('INSERT INTO t SELECT 10 * generate_series(9001, 12000) + 1');
is(sql(q{SELECT pg_relation_size('t_k')}), $size, 'the splits have reused free pages');
$session->query_safe('COMMIT');
finish_query($vacuum);
$vacuum->quit;
is(sql(q{SELECT entries('t_k') - count(*) FROM t}), 0, 'vacuum has followed the splits');
$session->quit;

# First only the temporary file is too large for the disk, and then the index too.
sql(<<'SQL');
DROP TABLE t;
CREATE UNLOGGED TABLE t (id int, k text, kind int) USING thermos;
CREATE INDEX t_k ON t (repeat(left(k, 1), 400));
SQL

sub on_small_disk
{
	my ($statement) = @_;
	my $limited = new_session($node);

	system_or_bail('prlimit', '--pid=' . $limited->query_safe('SELECT pg_backend_pid()'), '--fsize=2000000');
	start_query($limited, "SET maintenance_work_mem = '1MB'; $statement");
	my (undef, $complaints) = finish_query($limited);
	$limited->quit;
	return $complaints;
}

is(on_small_disk(load(1, 8000)), q{}, 'a load needs no room for a temporary file');
sql('CREATE INDEX t_wide ON t (repeat(k, 12)) WHERE id > 8000');
like(on_small_disk(load(8001, 16000)), qr/could not extend file.*index "t_wide"/s, 'an index fills the disk');
is(sql('SELECT count(*) FROM t'), 8000, 'only the first load has stayed');
is_sound($node, 't');

# Hints differ on the two sides: the primary's scans set LP_DEAD, and an image carries some over.
sql('ALTER SYSTEM SET wal_consistency_checking = btree; SELECT pg_reload_conf()');
new_table(2000);
my $standby = new_standby($node, 'standby');
sql(<<"SQL");
DELETE FROM t WHERE id % 3 = 0;
SELECT prefer('index');
SELECT count(id) FROM t WHERE k < '8';
CHECKPOINT;
@{[ load(2001, 2300) ]};
SELECT count(id) FROM t WHERE k >= '8';
@{[ load(2301, 5000) ]};
UPDATE t SET id = -id WHERE id % 2 = 0;
VACUUM t;
COPY t FROM PROGRAM 'seq 5001 6000 | sed "s/.*/&\\tk&\\t1/"';
SQL
await_replay($standby);
has_rows($standby, 5334, 'the standby');

my $hold = hold_event($node, 'flush-after-leaf');
$session = new_session($node, 'flush-after-leaf');
start_query($session, load(7001, 10000));
wait_at_event($hold);
sql('SELECT txid_current(), pg_switch_wal()');
$node->stop('immediate');
$_->{run}->kill_kill for $session, $hold->{session};
$node->start;
has_rows($node, 5334, 'after a crash');
sql('VACUUM t; ' . load(7001, 10000));
await_replay($standby);
has_rows($_, 8334, 'loaded again on ' . $_->name) for $node, $standby;

done_testing();
