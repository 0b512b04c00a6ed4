# The transaction that loads a table gets heap's answers from its frozen rows: in its
# cursors, functions, triggers and parallel workers, and when it changes them (B3, B6).
use strict;
use warnings FATAL => 'all';

use Test::More;
use ThermosTest qw(:all);

my $node = new_node(
	'primary',
	allows_streaming => 1,
	conf => [ q{wal_consistency_checking = 'heap,heap2'}, 'shared_buffers = 32MB', 'jit = off' ]);
my $standby = new_standby($node, 'standby');
my $file = $node->basedir . '/rows';

sub sql { my ($text) = @_; return $node->safe_psql('postgres', $text) }

sql(<<"SQL");
CREATE TABLE source USING heap AS SELECT g AS id, g AS n, repeat('x', 50) AS pad FROM generate_series(1, 1200) g;
COPY source TO '$file';
CREATE FUNCTION rows_at_start() RETURNS int8 STABLE PARALLEL SAFE LANGUAGE plpgsql
AS 'BEGIN RETURN (SELECT count(*) FROM t); END';
CREATE FUNCTION rows_by_now() RETURNS int8 LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM t); END';
CREATE FUNCTION run(statement text) RETURNS int LANGUAGE plpgsql AS 'BEGIN EXECUTE statement; RETURN 0; END';
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql
AS \$\$ BEGIN RAISE NOTICE '%', rows_by_now(); RETURN NEW; END \$\$;
SQL

my $create = 'CREATE TABLE t (id int PRIMARY KEY, n int, pad text)';
my $insert = 'INSERT INTO t TABLE source';
my $copy = "COPY t FROM '$file'";
my $no_seqscan = 'SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off';
my $in_parallel = join '; ', map { "SET LOCAL $_ = 0" }
  qw(parallel_setup_cost parallel_tuple_cost min_parallel_table_scan_size parallel_leader_participation);

my %scripts = (
	'a cursor that is read after the load' => "$create; DECLARE c CURSOR FOR SELECT count(*) FROM t; $copy; FETCH c",
	'a scan that is under way' => <<"SQL",
$create; INSERT INTO t VALUES (0); DECLARE c CURSOR FOR SELECT id FROM t; FETCH c; $insert; FETCH ALL c
SQL
	'an index-only scan that is under way' => <<"SQL",
$create; INSERT INTO t VALUES (0); $no_seqscan;
DECLARE c CURSOR FOR SELECT g, (SELECT count(id) FROM t WHERE id >= g) FROM generate_series(0, 1) g;
FETCH c; $copy; FETCH c
SQL
	'a cursor between two loads' => <<"SQL",
$create; $copy WHERE id <= 500; DECLARE c CURSOR WITH HOLD FOR SELECT count(*), max(id) FROM t;
$insert OFFSET 500; COMMIT; BEGIN; FETCH c
SQL
	'cursors around a load, an update and a delete' => <<"SQL",
$create; DECLARE a CURSOR FOR SELECT count(*), sum(n) FROM t;
$insert; DECLARE b CURSOR FOR SELECT count(*), sum(n) FROM t;
UPDATE t SET n = -n WHERE id < 100; DECLARE c CURSOR FOR SELECT count(*), sum(n) FROM t;
DELETE FROM t WHERE id > 1100; FETCH a; FETCH b; FETCH c
SQL
	'a delete that is rolled back' => <<"SQL",
$create; DECLARE a CURSOR FOR SELECT count(*) FROM t; $insert; DECLARE b CURSOR FOR SELECT count(*) FROM t;
SAVEPOINT s; DELETE FROM t WHERE id < 100; ROLLBACK TO s; FETCH a; FETCH b
SQL
	'an update that fails before it writes' => <<"SQL",
CREATE TABLE t WITH (fillfactor = 50) AS TABLE source; CREATE INDEX ON t (id); CREATE INDEX ON t ((1 / n));
SAVEPOINT s; UPDATE t SET n = 0 WHERE id = 500; ROLLBACK TO s
SQL
	'a statement that reads its own target' => <<"SQL",
$create; INSERT INTO t VALUES (0); INSERT INTO t SELECT id, (SELECT count(*) FROM t WHERE id <= s.id) FROM source s WHERE id % 4 = 0 RETURNING n
SQL
	'functions in an INSERT' => "$create; INSERT INTO t SELECT id, CASE id % 400 WHEN 0 THEN rows_at_start() WHEN 399 THEN rows_by_now() END, pad FROM source",
	'functions in CREATE TABLE AS' => <<'SQL',
CREATE TABLE t WITH (fillfactor = 10) AS
SELECT id, CASE id WHEN 1100 THEN rows_at_start() WHEN 1101 THEN rows_by_now() END AS n, pad FROM source
SQL
	'a default, a check and a trigger in COPY' => <<"SQL",
CREATE TABLE t (id int CHECK (id < 1200 OR rows_at_start() = 0), n int, pad text);
CREATE TRIGGER tell BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id % 500 = 0) EXECUTE FUNCTION tell();
$copy WHERE id <> 1100 OR rows_at_start() = 0
SQL
	'the query that ran the load' => "SELECT run('CREATE TABLE t AS TABLE source'), rows_at_start()",
	'the expression that ran the load' => <<'SQL',
DO $$ BEGIN RAISE NOTICE '%', run('CREATE TABLE t AS TABLE source') + rows_at_start(); END $$
SQL
	'workers during the load' => <<"SQL",
$in_parallel;
CREATE TABLE t WITH (fillfactor = 10) AS
SELECT id, CASE id % 100 WHEN 1 THEN rows_at_start() END AS n, pad FROM source, generate_series(1, 8)
SQL
	'workers after it' => "$create; $in_parallel; SELECT run('$insert'), rows_at_start()",
	'an upsert that meets a row from inside itself' => <<"SQL",
$create; SAVEPOINT s; TRUNCATE t;
INSERT INTO t VALUES (5, run('$insert')) ON CONFLICT (id) DO UPDATE SET n = 0;
ROLLBACK TO s; RELEASE s; $insert
SQL
	'a foreign key' => "CREATE TABLE t (id int PRIMARY KEY, n int REFERENCES t, pad text); $insert LIMIT 900; INSERT INTO t SELECT id, 1, pad FROM source OFFSET 900",
	'a rewrite by CLUSTER' => "SELECT run('$create; $insert; CLUSTER t USING t_pkey'), rows_at_start()",
	'a load that is rolled back' => "$create; $insert LIMIT 500; SAVEPOINT s; $copy WHERE id > 500; ROLLBACK TO s",
	'a table that is emptied in place' => "SELECT run('$create; $insert; TRUNCATE t; $insert'), rows_at_start()",

	# With compression, even a short run of pages gets its map bits without being read (L5).
	'freezing that is turned off midway' => <<"SQL",
SET LOCAL wal_compression = pglz;
CREATE TABLE t (id int CHECK (set_config('thermos.freeze_on_load', (id < 1001)::text, true) <> ''), n int, pad text);
$copy WHERE id <= 1001
SQL
);

my $faults = <<'SQL';
SELECT * FROM pg_check_frozen('t'); SELECT * FROM pg_check_visible('t'); SELECT * FROM thermos_check('t');
SELECT * FROM pg_visibility('t') WHERE all_visible AND NOT pd_all_visible;
SQL

for my $name (sort keys %scripts)
{
	my ($heap, $thermos) = map {
		join "\n", $node->psql('postgres', <<"SQL", on_error_stop => 0)
SET client_min_messages = warning; DROP TABLE IF EXISTS t; RESET client_min_messages;
SET default_table_access_method = $_;
BEGIN; $scripts{$name}; COMMIT;
SELECT 'total', count(*), sum(n) FROM t;
SQL
	} qw(heap thermos);

	like($heap, qr/^total\|[1-9]/m, "$name: heap's table has rows");
	is($thermos, $heap, "$name: heap's answer");
	is(sql("SELECT all_frozen > 0 FROM pg_visibility_map_summary('t'); $faults"),
		't', "$name: pages are frozen, and marked truly");
}

$node->wait_for_catchup($standby);
is($standby->safe_psql('postgres', 'SELECT count(*) FROM t'), sql('SELECT count(*) FROM t'), 'the standby has built the same pages');

done_testing();
