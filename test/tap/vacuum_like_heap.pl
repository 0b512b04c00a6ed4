# Without suspects, vacuum leaves a thermos table as heap's leaves a heap twin.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

my $node = new_node('main', conf => ['thermos.warm_updates = off']);
$node->safe_psql('postgres', 'CREATE EXTENSION pg_freespacemap');

# Runs SQL on both tables, for which it says TWIN, and returns each one's messages.
sub on_both
{
	my ($sql) = @_;
	my %messages;

	for my $table (qw(h t))
	{
		my $method = $table eq 'h' ? 'heap' : 'thermos';
		my $own = $sql =~ s/TWIN/$table/gr =~ s/METHOD/$method/gr;

		$node->psql(
			'postgres', "$own; SELECT pg_stat_force_next_flush()",
			stderr => \$messages{$table},
			on_error_die => 1);
	}
	return \%messages;
}

sub create_twins
{
	my ($rows, @indexes) = @_;

	on_both(
		join ';',
		'DROP TABLE IF EXISTS TWIN',
		'CREATE TABLE TWIN (id int, k int) USING METHOD',
		"INSERT INTO TWIN SELECT i, i % 1000 FROM generate_series(1, $rows) i",
		map { "CREATE INDEX ON TWIN $_" } @indexes);
	return;
}

sub state_of
{
	my ($table) = @_;

	return $node->safe_psql('postgres', <<"SQL");
SELECT 'class', relpages, reltuples, relallvisible, relhasindex, pg_relation_size(oid)
FROM pg_class WHERE relname = '$table';
SELECT 'index', relpages, reltuples FROM pg_class WHERE relname LIKE '$table\\_%idx' ORDER BY relname;
SELECT 'stats', n_live_tup, n_dead_tup, n_ins_since_vacuum, vacuum_count
FROM pg_stat_user_tables WHERE relname = '$table';
SELECT 'space', md5(string_agg(avail::text, ',')) FROM pg_freespace('$table');
SELECT 'map', md5(string_agg(all_visible || ',' || pd_all_visible, ',')) FROM pg_visibility('$table');
SELECT 'items', lp_flags, count(*)
FROM generate_series(0, pg_relation_size('$table') / 8192 - 1) b,
	heap_page_items(get_raw_page('$table', b)) GROUP BY 2 ORDER BY 2;
SELECT 'rows', count(*), sum(id), sum(k) FROM $table;
SELECT 'wrong', pg_check_visible('$table') UNION ALL SELECT 'wrong', pg_check_frozen('$table');
SQL
}

sub counts_in
{
	my ($summary) = @_;

	return [
		$summary =~ /^pages: (\d+ removed, \d+ remain, \d+ scanned)/m,
		$summary =~ /^(tuples.*)/mg,
		$summary =~ /^index scan (bypassed.*)/m
	];
}

# Vacuums both, compares them, and returns what VERBOSE said of the thermos table.
sub vacuum_alike
{
	my ($name, $options, $settings) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my $said =
	  on_both(($settings // q{}) . '; VACUUM (' . join(q{,}, 'VERBOSE', $options || ()) . ') TWIN');

	is_deeply(
		[ state_of('t'), counts_in($said->{t}) ],
		[ state_of('h'), counts_in($said->{h}) ], $name);
	return $said->{t};
}

sub age_of
{
	my ($table) = @_;

	return $node->safe_psql('postgres',
		"SELECT age(relfrozenxid) FROM pg_class WHERE relname = '$table'");
}

create_twins(0, '(id)');
vacuum_alike('an empty table');

create_twins(20_000);
on_both('DELETE FROM TWIN WHERE id % 7 = 0 OR id > 15000');
like(vacuum_alike('no index'), qr/truncated 89 to 67 pages/, 'the tail is cut off');
like(vacuum_alike('nothing to do'), qr/67 remain, 1 scanned/, 'the map lets it skip');
vacuum_alike('no skipping', 'DISABLE_PAGE_SKIPPING');

create_twins(20_000, '(id)', 'USING hash (k)', 'USING brin (id)');
on_both('DELETE FROM TWIN WHERE id % 3 = 0 OR id > 10000');
on_both('BEGIN; INSERT INTO TWIN SELECT i, 0 FROM generate_series(1, 500) i; ROLLBACK');
vacuum_alike('INDEX_CLEANUP off', 'INDEX_CLEANUP off');
vacuum_alike('TRUNCATE off', 'TRUNCATE off');
vacuum_alike('truncation left over');

create_twins(30_000, '(id)');
vacuum_alike('fresh rows');
on_both('DELETE FROM TWIN WHERE id = 5');
like(vacuum_alike('one dead row'), qr/index scan bypassed/, 'is not worth an index scan');
like(vacuum_alike('INDEX_CLEANUP on', 'INDEX_CLEANUP on'), qr/index scans: 1/, 'forces one');

{
	my $reader = new_session($node);

	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	on_both('UPDATE TWIN SET k = -k WHERE id % 10 = 0');
	like(vacuum_alike('an old snapshot'), qr/3000 are dead but not yet/, 'keeps its rows');
	$reader->query_safe('COMMIT');

	create_twins(100, '(id)');
	on_both('BEGIN; INSERT INTO TWIN VALUES (0, 0); ROLLBACK');
	$reader->query_safe(
		    'BEGIN; DECLARE a CURSOR FOR SELECT FROM h; DECLARE b CURSOR FOR SELECT FROM t;'
		  . 'MOVE a; MOVE b');
	like(vacuum_alike('a pinned page'), qr/tuples missed: \d+ dead from 1 pages/, 'is passed over');

	my $freezer = new_session($node);
	start_query($freezer, 'VACUUM (FREEZE) t');
	wait_until($node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'BufferPin'});
	$reader->query_safe('COMMIT');
	finish_query($freezer);
	is(age_of('t'), 0, 'an aggressive vacuum waits for the pin, and freezes everything');
	$_->quit for $reader, $freezer;
}

# PostgreSQL 15 and 16 need 175,000 dead items to fill the least memory they allow.
my $little = $node->pg_version >= 17 ? '64kB' : '1MB';
for my $workers (0, 1)
{
	# A shared TidStore starts out larger than that, so each page makes a round.
	create_twins($workers && $little eq '64kB' ? 2000 : 200_000, '(id)', '(k)');
	on_both('DELETE FROM TWIN WHERE id % 20 > 0');
	my $said = vacuum_alike(
		"several rounds with $workers workers",
		"PARALLEL $workers",
		"SET maintenance_work_mem = '$little'; SET min_parallel_index_scan_size = 0");
	unlike($said, qr/index scans: [01]\n/, 'there were several');
	is(scalar($said =~ /launched 1 parallel/) + 0, $workers, 'with so many workers');
	is_sound($node, 't');
}

# Unfrozen pages that are skipped hold relfrozenxid back.
create_twins(20_000);
$node->safe_psql('postgres', 'SET thermos.eager_freeze = off; VACUUM t');
my $age = age_of('t');
cmp_ok($age, '>', 0, 'relfrozenxid stops at the oldest xmin');
$node->safe_psql('postgres', 'VACUUM t');
is(age_of('t'), $age, 'and stays there while that page is skipped');

create_twins(5_000, '(id)');
on_both('DELETE FROM TWIN WHERE id > 1000');
on_both(<<'SQL');
UPDATE pg_class SET relfrozenxid = (2^32 - 1700000000)::bigint::text::xid WHERE relname = 'TWIN'
SQL
like(vacuum_alike('the failsafe'), qr/as a failsafe.*bypassed by failsafe/s, 'says so');
cmp_ok(age_of('t'), '<', 100, 'and advances relfrozenxid');

create_twins(100, '(id)');
on_both(<<'SQL');
BEGIN; SELECT FROM TWIN FOR KEY SHARE; SAVEPOINT s; SELECT FROM TWIN FOR UPDATE; COMMIT
SQL
vacuum_alike('multixacts', 'FREEZE');
is( $node->safe_psql(
		'postgres', q{SELECT relminmxid::text::int > 1, mxid_age(relminmxid) FROM pg_class WHERE relname = 't'}),
	't|0', 'relminmxid advances');

# Files that end in pages of zeros are what a crash during extension leaves.
create_twins(1000, '(id)');
my @files = map { $node->safe_psql('postgres', "SELECT pg_relation_filepath('$_')") } qw(h t);
$node->stop;
append_to_file($node->data_dir . "/$_", "\0" x (3 * 8192)) for @files;
$node->start;
vacuum_alike('new pages', 'TRUNCATE off');
vacuum_alike('new pages are truncated');

done_testing();
