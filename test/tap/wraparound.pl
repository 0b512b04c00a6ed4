# The transaction and multixact counters go once round, and on, under rows in
# every state that thermos can leave them in.  A heap twin says what is right.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use ThermosTest qw(:all);

my $node = new_node(
	'main',
	checksums => 0,
	preload => 1,
	conf => [
		'autovacuum_freeze_max_age = 2000000000',
		'autovacuum_multixact_freeze_max_age = 2000000000',
		'thermos.settle_delay = 0'
	]);

# Each table, and what it needs besides the common history.
my %options = (
	twin => 'USING heap WITH (fillfactor = 50)',
	certified => 'USING thermos WITH (fillfactor = 50, vacuum_index_cleanup = on)',
	suspect => 'USING thermos WITH (fillfactor = 50, vacuum_index_cleanup = off)');

sub run
{
	my ($sql) = @_;

	return $node->safe_psql('postgres', $sql);
}

run(<<'SQL');
ALTER DATABASE template0 IS_TEMPLATE false; DROP DATABASE template0;
ALTER DATABASE template1 IS_TEMPLATE false; DROP DATABASE template1;
CREATE TABLE settled (id int PRIMARY KEY) USING thermos;
CREATE TABLE compact (id int PRIMARY KEY) USING thermos;
CREATE TABLE born (id int) PARTITION BY RANGE (id);
SQL
run("CREATE TABLE $_ (id int PRIMARY KEY, k int) $options{$_}; CREATE INDEX ON $_ (k)")
  for sort keys %options;

# Rows from $first on, and changes to all rows.  A key-share lock under an update
# makes a multixact.
sub history
{
	my ($table, $first) = @_;
	my $step = $first / 1000;

	return <<"SQL";
INSERT INTO $table SELECT i, i FROM generate_series($first, $first + 499) i;
UPDATE $table SET k = k + 100000 WHERE id % 7 = $step;
BEGIN; SELECT FROM $table WHERE id % 5 = 0 FOR KEY SHARE;
SAVEPOINT s; UPDATE $table SET k = -k WHERE id % 10 = 0; COMMIT;
BEGIN; SELECT FROM $table WHERE id % 11 = 0 FOR KEY SHARE;
SAVEPOINT s; UPDATE $table SET k = 0 WHERE id % 11 = 0; ROLLBACK;
BEGIN; INSERT INTO $table VALUES (-1, -1); DELETE FROM $table WHERE id % 13 = 0; ROLLBACK;
DELETE FROM $table WHERE id % 17 = $step;
SQL
}

sub write_rows
{
	my ($first) = @_;
	my $ids = "SELECT generate_series($first, $first + 999) AS id";

	run(join q{}, 'SET thermos.settle = off;', map { history($_, $first) } sort keys %options);
	run(<<"SQL");
INSERT INTO settled $ids;
SET thermos.settle = off;
INSERT INTO compact $ids;
CREATE TABLE born_$first USING thermos AS $ids;
ALTER TABLE born ATTACH PARTITION born_$first FOR VALUES FROM ($first) TO ($first + 1000);
SQL
	wait_until($node, q{SELECT bool_and(all_frozen) FROM pg_visibility_map('settled')});

	# A multixact's end is known from the next one's start, so the last must not matter.
	run('CREATE TEMP TABLE scratch AS SELECT 1; BEGIN; SELECT FROM scratch FOR KEY SHARE;'
		  . 'SAVEPOINT s; SELECT FROM scratch FOR UPDATE; COMMIT');
	return;
}

sub rows_are_right
{
	my ($count, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my $session = new_session($node);
	my $summary = 'SELECT count(*), sum(hashint4(k)) FROM %s WHERE k > -1e9::int';
	my $expected = $session->query_safe(sprintf $summary, 'twin');

	for my $table (qw(certified suspect))
	{
		is_by_every_plan($session, sprintf($summary, $table), $expected, "$name: $table rows");
		is_sound($session, $table, "$name: $table is sound");
	}
	is($session->query_safe(join 'UNION ALL ', map { "SELECT count(*) FROM $_ " } qw(settled compact born)),
		join("\n", ($count) x 3), "$name: frozen rows");
	$session->quit;
	return;
}

# The segments that the counters land in have to exist.
sub move_counters
{
	my ($next) = @_;
	my $oldest_multi = run('SELECT datminmxid FROM pg_database');
	my %per_segment = (pg_xact => 2**20, 'pg_multixact/offsets' => 2**16);

	$node->stop;
	system_or_bail('pg_resetwal', '-x', $next, '-m', "$next,$oldest_multi", $node->data_dir);
	append_to_file(sprintf('%s/%s/%04X', $node->data_dir, $_, $next / $per_segment{$_}), "\0" x 2**18)
	  for keys %per_segment;
	$node->start;
	return;
}

my $rows = 0;
for my $next (1_100_000_000, 2_200_000_000, 3_300_000_000, 2**32 - 3)
{
	write_rows($rows);
	$rows += 1000;
	move_counters($next);
	run('SET thermos.compact_freeze = on; VACUUM');
	rows_are_right($rows, "at $next");
	is(run('SELECT greatest(age(datfrozenxid), mxid_age(datminmxid)) < 1e8 FROM pg_database'),
		't', 'vacuum has kept up');
}

write_rows($rows);
$rows += 1000;
rows_are_right($rows, 'across the wrap');
is( run(<<'SQL'), 't|t', 'both counters have wrapped');
CHECKPOINT;
SELECT next_xid LIKE '1:%', next_multixact_id::text::bigint < 1000 FROM pg_control_checkpoint()
SQL
is( run(<<'SQL'), 't|t', 'over frozen rows with either mark');
SELECT bool_or(t_infomask2 & 2048 > 0) FILTER (WHERE name = 'suspect'),
	bool_or(t_infomask2 & 4096 > 0) FILTER (WHERE name = 'certified')
FROM unnest('{suspect,certified}'::text[]) name, heap_page_items(get_raw_page(name, 0))
WHERE t_infomask & 768 = 768
SQL

# The last step is left to the vacuum that the server forces.
run(<<'SQL');
SET thermos.settle = off;
CREATE TABLE large (id int) USING thermos WITH (fillfactor = 10);
INSERT INTO large SELECT generate_series(1, 22000);
VACUUM large;
SQL
$node->append_conf('postgresql.conf', <<'CONF');
autovacuum_freeze_max_age = 200000000
autovacuum_multixact_freeze_max_age = 400000000
autovacuum_vacuum_cost_delay = 0
autovacuum_naptime = 1
log_autovacuum_min_duration = 0
CONF
move_counters(1_100_000_000);
wait_until($node, 'SELECT greatest(age(datfrozenxid), mxid_age(datminmxid)) < 1e8 FROM pg_database');
rows_are_right($rows, 'in the next epoch');
ok( $node->log_contains(qr/wraparound of table "postgres.public.large".*\n.*1000 remain, 1 scanned/),
	'after one ordinary vacuum, the forced one reads one page in a thousand');

done_testing();
