# Tables make room for the rows that are being updated, and for no others (M1 to M8).
#
# Each case runs on a heap table and on a thermos one.  The library is not preloaded, and
# each step has a session of its own (M5).
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $node = new_node('room', conf => [ 'synchronous_commit = off', 'jit = off' ]);
my $ROW = q{n, n, 0, repeat('x', 400)};    # 18 to a page

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

# Runs SQL, with a table's name for each @, and returns the bytes of WAL that it wrote.
sub wal_of
{
	my ($table, $sql) = @_;

	return sql("SELECT pg_current_wal_insert_lsn() AS start \\gset\n"
		  . ($sql =~ s/@/$table/gr)
		  . ";\nSELECT pg_current_wal_insert_lsn() - :'start'");
}

# The same on a thermos table and its heap twin.  Returns how many times more heap wrote.
sub on_both
{
	my ($table, $sql) = @_;

	return wal_of("${table}_heap", $sql) / wal_of($table, $sql);
}

sub insert
{
	my ($first, $count) = @_;

	return "INSERT INTO @ SELECT $ROW FROM generate_series($first, $first + $count - 1) n;";
}

sub make_twins
{
	my ($table, $rows, $options) = @_;
	my $create = 'CREATE TABLE @ (id int PRIMARY KEY, a int, k int, pad text)';
	my $fill = 'CREATE INDEX ON @ (a); CREATE INDEX ON @ (k);' . insert(1, $rows) . 'VACUUM @';

	$options //= q{};
	wal_of($table, "$create USING thermos $options; $fill");
	wal_of("${table}_heap", "$create USING heap $options; $fill");
	return;
}

sub pages { my ($table) = @_; return sql("SELECT pg_relation_size('$table') / 8192"); }

sub against_heap { my ($table) = @_; return pages($table) / pages("${table}_heap"); }

sub room
{
	my ($table) = @_;

	return sql("SELECT room_kept FROM pg_stat_thermos WHERE relname = '$table'");
}

# Updates both twins, and returns the percentage of the rows that stayed on their pages in each.
sub staying
{
	my ($table, $update) = @_;

	return map {
		sql(<<"SQL" =~ s/@/$_/gr)
BEGIN;
$update;
SELECT 100 * pg_stat_get_xact_tuples_hot_updated('\@'::regclass)
           / pg_stat_get_xact_tuples_updated('\@'::regclass);
COMMIT
SQL
	} $table, "${table}_heap";
}

# How many pages hold the rows that meet the condition.
sub pages_holding
{
	my ($table, $condition) = @_;

	return sql("SELECT count(DISTINCT (ctid::text::point)[0]) FROM $table WHERE $condition");
}

sub has_heaps_rows
{
	my ($table) = @_;
	my $query = 'SELECT count(*), sum(id::int8 * k) FROM %s WHERE k > -1';

	is_by_every_plan($node, sprintf($query, $table), sql(sprintf $query, "${table}_heap"),
		"$table has heap's rows");
	is_sound($node, $table, "$table is sound");
	return;
}

my $ROUND = 'UPDATE @ SET k = k + 1';
my $ROUNDS = "$ROUND; $ROUND; VACUUM @;" x 3;

# Rows that are updated together, again and again.
make_twins('beats', 900);
on_both('beats', $ROUNDS);
is(room('beats'), 50, 'M1: a batch of whole pages needs half of each');
cmp_ok(on_both('beats', $ROUND), '>', 2, 'M2: and then writes less than half of heap\'s WAL');
cmp_ok(against_heap('beats'), '<=', 1.15, 'M2: in about heap\'s space');

on_both('beats', "$ROUND WHERE id % 4 > 0");
is((staying('beats', "$ROUND WHERE id % 4 > 0"))[0], 100, 'M7: a page is pruned between batches');

on_both('beats', "$ROUND; VACUUM @;" . join q{}, map { insert(1000 + 20 * $_, 20) } 0 .. 29);
is((staying('beats', "$ROUND WHERE id < 1000"))[0], 100, 'M4: inserts leave busy rows their room');
on_both('beats', 'VACUUM @;' . insert(2000, 2000));
is((staying('beats', "$ROUND WHERE id < 1000"))[0], 100, 'M4: and so does a load');
cmp_ok(pages_holding('beats', 'id >= 3000'), '<=', 60, 'M3: new rows that stay still get none');

on_both('beats', 'VACUUM @;' x 16);
is(room('beats'), 0, 'M4: vacuums give up room that is not needed');
on_both('beats', insert(4000, 1500));
cmp_ok(against_heap('beats'), '<=', 1.02, 'M4: and inserts then fill it');
has_heaps_rows('beats');

$node->restart;
on_both('beats', $ROUND);
is(room('beats'), 50, 'M5: the figure is learned again after a restart');
sql('TRUNCATE beats');
is(room('beats'), 0, 'M3: a new file has none');

# With no figure, heap's own HOT updates fare exactly as on heap.
for my $case ([ 'explicit', 'WITH (fillfactor = 100)', q{} ],
	[ 'disabled', q{}, 'SET thermos.make_room = off;' ])
{
	my ($table, $options, $setting) = @$case;
	my $round = q{UPDATE @ SET pad = translate(pad, 'xy', 'yx')};

	make_twins($table, 360, $options);
	on_both($table, $setting . "$round; $round; VACUUM @;" x 3);
	my ($ours, $heaps) = staying($table, $setting . $round);
	is("$ours " . room($table), "$heaps 0", "M1: $table makes no room");
}

make_twins('renumbered', 360);
on_both('renumbered', 'UPDATE @ SET id = -id;' x 2);
is(room('renumbered'), 0, 'M1: updates that room would not help teach nothing');

make_twins('reported', 0);
my $report = new_session($node);
$report->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM pg_class LIMIT 1');
wal_of('reported',
	'INSERT INTO @ VALUES (1, 1, 1); DO $$ BEGIN FOR n IN 1..2000 LOOP '
	  . 'UPDATE @ SET pad = n WHERE id = 1; COMMIT; END LOOP; END $$');
$report->quit;
like(room('reported'), qr/^[1-9]$/, 'M1: an old snapshot teaches no more than single updates do');

make_twins('backfilled', 2700);
on_both('backfilled', $ROUND);
cmp_ok(against_heap('backfilled'), '<=', 1.01, 'M2: a backfill leaves a table dense');
on_both('backfilled', $ROUND);
cmp_ok(against_heap('backfilled'), '<=', 1.1, 'M2: a second adds few roomy pages');

# A queue that keeps its finished jobs, and is never vacuumed.
sub shift_of
{
	my ($first, $batches) = @_;
	my $batch = 'WHERE id BETWEEN b AND b + 29';

	return <<"SQL";
SET enable_seqscan = off;
DO \$\$ BEGIN
	FOR b IN $first .. $first + 30 * ($batches - 1) BY 30 LOOP
		@{[ insert('b', 30) ]} COMMIT;
		$ROUND $batch; COMMIT;
		$ROUND $batch; COMMIT;
	END LOOP;
END \$\$
SQL
}

make_twins('queue', 0);
on_both('queue', shift_of(1, 5));
cmp_ok(on_both('queue', shift_of(151, 60)), '>', 1.7, 'M3: a queue\'s new rows get room');
cmp_ok(pages('queue'), '<=', 1.3 * 1950 / 18, 'M6: which later ones take, with no vacuum');
on_both('queue', insert(10_000, 18_000));
cmp_ok(pages_holding('queue', 'id >= 22600'), '<=', 302, 'M3: a large load uses up the credit');
has_heaps_rows('queue');

# Another worker's snapshot keeps a batch's first versions until its second update is over.
sub shift_beside_worker
{
	my ($first, $batches) = @_;
	my ($ours, $other) = (new_session($node), new_session($node));
	my $count = q{SELECT ordinary_updates FROM pg_stat_thermos WHERE relname = 'shared'};
	my $before = sql($count);

	for my $id (map { $first + 30 * $_ } 0 .. $batches - 1)
	{
		$other->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
		$ours->query_safe((insert($id, 30) . "$ROUND WHERE id >= $id;" x 2) =~ s/@/shared/gr);
		$other->query_safe('COMMIT');
	}
	my $moved = $ours->query_safe($count) - $before;
	$_->quit for $ours, $other;
	return $moved;
}

make_twins('shared', 0);
shift_beside_worker(1, 10);
cmp_ok(shift_beside_worker(301, 10), '<', 30, 'M3: workers that overlap get room for two versions');

make_twins('sieve', 900);
on_both('sieve', "$ROUND WHERE id <= 90; DELETE FROM @ WHERE id % 18 = 0 AND id > 90; VACUUM @");
on_both('sieve', insert(1000, 200));
cmp_ok(pages_holding('sieve', 'id >= 1000'), '<=', 14, 'M6: new rows pass over small gaps');

# For short rows such gaps are worth a visit, unless that costs the page's image.
for my $case ([ 'imaged', q{}, '>', 45 ], [ 'unimaged', 'CHECKPOINT', '<=', 15 ])
{
	my ($table, $checkpoint, $comparison, $pages) = @$case;

	make_twins($table, 900);
	wal_of($table, "$ROUND WHERE id <= 90; DELETE FROM @ WHERE id % 18 = 0 AND id > 90; VACUUM @; $checkpoint");
	wal_of($table, insert(1000, 1500) =~ s/400/10/r);
	cmp_ok(pages_holding($table, 'id >= 1000'), $comparison, $pages, "M6: new rows on $table pages");
}

# Jobs wait over 200 transactions for their first update, and get their second in the next.
make_twins('backlog', 0);
wal_of('backlog', <<"SQL");
SET enable_seqscan = off;
DO \$\$ BEGIN
	FOR b IN 1 .. 1600 BY 4 LOOP
		@{[ insert('b', 4) ]} COMMIT;
		$ROUND WHERE id BETWEEN b - 280 AND b - 277; COMMIT;
		$ROUND WHERE id BETWEEN b - 280 AND b - 277; COMMIT;
	END LOOP;
END \$\$
SQL
cmp_ok(pages('backlog'), '<=', 122, 'M4: finished jobs keep no room for as long as new ones wait');

# Updates rows of a table of 20 full pages, one at a time and a page after another.  The first
# row's update makes the table anew.  Returns how many rows have left those pages.
sub moved_by
{
	my ($column, $first, $last, $between) = @_;

	$between //= q{};
	sql(<<'SQL') if $first == 1;
SET client_min_messages = warning;
DROP TABLE IF EXISTS narrow;
CREATE TABLE narrow (id int PRIMARY KEY, a int, k int, hits int, pad text) USING thermos;
INSERT INTO narrow SELECT n, n, n, 0, repeat('x', 39) FROM generate_series(1, 20 * 97) n;
CREATE INDEX ON narrow (a); CREATE INDEX ON narrow (k); VACUUM ANALYZE narrow
SQL
	return sql(<<"SQL");
DO \$\$ BEGIN FOR n IN $first .. $last LOOP
	UPDATE narrow SET $column = $column + 1 WHERE id = n % 20 * 97 + n / 20 % 97 + 1; COMMIT; $between
END LOOP; END \$\$;
SELECT count(*) FROM narrow WHERE ctid >= '(20,0)'
SQL
}

my $gathered = moved_by('k', 1, 300);
ok($gathered >= 160 && $gathered <= 194, "M8: pages gather a tenth early ($gathered rows)");
is(moved_by('k', 301, 1940), $gathered, 'M8: which lasts for all their rows');
cmp_ok(sql(q{SELECT count(*) FROM narrow WHERE ctid >= '(20,0)' AND ctid < '(21,0)'}),
	'<=', 88, 'M8: the rows that have moved get a tenth too');
cmp_ok(moved_by('hits', 1, 300), '<=', 60, 'M8: updates that heap keeps HOT do not move early');
cmp_ok(moved_by('k', 1, 300, 'IF n % 5 = 0 THEN CHECKPOINT; END IF;'),
	'<=', 60, 'M8: nor do any while moves log images');

done_testing();
