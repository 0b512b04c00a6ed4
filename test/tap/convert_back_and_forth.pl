# A partitioned table goes to thermos and back, again and again, beside writers and
# beside readers that compare each index with the table.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

plan skip_all => 'THERMOS_FULL is not set' if !$ENV{THERMOS_FULL};

my $rounds = $ENV{THERMOS_SOAK} ? 100 : 4;
my $node = new_node('switching', preload => 1, conf => [q{lock_timeout = '100s'}]);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

# Writes a pgbench script, and returns the options that name it.
sub script
{
	my ($name, $weight, $text) = @_;
	my $path = $node->basedir . "/$name.sql";

	append_to_file($path, $text);
	return ('-f', "$path\@$weight");
}

sql(<<'SQL');
CREATE TABLE t (id int PRIMARY KEY, k int, v int) PARTITION BY HASH (id);
CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0) WITH (fillfactor = 30);
CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1) WITH (fillfactor = 30);
CREATE INDEX ON t (k);
CREATE INDEX ON t (abs(k));
CREATE INDEX ON t (id) WHERE k < 0;
INSERT INTO t SELECT g, g, 0 FROM generate_series(1, 300) g;
CREATE TABLE go_on AS SELECT 1;

-- Rows by one condition, where an index can and where none can be used.
CREATE PROCEDURE compare(indexed text, unindexed text) SET enable_bitmapscan = off
SET enable_seqscan = off SET jit = off LANGUAGE plpgsql AS $$
DECLARE
	rows CONSTANT text = 'SELECT array_agg((id, k)::text ORDER BY id + 0) FROM t WHERE ';
	agree boolean;
BEGIN
	EXECUTE format('SELECT (%s) IS NOT DISTINCT FROM (%s)', rows || indexed, rows || unindexed)
	INTO agree;
	ASSERT agree, indexed;
END $$;
SQL

my $row = "\\set id random(1, 300)\n\\set k random(-20, 20)\n";
my @scripts = (
	script('warm', 20, "${row}UPDATE t SET k = :k WHERE id = :id;"),
	script('hot', 10, "${row}UPDATE t SET v = v + 1 WHERE id = :id;"),
	script('undone', 3, "${row}BEGIN;\nUPDATE t SET k = :k WHERE id = :id;\nROLLBACK;"),
	script('reborn', 3, <<"SQL"),
${row}DELETE FROM t WHERE id = :id;
INSERT INTO t VALUES (:id, :k, 0) ON CONFLICT DO NOTHING;
SQL
	script('read', 3, <<'SQL'));
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT 1 / count(*) FROM go_on;
\sleep 5 ms
CALL compare('k > -99', 'true');
CALL compare('abs(k) >= 0', 'true');
CALL compare('k < 0 AND id > 0', 'k + 0 < 0');
COMMIT;
SQL
my $load = IPC::Run::start(
	[ qw(pgbench -n -c 4 -M prepared -T 20000 --random-seed=1), @scripts, $node->connstr('postgres') ],
	'>', \my $report, '2>', \my $complaints);

# Drivers send the call as a prepared statement.
my @revert = script('revert', 1, q{SELECT thermos_revert('t')});
for my $round (1 .. $rounds)
{
	sql(q{SELECT thermos_convert('t'); SELECT pg_stat_thermos_reset()});
	wait_until($node, 'SELECT min(warm_updates) > 100 FROM pg_stat_thermos');
	$node->command_ok([ qw(pgbench -n -t 1 -M prepared), @revert, 'postgres' ], "revert $round");
}
sql('DELETE FROM go_on');
$load->finish;

is(join("\n", grep { /ERROR/ && !/division by zero/ } split /\n/, $complaints),
	q{}, 'no reader found an index wrong, and no writer failed');
is(sql('SELECT count(*) FROM pg_stat_thermos'), 0, 'the table is heap');
is_by_every_plan($node, 'SELECT id, k FROM t WHERE k < 0', undef, 'with each row once');
$node->command_ok([qw(pg_amcheck --heapallindexed -t t0 -t t1 postgres)], 'pg_amcheck passes');

done_testing();
