# Scans that hold or delete stale entries, beside writers and vacuum.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node new_table while_stopped);

my $node = new_warm_node('readers');
my ($reader, $other, $third) = map { new_session($node) } 1 .. 3;

# The scan meets row 1 first, and then row 2 through a stale entry and through its own.
sub table_with_stale_entry
{
	new_table($other);
	return $other->query_safe('UPDATE t SET k = 11 WHERE id = 2');
}

sub open_cursor
{
	my ($plan, $query) = @_;

	return $reader->query_safe(
		"BEGIN; SELECT FROM prefer('$plan', true); DECLARE c CURSOR FOR $query; MOVE c");
}

sub rest_of_cursor { return $reader->query_safe('FETCH ALL FROM c; COMMIT') }
sub marks { return $other->query_safe(q{SELECT marks('t')}) }

$other->query_safe(<<'SQL');
CREATE FUNCTION unvetted(k numeric) RETURNS numeric IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN k; END';
SET thermos.trust_index_functions = on;
SQL
for my $case (map { ([ LOGGED => $_ ], [ UNLOGGED => $_ ]) } 'k', '(k + 0)', 'unvetted(k)')
{
	my ($persistence, $key) = @{$case};

	# An index scan of a column goes by the position that an earlier scan has read.  Without
	# WAL it keeps its leaf pinned, as on heap, and vacuum cannot get past it.
	for my $plan ('bitmap', $persistence eq 'LOGGED' ? 'index' : ())
	{
		# A bitmap scan may pin one page ahead, so the stale entry is for a third.
		new_table($other, "($key)");
		$other->query_safe("ALTER TABLE t SET $persistence");
		$other->query_safe('INSERT INTO t VALUES (3, 20); UPDATE t SET k = 21 WHERE id = 3');
		open_cursor($plan, "SELECT id, k FROM t WHERE $key <= 20");
		$other->query_safe('VACUUM (INDEX_CLEANUP on) t');
		is(marks(), '--C', "$persistence: vacuum gets past an idle $plan scan of $key, and certifies");
		$other->query_safe('UPDATE t SET v = 1 WHERE id = 3');
		is(rest_of_cursor(), '2|10', 'the scan drops the stale entry that it still holds');
	}
}

my $vacuum_waits_or_has_ended = <<'SQL';
SELECT count(*) > 0 FROM pg_stat_activity
WHERE query ^@ 'VACUUM' AND (wait_event = 'BufferPin' OR state = 'idle')
SQL
for my $deleter ('vacuum', 'another scan')
{
	table_with_stale_entry();
	open_cursor('index-only', 'SELECT k FROM t WHERE k > 0');
	is($other->query_safe(q{SELECT FROM prefer('index'); SELECT FROM t WHERE k = 10; SELECT entries('t_k')}),
		2, 'a scan deletes an entry that an index-only scan holds')
	  if $deleter ne 'vacuum';
	start_query($third, 'VACUUM (INDEX_CLEANUP on) t');
	wait_until($other, $vacuum_waits_or_has_ended);
	is(rest_of_cursor(), '11', "vacuum waits for an index-only scan whose entry $deleter deletes");
	scalar finish_query($third);
	is($other->query_safe(q{SELECT marks('t'), all_visible FROM pg_visibility_map('t', 1)}),
		'-C|t', 'and then the page is all-visible');
	$third->query_safe('SELECT');
}

table_with_stale_entry();
$other->query_safe('VACUUM (INDEX_CLEANUP off) t');
is($other->query_safe(q{SELECT marks('t'), all_visible FROM pg_visibility_map('t', 1)}),
	'-S|f', 'a page with a suspect is not all-visible');
is_by_every_plan($other, 'SELECT k FROM t WHERE k > 1', '11', 'so an index-only scan looks');

# The cursor is opened by the update, and so sees the version that the update then writes.
table_with_stale_entry();
$other->query_safe(<<'SQL');
CREATE FUNCTION open_and_wait() RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    c refcursor := 'c';
BEGIN
    OPEN c FOR SELECT id, k, v FROM t WHERE k > 0;
    MOVE c;
    PERFORM pg_advisory_xact_lock(1);
    RETURN 2;
END $$;
SELECT pg_advisory_lock(1);
SQL
start_query($reader,
	q{BEGIN; SELECT FROM prefer('index', true); UPDATE t SET v = 1 WHERE id = (SELECT open_and_wait())});
wait_until($other, 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
$other->query_safe('VACUUM (INDEX_CLEANUP on) t');
is(marks(), '-C', 'vacuum certifies a row that an update has yet to reach');
$other->query_safe('SELECT pg_advisory_unlock(1)');
scalar finish_query($reader);
is(rest_of_cursor(), '2|11|1', 'a scan younger than that update finds the new version once');

for my $deleter ('SELECT id FROM t WHERE k = 10', 'VACUUM (INDEX_CLEANUP on) t')
{
	for my $ending (qw(COMMIT ROLLBACK))
	{
		table_with_stale_entry();
		$reader->query_safe(q{SELECT FROM prefer('index')});
		scalar while_stopped($node, $reader, 'stale-before-delete', $deleter,
			sub { $other->query_safe('BEGIN; UPDATE t SET k = 10 WHERE id = 2') });
		$other->query_safe($ending);
		is_by_every_plan(
			$other, 'SELECT k FROM t WHERE k > 1',
			$ending eq 'COMMIT' ? 10 : 11,
			"a key comes back before \"$deleter\" deletes its entry, then $ending");
		is_sound($other, 't');
	}
}

table_with_stale_entry();
scalar while_stopped(
	$node, $other, 'update-after-marks',
	'UPDATE t SET k = 10 WHERE id = 2',
	sub { $reader->query_safe('SELECT id FROM t WHERE k = 10') });
is_by_every_plan($other, 'SELECT k FROM t WHERE k > 1', 10, 'or just before the writer looks for it');

new_table($other);
$third->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
$other->query_safe('UPDATE t SET k = 11 WHERE id = 2; VACUUM (INDEX_CLEANUP on) t');
is_by_every_plan($other, 'SELECT id FROM t WHERE k = 10', q{}, 'a new snapshot passes the old key');
is_by_every_plan($third, 'SELECT id FROM t WHERE k = 10', 2, 'and leaves it to an old one');
$third->query_safe('COMMIT');

# The rebuild puts both rows in two posting lists.  nbtree asserts that none is in two.
new_table($other, '((k::int))');
$other->query_safe(<<'SQL');
UPDATE t SET k = 5;
VACUUM (INDEX_CLEANUP on) t;
BEGIN; UPDATE t SET k = 6; REINDEX INDEX t_k; COMMIT;
DELETE FROM t WHERE id = 1;
SQL
is($other->query_safe(q{SELECT FROM prefer('index'); SELECT count(id) FROM t WHERE k::int = 5}),
	0, 'a scan passes a dead chain that is in two posting lists');

SKIP:
{
	skip 'without caches, a locked catalog stops every session', 2 if discards_caches($node);

	# The duplicate is found under the leaf's lock, where no deadlock would be detected.
	table_with_stale_entry();
	my $fresh = new_session($node);
	my $pid = $fresh->query_safe('INSERT INTO t VALUES (3, 3); SELECT pg_backend_pid()');
	my $has_ended_or_waits = <<"SQL";
SELECT query ^@ 'EXECUTE' AND (state = 'idle' OR wait_event_type = 'Lock') IS TRUE
FROM pg_stat_activity WHERE pid = $pid
SQL
	# Whoever must go on while the catalog is locked fills its caches first.
	$third->query_safe($has_ended_or_waits);
	$fresh->query_safe('PREPARE duplicate AS INSERT INTO t VALUES (2, 0); EXPLAIN EXECUTE duplicate');
	$other->query_safe('SELECT k FROM t WHERE id = 2; BEGIN; LOCK pg_amproc');
	start_query($fresh, 'EXECUTE duplicate');
	wait_until($third, $has_ended_or_waits);
	is($other->query_safe(q{SELECT FROM prefer('index', true); SELECT k FROM t WHERE id = 2; COMMIT}),
		11, 'the holder of a catalog lock reads a key that another inserts again');
	like((finish_query($fresh))[1], qr/duplicate key/, 'and the other is refused');
	$fresh->quit;
}

$_->quit for $reader, $other, $third;
done_testing;
