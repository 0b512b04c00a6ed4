# An index that is built while a snapshot sees replaced versions serves at once where
# heap's does, gives that snapshot its rows, and fails only where heap's build does.
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node);

my $node = new_warm_node('new_indexes');
my ($old, $current, $other) = map { new_session($node) } 1 .. 3;

$current->query_safe('SET client_min_messages = warning');

# Makes the table t anew, and then has $old take a snapshot.
sub new_table_and_snapshot
{
	my ($method, $workers) = @_;

	$current->query_safe(<<"SQL");
DROP TABLE IF EXISTS t;
CREATE TABLE t (id int PRIMARY KEY, k int, x numeric, word text, doc jsonb)
USING $method WITH (fillfactor = 10, parallel_workers = $workers);
CREATE INDEX ON t (k);
CREATE INDEX ON t ((doc -> 'a'));
INSERT INTO t VALUES (1, 1, 1, 'one', '{"a": 1, "b": 1}'), (2, 2, 2, '2', '{"a": 2, "b": 2}');
SQL
	return $old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT; SAVEPOINT unlocked');
}

sub is_held_back
{
	return $current->query_safe(q{SELECT indcheckxmin FROM pg_index WHERE indexrelid = 't_new'::regclass}) eq 't';
}

# Each is a series of changes to row 1, the new index, and a condition that the index serves.
my @served_at_once = (
	[ ['k = 5'], 'INDEX t_new ON t (x)', 'x > 0' ],
	[ ['k = 5'], 'UNIQUE INDEX t_new ON t (x)', 'x > 0' ],
	[ [ 'k = 5', q{word = 'uno'} ], 'INDEX t_new ON t (x)', 'x > 0', 'better than heap' ],
	[ ['k = 5'], 'INDEX t_new ON t USING gin (doc)', q{doc ? 'a'} ],
	[ [q{k = 5, word = 'ONE'}], 'UNIQUE INDEX t_new ON t (lower(word))', q{lower(word) > ''} ],
	[ ['k = 5, x = 7'], 'INDEX t_new ON t (x)', 'x > 0' ],
	[ [ 'k = 5, x = 7', 'k = 6, x = 1', 'k = 7' ], 'INDEX t_new ON t (x)', 'x > 0' ],
	[ ['k = 5'], 'INDEX t_new ON t (x) WHERE k = 5', 'k = 5' ],
	[ ['k = 5'], 'INDEX t_new ON t (x) WHERE k < 5', 'k < 5' ],
	[ [q{doc = doc || '{"b": 7}'}], q{INDEX t_new ON t ((doc -> 'b'))}, q{doc -> 'b' > '0'} ]);

for my $case (@served_at_once)
{
	my ($changes, $index, $condition, $beats_heap) = @{$case};
	my $query = "SELECT id, k, x FROM t WHERE $condition";

	for my $method ($beats_heap ? () : 'heap', 'thermos')
	{
		new_table_and_snapshot($method, 0);
		$current->query_safe(join q{}, (map { "UPDATE t SET $_ WHERE id = 1;" } @{$changes}), "CREATE $index");
		ok(!is_held_back(), "$method, after @{$changes}: $index serves at once");
		for my $command ($method eq 'heap' ? () : ('SELECT', 'REINDEX INDEX t_new'))
		{
			$current->query_safe($command);
			is_by_every_plan($old, $query, undef, 'the old snapshot has its rows');
			is_by_every_plan($current, $query, undef, 'and so has a new one');
			is_sound($current, 't');

			# REINDEX would wait for the old transaction's lock.
			$old->query_safe('ROLLBACK TO unlocked');
		}
		$old->query_safe('COMMIT');
	}
}

new_table_and_snapshot('thermos', 1);
$current->query_safe('UPDATE t SET k = 5, x = 7 WHERE id = 1; CREATE INDEX t_new ON t (x) WHERE k > 0');
ok(!is_held_back(), 'a parallel build serves at once too');
is_by_every_plan($old, 'SELECT x FROM t WHERE k > 0 AND x > 0', "1\n2", 'with the old rows');
$old->query_safe('COMMIT');
$current->query_safe('VACUUM (INDEX_CLEANUP on) t');
is($current->query_safe(q{SELECT entries('t_new')}), 2, 'vacuum removes the entry that the old snapshot needed');

my $incompressible = q{(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 400) g)};

# An index that cannot hold the old version's entry is kept from the old snapshot.
for my $case (
	[ 'x = 7', 'UNIQUE INDEX t_new ON t (x)', 'x = 1' ],
	[ 'x = 1.0', 'INDEX t_new ON t (x)', q{x = 1 AND x::text = '1'} ],
	[ 'x = 7', 'INDEX t_new ON t (x); RESET ALL', 'x = 1', 'SET thermos.warm_updates = off;' ],
	[ 'x = 7', 'INDEX t_new ON t (x)', 'x = 1', q{CREATE INDEX ON t (id) WHERE doc @? '$.a.datetime()';} ],
	[ q{word = '1'}, 'INDEX t_new ON t ((word::int))', q{id = 1} ])
{
	my ($change, $index, $condition, $setting) = @{$case};

	new_table_and_snapshot('thermos', 0);
	$setting //= q{};
	$current->query_safe("UPDATE t SET k = 5, $change WHERE id = 1; $setting CREATE $index");
	ok(is_held_back(), "after $change, $index is kept from older snapshots");
	is_by_every_plan($old, "SELECT id FROM t WHERE id > 0 AND $condition", 1, 'which still find their row');
	$old->query_safe('COMMIT');
}

# The old version was replaced by a transaction that began after the index's builder, so
# that the catalog cannot tell that it is older than the index.
for my $workers (0, 1)
{
	for my $case (
		[ q{'one'}, '((word::int))', 'word::int > 0' ],
		[ q{'one'}, '(x) WHERE word::int > 0', 'word::int > 0' ],
		[ q{'one'}, 'USING brin ((word::int))', 'word::int > 0' ],
		[ $incompressible, '(word)', q{word > ''} ])
	{
		my ($unfit, $index, $condition) = @{$case};
		my $query = "SELECT word FROM t WHERE $condition";

		new_table_and_snapshot('thermos', $workers);
		$current->query_safe("UPDATE t SET word = $unfit WHERE id = 1; BEGIN; SELECT txid_current()");
		$other->query_safe(q{UPDATE t SET word = '1' WHERE id = 1});
		$current->query_safe("CREATE INDEX t_new ON t $index; COMMIT");
		$other->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
		start_query($current, q{UPDATE t SET k = 5, word = '3' WHERE id = 1; REINDEX INDEX t_new});
		is((finish_query($current))[1], q{}, "REINDEX of $index, $workers workers, survives a version older than it");
		is_by_every_plan($other, $query, "1\n2", 'and serves a snapshot that is newer than the index');
		is_by_every_plan($current, $query, "2\n3", 'and a new one');
		$_->query_safe('COMMIT') for $old, $other;
		is_sound($current, 't');
	}
}

# An error that the row does not explain must not cost a snapshot its entry.
new_table_and_snapshot('thermos', 0);
$current->query_safe(<<'SQL');
CREATE FUNCTION starved(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	IF k = 1 AND current_setting('application_name') = 'starved' THEN RAISE out_of_memory; END IF;
	RETURN k;
END $$;
CREATE INDEX t_new ON t (starved(k));
SET thermos.trust_index_functions = on;
UPDATE t SET k = 5 WHERE id = 1;
SET application_name = starved;
SQL
start_query($current, 'REINDEX INDEX t_new');
like((finish_query($current))[1], qr/out_of_memory/, 'REINDEX fails for want of memory');

$_->quit for $old, $current, $other;
done_testing;
