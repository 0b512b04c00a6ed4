# TOAST pages are frozen early (T4).  They and the kept values outlast a vacuum in mid-comparison,
# replay, a crash, thermos_revert and DROP EXTENSION.
use strict;
use warnings FATAL => 'all';

use FreezeTest qw(catch_up);
use Test::More;
use ThermosTest qw(:all);

my $node = new_node(
	'primary',
	checksums => 0,
	allows_streaming => 1,
	preload => 1,
	conf => [
		'wal_log_hints = off', 'wal_consistency_checking = all',
		'shared_buffers = 32MB', 'bgwriter_lru_maxpages = 0',
		'thermos.settle_delay = 300ms', 'thermos.protect_standbys = off',
		q{thermos.stop_at = 'settle-after-page'}
	]);
my $standby = new_standby($node, 'standby');
my $session = new_session($node);
my $other = new_session($node);

sub run { my ($sql) = @_; return $session->query_safe($sql); }

# The last of a document's chunks is short enough to fill a gap on an earlier page.
run('CREATE FUNCTION document(n int) RETURNS text IMMUTABLE RETURN repeat(md5(n::text), 510)');

# Returns the name of the new table's TOAST table.
sub create_table
{
	my ($name) = @_;

	return run(<<"SQL");
CREATE TABLE $name (id int PRIMARY KEY, n int, body text) USING thermos;
ALTER TABLE $name ALTER body SET STORAGE external;
SELECT reltoastrelid::regclass FROM pg_class WHERE relname = '$name'
SQL
}

sub fill
{
	my ($name, $rows) = @_;

	return "INSERT INTO $name SELECT i, 0, document(i) FROM generate_series(1, $rows) i";
}

sub marked { my ($toast) = @_; return run("SELECT * FROM pg_visibility_map_summary('$toast')"); }

# The pages with a chunk that is not frozen, or without both map bits.  The first is left to heap.
sub unfrozen_pages
{
	my ($server, $toast) = @_;

	return $server->safe_psql('postgres', <<"SQL");
SELECT string_agg(blkno::text, ',') FROM pg_visibility('$toast')
WHERE NOT (all_frozen AND pd_all_visible)
	OR EXISTS (SELECT FROM heap_page_items(get_raw_page('$toast', blkno)) WHERE t_infomask & 768 <> 768)
SQL
}

sub row_count_is_close
{
	my ($toast) = @_;

	return run("SELECT reltuples / (SELECT count(*) FROM $toast) BETWEEN 0.5 AND 2 FROM pg_class"
		  . " WHERE oid = '$toast'::regclass") eq 't';
}

sub is_settled
{
	my ($toast, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)

	wait_until($session, "SELECT bool_and(all_frozen) IS TRUE FROM pg_visibility_map('$toast') WHERE blkno > 0");
	return is(unfrozen_pages($node, $toast), '0', $name);
}

my %toast = map { $_ => create_table($_) }
  qw(upserted selected copied updated staged locked vacuumed young churned passed_over);

# The settle worker.
run(fill('upserted', 40) . ' ON CONFLICT DO NOTHING');
run(fill('selected', 40));
$node->safe_psql('postgres', join "\n", 'COPY copied FROM STDIN;', (map { "$_\t0\t" . 'x' x 16_320 } 1 .. 10), '\.', q{});
run('INSERT INTO updated VALUES (1, 0); UPDATE updated SET body = document(id)');
run('INSERT INTO staged VALUES (1, 0); UPDATE staged SET body = (SELECT body FROM selected WHERE id = 1)');
is_settled($toast{$_}, "the worker settles the chunks of $_ rows") for qw(upserted selected copied updated staged);
wait_until($session, "SELECT bool_and(all_frozen) FROM pg_visibility_map('$_')") for qw(upserted selected copied);

run('CHECKPOINT');
my $start = run('SELECT pg_current_wal_insert_lsn()');
run("VACUUM FREEZE $toast{selected}");
cmp_ok(run("SELECT (pg_current_wal_insert_lsn() - '$start') / pg_relation_size('$toast{selected}')"),
	'<', 0.1, q{heap's vacuum need not log them again});
ok(row_count_is_close($toast{selected}), 'and still learns how many chunks there are');

# A command that waits for the table need not wait until all its TOAST pages are settled.  The delay puts
# this job in a tick that has no time limit, which would make the worker pause anyway.
{
	my $hold = hold_event($node, 'settle-after-page');

	# The row's own page is left out, so that the worker's first stop is in the TOAST table.
	run(<<'SQL');
BEGIN;
INSERT INTO locked VALUES (1, 0, repeat('x', 800000)), (2, 0, '');
DELETE FROM locked WHERE id = 2;
COMMIT
SQL
	wait_at_event($hold);
	start_query($other, 'BEGIN; LOCK locked IN SHARE MODE');
	wait_until($session, q{SELECT count(*) > 0 FROM pg_locks WHERE mode = 'ShareLock' AND NOT granted});
	release_event($hold);
	my $output = finish_query($other);
	cmp_ok((split /[|]/, marked($toast{locked}))[0], '<=', 32, 'it gives way to a lock on their table');
	$other->query_safe('COMMIT');
	is_settled($toast{locked}, 'and comes back');
}

# Vacuum, with the worker out of the way.
run('SET thermos.settle = off');
run(fill('vacuumed', 40));
run(fill($_, 10)) for qw(churned passed_over);
run('VACUUM (PROCESS_TOAST off) vacuumed');
is(marked($toast{vacuumed}), '0|0', 'a vacuum that is to leave the TOAST table alone does so');
run('VACUUM vacuumed');
is(unfrozen_pages($node, $toast{vacuumed}), '0', 'any other freezes its new pages');
ok(row_count_is_close($toast{vacuumed}), 'and leaves it a row count');

$other->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
run(fill('young', 10) . '; VACUUM young');
is(marked($toast{young}), '0|0', 'but not those that a snapshot cannot see');
$other->query_safe('COMMIT');

run('SET thermos.eager_freeze = off; VACUUM young; RESET thermos.eager_freeze');
like(marked($toast{young}), qr/^[1-9]\d*[|]0$/, 'nor with thermos.eager_freeze off');

# Dead chunks share pages with those of a value that is being compared.  Their index entries
# are on the leaf that the comparison has pinned.
{
	my $hold = hold_event($node, 'values-after-chunk');
	my $saver = new_session($node, 'values-after-chunk');

	run(q{UPDATE churned SET body = 'short' WHERE id % 2 = 0});
	start_query($saver, 'UPDATE churned SET n = 1, body = document(id) WHERE id % 2 = 1');
	wait_at_event($hold);
	start_query($other, 'VACUUM (INDEX_CLEANUP on, TRUNCATE off) churned');
	wait_until($session, q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'BufferPin'});
	release_event($hold);
	my $output = finish_query($saver) . finish_query($other);
	$saver->quit;
	is(run('SELECT count(*) FROM churned WHERE body = document(id) AND n = 1'),
		5, 'values are compared while their TOAST table is vacuumed');
	is(run(q{SELECT large_values_kept FROM pg_stat_thermos WHERE relname = 'churned'}), 5, 'and kept');
	is(run("SELECT pg_check_visible('$toast{churned}')"), q{}, 'no page with a dead chunk is all-visible');
}

run('CHECKPOINT; VACUUM passed_over');
like(marked($toast{passed_over}), qr/^[1-9]\d*[|]0$/, 'vacuum does not freeze where that would log an image');

# Frozen chunks that versions share, in a committed update and in one that the crash cuts short.
my $sound = 'SELECT count(*), sum(n) FROM upserted WHERE body = document(id)';
run('UPDATE upserted SET n = 1, body = document(id); VACUUM upserted');
$other->query_safe('BEGIN; UPDATE upserted SET n = 2, body = document(id + id % 2)');
catch_up($node, $standby);
is($standby->safe_psql('postgres', $sound), '40|40', 'a standby reads the kept values');
is(unfrozen_pages($standby, $toast{$_}), '0', "and has the $_ table's chunks frozen") for qw(copied vacuumed);
$standby->stop;

$node->stop('immediate');
$_->{run}->kill_kill for $session, $other;
$node->start;
$session = new_session($node);
is(run("VACUUM upserted; $sound"), '40|40', 'they outlast a crash');
is(unfrozen_pages($node, $toast{$_}), '0', "and so do the $_ table's frozen chunks") for qw(copied vacuumed);
is_sound($session, 'upserted');

my $files = "SELECT pg_relation_filenode('upserted'), pg_relation_filenode('$toast{upserted}')";
my $before = run($files);
run('UPDATE upserted SET n = 3, body = document(id)');
run('DROP TABLE ' . join q{, }, grep { $_ ne 'upserted' } keys %toast);
run(q{SELECT thermos_revert('upserted'); DROP EXTENSION thermos});
is(run($files), $before, 'going back to heap rewrites neither the table nor its TOAST table');
is(run("VACUUM FREEZE upserted; $sound"), '40|120', 'heap reads and vacuums the kept values');
is(run(q{SELECT * FROM verify_heapam('upserted', check_toast => true)}), q{}, 'and finds no fault');

$session->quit;
done_testing();
