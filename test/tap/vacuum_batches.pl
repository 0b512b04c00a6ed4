# Vacuum tests stale entries in batches, and mostly deletes them without reading
# the table again (W10, W13).  That takes preloading.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);
use WarmTest qw(new_warm_node new_table while_stopped);

my $node = new_warm_node('main', preload => 1, conf => ['thermos.settle = off']);
my ($vacuum, $other) = map { new_session($node) } 1 .. 2;
my $keys = 'SELECT k FROM t WHERE k > 1';

$other->query_safe('SET client_min_messages = warning');

# Row 2 has the key 11, and a stale entry for 10.
sub during_vacuum
{
	my (%steps) = @_;
	my @holds = map { hold_event($node, $_) } qw(sweep-after-leaf stale-before-delete);

	new_table($other);
	$other->query_safe('UPDATE t SET k = 11 WHERE id = 2');
	$vacuum->query_safe(q{SET thermos.stop_at = 'sweep-after-leaf,stale-before-delete'});
	start_query($vacuum, 'VACUUM (INDEX_CLEANUP on) t');
	for my $step (qw(seen tested))
	{
		my $hold = shift @holds;

		wait_at_event($hold);
		$other->query_safe($steps{$step}) if $steps{$step};
		release_event($hold);
	}
	return scalar finish_query($vacuum);
}

my $comes_back = 'UPDATE t SET k = 10 WHERE id = 2';
my $tidy = q{SELECT FROM prefer('index'); SELECT FROM t WHERE k = 10};

for (
	[ 'a key comes back before its entry is tested', seen => $comes_back ],
	[ 'or after', tested => $comes_back ],
	[ 'a scan deletes the entry, and it comes back after the verdict', seen => $tidy, tested => $comes_back ],
	[ 'or both happen after it', tested => "$tidy; $comes_back" ])
{
	my ($name, %steps) = @{$_};

	during_vacuum(%steps);
	is_by_every_plan($other, $keys, 10, $name);
	is_sound($other, 't');
}

# The entry is tested again after its key has come back, and that fails.
new_table($other);
$other->query_safe(<<'SQL');
CREATE FUNCTION fragile(k numeric) RETURNS numeric IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
	RETURN k / (current_setting('application_name') <> 'broken' OR k <> 10)::int;
END $$;
DROP INDEX t_k;
CREATE INDEX t_k ON t (fragile(k));
SET thermos.trust_index_functions = on;
UPDATE t SET k = 11 WHERE id = 2;
SQL
$vacuum->query_safe(q{SET application_name = 'broken'});
my (undef, $said) = while_stopped($node, $vacuum, 'sweep-after-verdicts', 'VACUUM (INDEX_CLEANUP on) t',
	sub { $other->query_safe($comes_back) });
like($said, qr/could not compute an index entry/, 'the second verdict fails');
is_by_every_plan($other, 'SELECT k FROM t WHERE fragile(k) > 1', 10, 'and the first does not stand in for it');

# Every row has one stale entry, and neighbours in the index are far apart in the table.
sub scattered_table
{
	my ($rows) = @_;

	return $other->query_safe(<<"SQL");
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, k int) USING thermos WITH (fillfactor = 45);
INSERT INTO t SELECT i, hashint4(i) FROM generate_series(1, $rows) i;
CREATE INDEX t_k ON t (k) WITH (fillfactor = 40);
UPDATE t SET k = k # 1;
SQL
}

sub table_buffers
{
	$vacuum->query_safe('SELECT pg_stat_force_next_flush()');
	$other->query_safe('SELECT pg_stat_force_next_flush()');
	return $other->query_safe(q{SELECT pg_stat_get_blocks_fetched('t'::regclass)});
}

sub pages_not_visible
{
	return $other->query_safe(q{SELECT count(*) FROM pg_visibility_map('t') WHERE NOT all_visible});
}

$vacuum->query_safe('RESET thermos.stop_at');
scattered_table(20_000);
my $before = table_buffers();
$vacuum->query_safe('VACUUM t');
cmp_ok(
	table_buffers() - $before,
	'<', 6 * $other->query_safe(q{SELECT pg_relation_size('t') / 8192}),
	'vacuum reads each page a few times, and not once for each stale entry');
is(pages_not_visible(), 0, 'and certifies every chain');
is_sound($other, 't');

# The suspects fit in one round, and their stale entries do not fit in one batch.
scattered_table(20_000);
my $hold = hold_event($node, 'stale-before-delete');
my $log_size = -s $node->logfile;
$vacuum->query_safe(q{SET maintenance_work_mem = '1MB'; SET thermos.stop_at = 'stale-before-delete'});
start_query($vacuum, 'VACUUM (PARALLEL 0) t');
$other->query_safe('SELECT pg_log_backend_memory_contexts(' . wait_at_event($hold) . ')');
$node->wait_for_log(qr/Grand total: \d+ bytes/, $log_size);
release_event($hold);
scalar finish_query($vacuum);
my %bytes = slurp_file($node->logfile, $log_size) =~ /thermos (suspects|sweep): (\d+) total/g;
cmp_ok($bytes{sweep}, '>', 100_000, 'a batch takes what the suspects leave');
cmp_ok($bytes{suspects} + $bytes{sweep}, '<', 2**20, 'and no more');
is(pages_not_visible(), 0, 'several batches certify every chain');
is_sound($other, 't');

scattered_table(2000);
$other->query_safe('VACUUM t; UPDATE t SET k = k # 2 WHERE id % 100 = 0');
scalar while_stopped($node, $vacuum, 'stale-before-delete', 'VACUUM (INDEX_CLEANUP on) t',
	sub { $other->query_safe('INSERT INTO t SELECT i, hashint4(i) FROM generate_series(2001, 12000) i') });
is_sound($other, 't', 'a chain is not certified if a split has moved its stale entry');

$_->quit for $vacuum, $other;
done_testing();
